"""Many tables, 100 a transaction, where the server already shares one pass."""

from __future__ import annotations

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, TEXT_ONLY, create_tables, in_batches, new_table
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, Target, at_least, no_worse


def drop_in_hundreds(lab: Lab, columns: list[Column], indexes: int, target: Target,
                     count: int, rounds: int) -> Line:
    """The tables are made and dropped count at a time.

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


def row(indexes: int, target: Target, count: int, rounds: int) -> Row:
    return Row(f"batch-{indexes}", lambda lab: [
        drop_in_hundreds(lab, lab.columns(), indexes, target, count, rounds)])


GROUP = Group("batch", "Many tables, 100 a transaction", [
    row(0, at_least(1.5), 500, 5), row(1, at_least(1.5), 500, 5), row(11, no_worse, 200, 2)])
