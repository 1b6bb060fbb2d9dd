"""A connection's memory over 20,000 drops."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import ONE_INT
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, under

CYCLE = f"CREATE TABLE t {ONE_INT}\\; INSERT INTO t VALUES (1); DROP TABLE t;\n"


def many_drops(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(20_000)

    def growth(column: Column) -> list[float]:
        column.run(CYCLE * 1000)  # fills the caches
        before = observers.memory(column.session.pid, "RssAnon")
        column.time(CYCLE * count)
        return [(observers.memory(column.session.pid, "RssAnon") - before) * 1024]

    # No time is reported, so the two sides can run at once, and without fsync.
    columns = lab.columns(pool=DEFAULT_POOL, settings=["fsync = off"])
    with ThreadPoolExecutor() as threads:
        series = dict(zip((column.heading for column in columns), threads.map(growth, columns)))
    yield Line(f"Growth of private memory over {count:,} drops in one connection", "kB", series,
               [under(256)], columns[-1].path_report("drop"))


GROUP = Group("memory", "Memory", [Row("memory-drops", many_drops, once=True)])
