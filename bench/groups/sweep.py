"""DROP TABLE at each size of pool, as a table and as the chart sweep.svg."""

from __future__ import annotations

from dataclasses import replace
from statistics import median
from typing import Iterator

from ..harness import chart
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, ratio
from ..harness.server import size_text
from .drop import DROP_TABLE

SIDES = ("Stock", "pg_fastdrop")


def sweep(lab: Lab) -> Iterator[Line]:
    fractions = (lab.options.pool * eighths // 8 for eighths in (1, 2, 4, 6, 8))
    pools = [DEFAULT_POOL, *(pool for pool in fractions if pool > DEFAULT_POOL)]
    curves: dict[str, list[float]] = {side: [] for side in SIDES}
    for pool in pools:
        line = replace(DROP_TABLE, rounds=6).measure(lab, lab.columns(pool=pool), [ratio])
        series = dict(zip(SIDES, line.series.values()))
        for side, samples in series.items():
            curves[side].append(median(samples))
        yield replace(line, label=f"DROP TABLE at {size_text(pool)}", series=series)
    (lab.home / "sweep.svg").write_text(
        chart.draw("Milliseconds for one DROP TABLE", [pool / 1024 for pool in pools], curves))


GROUP = Group("sweep", "By size of pool", [Row("sweep-drop-table", sweep)])
