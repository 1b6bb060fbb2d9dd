"""Plain VACUUM of a table with a cold, empty tail."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import PAGES_PER_MB, cold_empty_tail
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, no_less, no_worse
from ..harness.server import BenchError, size_text

LIVE_PAGES = 1000
TAIL_MB = 2253


@contextmanager
def emptied_table(column: Column, megabytes: int) -> Iterator[None]:
    cold_empty_tail(column, "t", LIVE_PAGES, megabytes * PAGES_PER_MB)
    yield
    if int(column.run("SELECT count(*) FROM t; DROP TABLE t;")) != LIVE_PAGES:
        raise BenchError("VACUUM changed the number of rows")


def tail_left(column: Column) -> float:
    pages = int(column.run("SELECT pg_relation_size('t') / 8192;"))
    return (pages - LIVE_PAGES) / PAGES_PER_MB


def with_reader(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(TAIL_MB)

    def sample(column: Column) -> tuple[float, float]:
        with emptied_table(column, megabytes):
            with observers.worst_latency(column, "SELECT id FROM t WHERE id = 1;") as stall:
                column.time("VACUUM t;")
            return stall.value, megabytes - tail_left(column)

    columns = lab.columns(fill=False)
    samples = lab.compare(columns, sample, 1)
    path = columns[-1].path_report("trim")
    yield Line(f"VACUUM of a cold {size_text(megabytes)} tail: a reader's worst stall", "ms",
               pick(samples, lambda sample: sample[0]), [no_worse], path)
    yield Line("The same VACUUM: space given back", "MB",
               pick(samples, lambda sample: sample[1]), [no_less], path, published=False)


GROUP = Group("trim", "VACUUM of a cold, empty tail", [Row("trim-reader", with_reader)])
