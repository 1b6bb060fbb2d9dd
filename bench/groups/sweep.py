"""DROP TABLE at each size of pool, which is published as the chart sweep.svg."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterator

from ..harness import chart
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, ratio
from ..harness.runs import Figure
from ..harness.server import size_text
from .drop import DROP_TABLE

SIDES = ("Stock", "pg_fastdrop")


def sweep(lab: Lab) -> Iterator[Line]:
    fractions = (lab.options.pool * eighths // 8 for eighths in (1, 2, 4, 8))
    for pool in (DEFAULT_POOL, *(pool for pool in fractions if pool > DEFAULT_POOL)):
        line = replace(DROP_TABLE, rounds=4).measure(lab, lab.columns(pool=pool), [ratio])
        yield replace(line, label=f"DROP TABLE at {size_text(pool)}", published=False,
                      series=dict(zip(SIDES, line.series.values())))


def draw(figures: list[Figure]) -> str:
    sizes = [re.findall(r"([\d.]+)([MG]B)", figure.first.label)[0] for figure in figures]
    return chart.draw("Milliseconds for one DROP TABLE",
                      [float(size) / (1024 if unit == "MB" else 1) for size, unit in sizes],
                      {side: [figure.value(side) for figure in figures] for side in SIDES})


GROUP = Group("sweep", "By size of pool", [Row("sweep-drop-table", sweep)])
