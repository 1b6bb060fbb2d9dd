"""10,000 tables in one transaction: our bookkeeping must not cost more than the pass."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, create_tables, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, no_worse

ROOM_FOR_LOCKS = ("max_locks_per_transaction = 2048",)


def commit_of_many(lab: Lab) -> Iterator[Line]:
    """Only the COMMIT is timed.  All our work is there, and the rest would hide it."""
    count = lab.scaled(10_000)

    def sample(column: Column) -> float:
        create_tables(column, count, f"CREATE TABLE t{{i}} {KEY_AND_TEXT};")
        column.run("BEGIN;" + repeat("DROP TABLE t{i};", count))
        return column.time("COMMIT;")

    columns = lab.columns(settings=ROOM_FOR_LOCKS)
    yield Line(f"COMMIT of {count:,} drops", "ms", lab.compare(columns, sample, 1), [no_worse],
               columns[-1].path_report("drop"))


GROUP = Group("transaction", "Many tables in one transaction", [
    Row("many-committed", commit_of_many)])
