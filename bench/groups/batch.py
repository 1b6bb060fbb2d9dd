"""Many tables, 100 a transaction, where the server already shares one pass."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, TEXT_ONLY, create_tables, in_batches, new_table
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, Target, at_least, no_worse


def drop_in_hundreds(lab: Lab, columns: list[Column], indexes: int, target: Target,
                     count: int = 1000, rounds: int = 10) -> Line:
    """The 10,000 tables are made and dropped 1,000 at a time.

    That lets the columns alternate, and keeps the kernel from writing out one
    side's files, and not the other's, before they are dropped.
    """
    count = lab.scaled(count)
    table = new_table(KEY_AND_TEXT, indexes - 1) if indexes else new_table(TEXT_ONLY)

    def sample(column: Column) -> float:
        create_tables(column, count, table)
        return column.time(in_batches("DROP TABLE t{i};", range(count), 100)) / count

    series = lab.compare(columns, sample, rounds)
    return Line(f"DROP TABLE, 100 a transaction, {indexes} index{'' if indexes == 1 else 'es'}",
                "ms a table", series, [target], columns[-1].path_report("drop"))


def row(indexes: int, target: Target, count: int = 1000) -> Row:
    def run(lab: Lab) -> Iterator[Line]:
        yield drop_in_hundreds(lab, lab.columns(with_default_pool=True), indexes, target, count)
    return Row(f"batch-{indexes}", run)


GROUP = Group("batch", "Many tables, 100 a transaction", [
    row(0, at_least(1.5)), row(1, at_least(1.5)), row(11, no_worse)])
