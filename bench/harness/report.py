"""Figures as Markdown tables, padded so that they also read well in a terminal."""

from __future__ import annotations

import os
import re
from itertools import groupby
from pathlib import Path
from typing import Iterable, Sequence

from .lab import Options
from .results import number, spread
from .runs import Figure
from .server import execute, size_text


def conditions(options: Options) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = execute(["df", "--output=fstype", "."]).split()[-1]
    version = execute(["postgres", "--version"]).split()[2]
    text = (f"PostgreSQL {version}, shared_buffers = {size_text(options.pool)} "
            f"({'filled' if options.fill else 'nearly empty'}); {os.cpu_count()} cores"
            f"{f' ({model[1]})' if model else ''}, {memory:.0f}GB of memory, {file_system}.")
    return text if options.scale == 1 else f"{text} Scale {options.scale:g}."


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


def with_spread(figure: Figure, heading: str) -> str:
    middle, samples = figure.value(heading), figure.samples(heading)
    if len(samples) < 2 or middle <= 0:
        return number(middle)
    return f"{number(middle)} ±{spread(samples) / 2 / middle:.0%}"


def outcome(figure: Figure) -> str:
    """A line passes only if it does in every run."""
    if not figure.path.as_expected:
        return "WRONG PATH"
    if all(verdict.passed is None for verdict in figure.first.verdicts):
        return ""
    misses = sum(any(verdict.passed is False for verdict in run.verdicts) for run in figure.runs)
    if not misses:
        return "pass"
    return "MISS" if misses == len(figure.runs) else f"MISS in {misses} of {len(figure.runs)}"


def joined(texts: Iterable[str]) -> str:
    return "; ".join(filter(None, texts))


def extremes(figure: Figure) -> str:
    """The worst and the best of the runs, by the first target."""
    return joined(f"{ranking[0].measured} to {ranking[-1].measured}"
                  for ranking in figure.rankings()[:1] if len(ranking) > 1 and ranking[0].measured)


def tables(figures: list[Figure]) -> str:
    """One table for each series of lines that have the same columns."""
    parts = []
    for headings, alike in groupby(figures, lambda figure: figure.headings):
        rows = [["Work", "Unit", *headings, "Median run", "All runs", "Target", "Result", "Path"]]
        for figure in alike:
            verdicts = figure.verdicts()
            rows.append([figure.first.label, figure.first.unit,
                         *(with_spread(figure, heading) for heading in headings),
                         joined(verdict.measured for verdict in verdicts), extremes(figure),
                         joined(verdict.target for verdict in verdicts),
                         outcome(figure), figure.path.text])
        parts.append(markdown(rows, range(2, 2 + len(headings))))
    return "\n\n".join(parts)


def summary(figures: list[Figure]) -> str:
    """Just the lines that time the extension against the stock server."""
    rows = [["Work", "Stock", "pg_fastdrop", "Faster"]]
    for figure in figures:
        line, pair = figure.first, figure.headings[-2:]
        if pair[-1].startswith("pg_fastdrop") and line.unit.startswith("ms"):
            rows.append([line.label,
                         *(f"{number(figure.value(side))} {line.unit}" for side in pair),
                         figure.quotient()])
    return markdown(rows, range(1, 4))


def tally(figures: list[Figure]) -> str:
    outcomes = list(filter(None, map(outcome, figures)))
    return (f"{outcomes.count('pass')} of {len(outcomes)} lines with a target met it. "
            "The targets are meant for 16GB and scale 1.")


def durations(seconds: dict[str, float]) -> str:
    """What one run of each row took, the slowest first."""
    rows = sorted(seconds, key=lambda row: -seconds[row])
    return (f"One run takes {sum(seconds.values()):.0f} s: "
            + ", ".join(f"{row} {seconds[row]:.0f}" for row in rows) + ".")
