"""Lines as Markdown tables, padded so that they also read well in a terminal."""

from __future__ import annotations

import os
import re
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Iterable, Sequence

from .lab import Options
from .results import Line, number, ratio, spread
from .server import execute, size_text


def conditions(options: Options, with_targets: bool) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = execute(["df", "--output=fstype", "."]).split()[-1]
    version = execute(["postgres", "--version"]).split()[2]
    text = (f"PostgreSQL {version}, shared_buffers = {size_text(options.pool)} "
            f"({'filled' if options.fill else 'nearly empty'}); {os.cpu_count()} cores"
            f"{f' ({model[1]})' if model else ''}, {memory:.0f}GB of memory, {file_system}.")
    if with_targets and (options.pool, options.scale) != (16384, 1):
        text += f"\nScale {options.scale:g}. The targets are meant for 16GB and scale 1."
    return text


def markdown(rows: Sequence[Sequence[str]], numeric: range) -> str:
    """The first row is the heading.  Columns with nothing under it are left out."""
    columns = []
    for index, cells in enumerate(zip(*rows)):
        if any(cells[1:]):
            width = max(3, *map(len, cells))
            right = index in numeric
            padded = [cell.rjust(width) if right else cell.ljust(width) for cell in cells]
            columns.append([padded[0], "-" * (width - 1) + (":" if right else "-"), *padded[1:]])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns))


def figure(samples: list[float]) -> str:
    middle = median(samples)
    if len(samples) < 2 or middle <= 0:
        return number(middle)
    return f"{number(middle)} ±{spread(samples) / 2 / middle:.0%}"


def outcome(line: Line) -> str:
    if not line.path.as_expected:
        return "WRONG PATH"
    judged = [verdict.passed for verdict in line.verdicts() if verdict.passed is not None]
    return "" if not judged else "pass" if all(judged) else "MISS"


def joined(texts: Iterable[str]) -> str:
    return "; ".join(filter(None, texts))


def tables(lines: list[Line]) -> str:
    """One table for each run of lines that have the same columns."""
    parts = []
    for headings, run in groupby(lines, lambda line: list(line.series)):
        rows = [["Work", "Unit", *headings, "Ratio", "Target", "Result", "Path"]]
        for line in run:
            verdicts = line.verdicts()
            rows.append([line.label, line.unit, *map(figure, line.series.values()),
                         joined(verdict.measured for verdict in verdicts),
                         joined(verdict.target for verdict in verdicts),
                         outcome(line), line.path.text])
        parts.append(markdown(rows, range(2, 2 + len(headings))))
    return "\n\n".join(parts)


def summary(lines: list[Line]) -> str:
    """Just the lines that time the extension against the stock server."""
    rows = [["Work", "Stock", "pg_fastdrop", "Faster"]]
    for line in lines:
        pair = list(line.series.values())[-2:]
        if list(line.series)[-1].startswith("pg_fastdrop") and line.unit.startswith("ms"):
            rows.append([line.label, *(f"{number(median(side))} {line.unit}" for side in pair),
                         ratio(pair).measured])
    return markdown(rows, range(1, 4))


def tally(lines: list[Line]) -> str:
    judged = [line for line in lines if outcome(line)]
    passed = [line for line in judged if outcome(line) == "pass"]
    return f"{len(passed)} of {len(judged)} lines with a target met it."
