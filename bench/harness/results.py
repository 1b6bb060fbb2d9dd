"""A measured line of a table, and the targets that it is judged by.

A line holds the samples of each column.  The last column is the subject and
the one before it the baseline, so a ratio above 1x always favours the subject.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Callable, NamedTuple, Sequence

Series = dict[str, list[float]]

# Two runs of one server differ by about this much, even where their samples agree.
NOISE = 0.10


class PathReport(NamedTuple):
    text: str = ""
    as_expected: bool = True


class Verdict(NamedTuple):
    measured: str
    target: str = ""
    passed: bool | None = None
    less_is_better: bool = False  # of the number in measured


Target = Callable[[list[list[float]]], Verdict]


@dataclass(frozen=True)
class Line:
    label: str
    unit: str
    series: Series
    targets: Sequence[Target]
    path: PathReport = PathReport()
    published: bool = True  # or only checked

    def verdicts(self) -> list[Verdict]:
        return [target(list(self.series.values())) for target in self.targets]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def spread(samples: list[float]) -> float:
    """The distance between the quartiles."""
    if len(samples) < 2:
        return 0.0
    low, _, high = quantiles(samples, method="inclusive")
    return high - low


def divide(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.inf if top else 1.0


def times(factor: float) -> str:
    return "too short to see" if factor == math.inf else f"{number(factor)}x"


def speedup(columns: list[list[float]]) -> float:
    return divide(median(columns[-2]), median(columns[-1]))


def ratio(columns: list[list[float]]) -> Verdict:
    """No target: just the baseline over the subject."""
    return Verdict(times(speedup(columns)))


def at_least(factor: float) -> Target:
    return lambda columns: Verdict(ratio(columns).measured, f"{factor:g}x",
                                   speedup(columns) >= factor)


def no_worse(columns: list[list[float]]) -> Verdict:
    """The subject is no greater than the baseline, beyond the baseline's own noise."""
    baseline = median(columns[-2])
    limit = baseline + max(NOISE * baseline, spread(columns[-2]))
    return Verdict(ratio(columns).measured, "no worse", median(columns[-1]) <= limit)


def no_less(columns: list[list[float]]) -> Verdict:
    """For a quantity of which more is better."""
    share = divide(median(columns[-1]), median(columns[-2]))
    return Verdict(ratio([columns[-1], columns[-2]]).measured if median(columns[-2])
                   else "stock gave none", "no less", share >= 1)


def within(factor: float, name: str) -> Target:
    """The subject is at most factor times the first column, which is called name."""
    def judge(columns: list[list[float]]) -> Verdict:
        share = divide(median(columns[-1]), median(columns[0]))
        return Verdict(f"{share:.2f} of {name}", f"at most {factor:g}", share <= factor,
                       less_is_better=True)
    return judge


def under(limit: float) -> Target:
    return lambda columns: Verdict("", f"under {limit:g}", max(columns[-1]) < limit)


def added(columns: list[list[float]]) -> Verdict:
    """No target: what the subject adds to the baseline."""
    extra = median(columns[-1]) - median(columns[-2])
    return Verdict(f"{extra:+,.0f} ({extra / median(columns[-2]):+.2%})", less_is_better=True)
