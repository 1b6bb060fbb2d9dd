"""Plain VACUUM of a table with a cold, empty tail."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import PAGES_PER_MB, cold_empty_tail
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, no_less, no_worse, under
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


def vacuum_whole_tail(column: Column) -> float:
    elapsed = column.time("VACUUM t;")
    if tail_left(column):
        raise BenchError("VACUUM of an idle table left part of its tail")
    return elapsed


def alone(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(TAIL_MB)

    def sample(column: Column) -> tuple[float, float, float]:
        with emptied_table(column, megabytes), observers.exclusive_holds(column, "t") as holds:
            elapsed = vacuum_whole_tail(column)
        return max(holds, default=0), sum(holds), elapsed

    columns = lab.columns(fill=False)
    samples = lab.compare(columns, sample, 1)
    for index, (label, factor) in enumerate((
            ("longest hold of the exclusive lock", 20), ("total time locked", 3),
            ("the whole statement", 1.3))):
        yield Line(f"VACUUM of a cold {size_text(megabytes)} tail: {label}",
                   "ms", pick(samples, lambda sample: sample[index]), [at_least(factor)],
                   columns[-1].path_report("trim"))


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
    yield Line("The same VACUUM with a reader: its worst stall", "ms",
               pick(samples, lambda sample: sample[0]), [no_worse], path)
    yield Line("The same VACUUM with a reader: space given back", "MB",
               pick(samples, lambda sample: sample[1]), [no_less], path, published=False)


def memory(lab: Lab) -> Iterator[Line]:
    ours = lab.columns(fill=False)[-1]

    def sample(megabytes: int) -> float:
        with emptied_table(ours, megabytes):
            with observers.peak_memory(ours.session.pid, "RssAnon") as peak:
                vacuum_whole_tail(ours)
        return peak.value

    sizes = {f"{size_text(size)} tail": size
             for size in (lab.scaled(1024), lab.scaled(4096))}
    yield Line("Peak private memory of our VACUUM", "MB", lab.alternate(sizes, sample, 1),
               [under(16)], ours.path_report("trim"))


GROUP = Group("trim", "VACUUM of a cold, empty tail", [
    Row("trim-alone", alone), Row("trim-reader", with_reader),
    Row("trim-memory", memory, once=True)])
