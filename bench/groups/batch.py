"""Many tables, 100 a transaction, where the server already shares one pass."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import create_tables, in_batches, new_table
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, at_least


def drop_in_hundreds(lab: Lab) -> Iterator[Line]:
    """The tables are made and dropped 500 at a time.

    That lets the columns alternate, and keeps the kernel from writing out one
    side's files, and not the other's, before they are dropped.
    """
    count = lab.scaled(500)

    def sample(column: Column) -> float:
        create_tables(column, count, new_table())
        return column.time(in_batches("DROP TABLE t{i};", range(count), 100)) / count

    columns = lab.columns()
    yield Line("DROP TABLE, 100 a transaction", "ms a table", lab.compare(columns, sample, 3),
               [at_least(1.5)], columns[-1].path_report("drop"))


GROUP = Group("batch", "Many tables, 100 a transaction", [Row("batch-drop", drop_in_hundreds)])
