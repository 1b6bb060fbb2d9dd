"""TRUNCATE in place, of a table made in the same transaction."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, ONE_INT, repeat
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, ratio, within
from ..harness.workload import Workload
from .transaction import ROOM_FOR_LOCKS

IN_PLACE = Workload(
    "truncate-in-place", "INSERT, TRUNCATE in the creating transaction", "truncate",
    before=f"BEGIN; CREATE TABLE t {KEY_AND_TEXT};", after="DROP TABLE t; COMMIT;",
    step="INSERT INTO t VALUES (1); TRUNCATE t;", count=20, rounds=3)


def truncate_all(column: Column, count: int) -> tuple[float, float]:
    """Return the client's milliseconds a table, and the microseconds of our own part."""
    column.run("BEGIN;" + repeat(f"CREATE TABLE t{{i}} {ONE_INT}\\; INSERT INTO t{{i}} VALUES (1);",
                                 count))
    before = column.counters["truncate"]["total_time"]
    elapsed = column.time(f"TRUNCATE {', '.join(f't{i}' for i in range(count))};")
    ours = column.counters["truncate"]["total_time"] - before
    column.run("ROLLBACK;")
    return elapsed / count, ours * 1000 / count


def truncate_many(lab: Lab) -> Iterator[Line]:
    few, some, many = lab.scaled(1000), lab.scaled(2000, least=2), lab.scaled(10_000, least=10)
    columns = lab.columns(pool=min(4096, lab.options.pool), settings=ROOM_FOR_LOCKS)
    ours = columns[-1]
    samples = lab.compare(columns, lambda column: truncate_all(column, some), 1)
    yield Line(f"One TRUNCATE of {some:,} tables made in its transaction", "ms a table",
               pick(samples, lambda sample: sample[0]), [ratio], ours.path_report("truncate"))

    samples = lab.alternate({f"{count:,} tables": count for count in (few, many)},
                            lambda count: truncate_all(ours, count), 1)
    for label, unit, index in (("The whole statement", "ms a table", 0),
                               ("Our part, by fastdrop.stats", "µs a table", 1)):
        yield Line(label, unit, pick(samples, lambda sample: sample[index]),
                   [within(1.5, f"{few:,}")], ours.path_report("truncate"), published=False)


GROUP = Group("truncate", "TRUNCATE in place", [
    IN_PLACE.row(at_least(10), with_default_pool=True), Row("truncate-many", truncate_many)])
