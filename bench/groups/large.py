"""DROP of a large table: what it costs the client, other sessions and a checkpoint."""

from __future__ import annotations

import time
from typing import Iterator, NamedTuple

from ..harness import observers
from ..harness.column import Column
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, ratio, within
from ..harness.server import size_text
from .overhead import prepare_pgbench
from .written import empty_table, give_blocks, take_back, threshold

SAMPLES = 1  # in each of the three runs that are published


class Drop(NamedTuple):
    returned: float  # ms
    space_back: float  # s
    worst_latency: float  # ms


def under_pgbench(lab: Lab) -> Iterator[Line]:
    """The latency is watched until the last block is free, at the default rate."""
    megabytes = lab.scaled(4096)

    def sample(column: Column) -> Drop:
        give_blocks(lab, column, empty_table(column, "t"), megabytes)
        column.run("SELECT pg_prewarm('t');")
        with observers.worst_latency(column) as worst, column.counting():
            start = time.perf_counter()
            returned = column.stopwatch("DROP TABLE t;")
            while column.ours and column.run("SELECT 1 FROM fastdrop.pending;"):
                time.sleep(0.1)
            space_back = time.perf_counter() - start
        return Drop(returned, space_back, worst.value)

    columns = lab.columns(settings=[threshold(lab), "synchronous_commit = on"], fill=False)
    prepare_pgbench(lab, columns)
    for column in columns:
        column.run("CREATE EXTENSION IF NOT EXISTS pg_prewarm;")
    samples = lab.compare(columns, sample, SAMPLES)
    size, path = size_text(megabytes), columns[-1].path_report("deferred")
    yield Line(f"Deferred DROP of a cached {size} table returns", "ms",
               pick(samples, lambda drop: drop.returned), [at_least(20)], path)
    yield Line(f"pgbench's worst latency while {size} go, synchronous_commit = on", "ms",
               pick(samples, lambda drop: drop.worst_latency), [at_least(3)], path)
    yield Line(f"The {size} of a deferred DROP are free again", "s",
               pick(samples, lambda drop: drop.space_back), [ratio], path)


def then_checkpoint(lab: Lab) -> Iterator[Line]:
    """The stock server spends its time in the DROP, so both statements are timed.

    A table at the threshold needs the same discard, and has next to nothing to free.
    """
    huge, small = lab.scaled(10240), lab.scaled(64)
    stock, ours = lab.columns(settings=[threshold(lab), "synchronous_commit = on"], fill=False)

    def sample(side: tuple[Column, int]) -> tuple[float, float]:
        column, megabytes = side
        give_blocks(lab, column, empty_table(column, "t"), megabytes)
        column.run("CHECKPOINT;")
        with column.counting():
            waits = column.stopwatch("DROP TABLE t;"), column.stopwatch("CHECKPOINT;")
        take_back(lab, column)
        return waits

    size, after_small = size_text(huge), f"After {size_text(small)}"
    samples = lab.alternate({ours.heading: (ours, huge), stock.heading: (stock, huge),
                             after_small: (ours, small)}, sample, SAMPLES)
    against_stock = {column.heading: samples[column.heading] for column in (stock, ours)}
    path = ours.path_report("deferred")
    yield Line(f"Deferred DROP of a {size} table returns", "ms",
               pick(against_stock, lambda waits: waits[0]), [at_least(20)], path)
    yield Line(f"Deferred DROP of a {size} table, and a CHECKPOINT", "ms",
               pick(against_stock, sum), [ratio], path)
    yield Line("A CHECKPOINT straight after a deferred DROP", "ms",
               pick({after_small: samples[after_small], f"After {size}": samples[ours.heading]},
                    lambda waits: waits[1]), [within(2, size_text(small))], path)


GROUP = Group("large", "Large tables", [
    Row("deferred-checkpoint", then_checkpoint), Row("deferred", under_pgbench)])
