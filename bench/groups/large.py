"""DROP of a large cached table: in place, and handed to the background worker."""

from __future__ import annotations

import time
from typing import Iterator, NamedTuple

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import cached_table, segments
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, no_worse, ratio, under
from ..harness.server import BenchError, size_text
from .overhead import prepare_pgbench

LARGE_MB = 1126
HUGE_MB = 10240


class Drop(NamedTuple):
    returned: float  # ms
    space_back: float  # s
    worst_latency: float  # ms


def in_place(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(LARGE_MB)

    def sample(column: Column) -> float:
        cached_table(column, "t", megabytes)
        return column.time("DROP TABLE t;")

    columns = lab.columns()
    yield Line(f"DROP of a cached {size_text(megabytes)} table, not deferred", "ms",
               lab.compare(columns, sample, 4), [no_worse], columns[-1].path_report("drop"))


def drop_under_pgbench(column: Column, megabytes: int) -> Drop:
    main = cached_table(column, "t", megabytes)
    with observers.worst_latency(column) as worst, column.counting():
        start = time.perf_counter()
        returned = column.stopwatch("DROP TABLE t;")
        if column.ours:
            column.run("SELECT fastdrop.drain();")
        space_back = time.perf_counter() - start
    if any(file.exists() and file.stat().st_size for file in segments(main)):
        raise BenchError("the dropped table still takes space")
    return Drop(returned, space_back, worst.value)


def deferred(lab: Lab) -> Iterator[Line]:
    settings = [f"fastdrop.defer_threshold = {lab.scaled(64)}MB"]
    ours: dict[str, list[float]] = {}
    for megabytes, huge in ((lab.scaled(HUGE_MB), True), (lab.scaled(LARGE_MB), False)):
        columns = lab.columns(settings=settings, one_server=huge)
        prepare_pgbench(lab, columns)
        samples = lab.compare(columns, lambda column: drop_under_pgbench(column, megabytes),
                              2 if huge else 4)
        size, path = size_text(megabytes), columns[-1].path_report("deferred")
        returned = pick(samples, lambda drop: drop.returned)
        ours[f"Deferred, {size}"] = returned[columns[-1].heading]
        yield Line(f"Deferred DROP of a cached {size} table returns", "ms", returned,
                   [at_least(20)], path)
        yield Line(f"The {size} are free again", "s", pick(samples, lambda drop: drop.space_back),
                   [ratio, under(10)], path)
        yield Line(f"pgbench's worst latency while {size} go", "ms",
                   pick(samples, lambda drop: drop.worst_latency), [ratio], path)
    yield Line("The larger table's DROP returns as soon", "ms", dict(reversed(ours.items())),
               [no_worse])


GROUP = Group("large", "Large tables", [Row("deferred", deferred), Row("large-cached", in_place)])
