"""One table a transaction: the work for which the server's pass costs most."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, ONE_INT, flush, new_table, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, at_least, ratio, within
from ..harness.workload import Workload

DROP_TABLE = Workload(
    "drop-table", "DROP TABLE, one a transaction", "drop",
    before_each=new_table(), step="DROP TABLE t{i};")

INSERT_TRUNCATE = Workload(
    "insert-truncate", "INSERT, then TRUNCATE", "drop",
    before=f"CREATE TABLE t {KEY_AND_TEXT};", after="DROP TABLE t;",
    step="INSERT INTO t VALUES (1); TRUNCATE t;")

# Each workload with the speed-up that it aims at.
ONE_TABLE = (
    (DROP_TABLE, 8),
    (Workload("create-insert-drop", "CREATE, INSERT, DROP in one transaction", "drop",
              step=f"BEGIN; {new_table(ONE_INT)} DROP TABLE t{{i}}; COMMIT;"), 8),
    (INSERT_TRUNCATE, 5),
    (Workload("create-rollback", "CREATE, then ROLLBACK", "drop",
              step=f"BEGIN; CREATE TABLE t {ONE_INT}; ROLLBACK;"), 12),
)


def drop_flushed(lab: Lab) -> Iterator[Line]:
    """Freeing blocks on disk costs both servers the same, and so lowers the ratio."""
    count = lab.scaled(30)

    def sample(column: Column) -> float:
        column.run(repeat(DROP_TABLE.before_each, count))
        flush(column)
        return column.time(repeat(DROP_TABLE.step, count)) / count

    columns = lab.columns(with_default_pool=True)
    yield Line("DROP TABLE, its files already on disk", "ms", lab.compare(columns, sample, 3),
               [ratio], columns[-1].path_report("drop"))


GROUP = Group("drop", "One table at a time", [
    *(workload.row(at_least(factor), within(1.1, "128MB"), with_default_pool=True)
      for workload, factor in ONE_TABLE),
    Row("drop-flushed", drop_flushed)])
