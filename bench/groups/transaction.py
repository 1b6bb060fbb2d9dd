"""10,000 tables in one transaction: our bookkeeping must not cost more than the pass."""

from __future__ import annotations

from typing import Callable, Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, create_tables, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, no_worse

ROOM_FOR_LOCKS = ("max_locks_per_transaction = 2048", "max_prepared_transactions = 1")

CREATE = f"CREATE TABLE t{{i}} {KEY_AND_TEXT};"


def open_drops(column: Column, count: int) -> None:
    create_tables(column, count, CREATE)
    column.run("BEGIN;" + repeat("DROP TABLE t{i};", count))


def open_creates(column: Column, count: int) -> None:
    column.run("BEGIN;" + repeat(CREATE, count))


def row(name: str, work: str, begin: Callable[[Column, int], None], ending: str,
        covered: bool = True) -> Row:
    """Only the ending is timed.  All our work is there, and the rest would hide it."""
    def run(lab: Lab) -> Iterator[Line]:
        count = lab.scaled(10_000)

        def sample(column: Column) -> float:
            begin(column, count)
            return column.time(ending)

        columns = lab.columns(settings=ROOM_FOR_LOCKS)
        yield Line(work.format(f"{count:,}"), "ms", lab.compare(columns, sample, 2), [no_worse],
                   columns[-1].path_report("drop", required=covered))
    return Row(name, run)


GROUP = Group("transaction", "Many tables in one transaction", [
    row("many-committed", "COMMIT of {} drops", open_drops, "COMMIT;"),
    row("many-rolled-back", "ROLLBACK of {} creates", open_creates, "ROLLBACK;"),
    row("many-prepared", "PREPARE and COMMIT PREPARED of {} drops", open_drops,
        "PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';", covered=False)])
