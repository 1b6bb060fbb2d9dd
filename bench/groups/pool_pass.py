"""The pass over a full pool by itself, timed inside the server by bench/probe."""

from __future__ import annotations

from statistics import median
from typing import Iterator

from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, Verdict, at_least, divide, ratio

RELATIONS = 100
BLOCKS = 200


def against_bare(columns: list[list[float]]) -> Verdict:
    return Verdict(f"{divide(median(columns[-1]), median(columns[0])):.2f} of a bare read",
                   less_is_better=True)


def crossover(columns: list[list[float]]) -> Verdict:
    return Verdict(f"even at 1/{ratio(columns).measured.rstrip('x')} of the pool")


def single_pass(lab: Lab) -> Iterator[Line]:
    column = lab.columns(fill=True)[-1]
    column.run("""
        CREATE FUNCTION pg_temp.probe_time(method text, nrelations int, nblocks int)
        RETURNS float8 AS 'fastdrop_probe' LANGUAGE C;""")
    buffers = int(column.run("SELECT setting FROM pg_settings WHERE name = 'shared_buffers';"))

    def probe(method: str, relations: int = RELATIONS) -> float:
        return float(column.run(f"SELECT pg_temp.probe_time('{method}', {relations}, {BLOCKS});"))

    methods = {"Bare read": "bare", "Server's pass": "server", "Our pass": "pass"}
    for relations, target in ((1, ratio), (RELATIONS, at_least(3)), (10_000, ratio)):
        series = lab.alternate(methods, lambda method: probe(method, relations), 7)
        yield Line(f"One pass for {relations:,} relation{'s' * (relations > 1)}", "ms", series,
                   [target, against_bare])

    items = {"lookup": RELATIONS * BLOCKS, "pass": buffers}
    series = lab.alternate({"A block, by lookup": "lookup", "A buffer, in our pass": "pass"},
                           lambda method: probe(method) * 1e6 / items[method], 7)
    yield Line("Lookups against one pass", "ns", series, [crossover])


GROUP = Group("pass", "The pass over a full pool", [Row("single-pass", single_pass, "probe")])
