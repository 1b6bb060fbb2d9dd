"""Keeps each run's samples, and reduces several runs to their medians.

A record is one run of one row, and one line of JSON in a saved file.  A later
record replaces an earlier one of the same row and run, so a file only grows.
"""

from __future__ import annotations

import json
import math
import re
from dataclasses import asdict, dataclass
from statistics import median
from typing import Iterable, TextIO

from .results import NOISE, Line, PathReport, Series, Verdict, divide, number, times
from .server import BenchError


@dataclass(frozen=True)
class Measured:
    """A Line whose targets have been judged, which unlike a Line can be saved."""

    label: str
    unit: str
    series: Series
    verdicts: list[Verdict]
    path: PathReport
    published: bool

    @staticmethod
    def of(line: Line) -> Measured:
        return Measured(line.label, line.unit, line.series, line.verdicts(), line.path,
                        line.published)


@dataclass(frozen=True)
class Record:
    row: str
    run: int
    conditions: str  # the server, the machine and the options
    seconds: float
    lines: list[Measured]

    @staticmethod
    def parse(text: str) -> Record:
        fields = json.loads(text)
        for line in fields["lines"]:
            line["path"] = PathReport(*line["path"])
            line["verdicts"] = [Verdict(*verdict) for verdict in line["verdicts"]]
        fields["lines"] = [Measured(**line) for line in fields["lines"]]
        return Record(**fields)


def by_merit(verdict: Verdict) -> list[float]:
    """Sorts the worst first, by the numbers in a verdict's text."""
    numbers = re.findall(r"-?\d+(?:\.\d+)?", verdict.measured.replace(",", "")) or [math.inf]
    return [-float(found) if verdict.less_is_better else float(found) for found in numbers]


@dataclass(frozen=True)
class Figure:
    """One line of a table, in all the runs that measured it."""

    runs: list[Measured]

    @property
    def first(self) -> Measured:
        return self.runs[0]

    @property
    def headings(self) -> list[str]:
        return list(self.first.series)

    def value(self, heading: str) -> float:
        return median(median(run.series[heading]) for run in self.runs)

    def samples(self, heading: str) -> list[float]:
        return [sample for run in self.runs for sample in run.series[heading]]

    def quotient(self) -> str:
        """The baseline over the subject, both as they are printed.

        It is "level" if the two are within noise, or if the runs disagree on which is less.
        """
        if len(self.headings) < 2:
            return ""
        pair = self.headings[-2:]
        value = divide(*(float(number(self.value(side)).replace(",", "")) for side in pair))
        of_runs = [divide(*(median(run.series[side]) for side in pair)) for run in self.runs]
        if 1 / (1 + NOISE) <= value <= 1 + NOISE or min(of_runs) < 1 < max(of_runs):
            return "level"
        return times(value)

    def rankings(self) -> list[list[Verdict]]:
        """For each target, the verdicts of the runs from the worst to the best."""
        return [sorted(verdicts, key=by_merit)
                for verdicts in zip(*(run.verdicts for run in self.runs))]

    def verdicts(self) -> list[Verdict]:
        """The median verdict on each target.  Of two in the middle it is the worse."""
        return [ranking[(len(ranking) - 1) // 2] for ranking in self.rankings()]

    @property
    def path(self) -> PathReport:
        """One run that took the wrong path spoils the figure."""
        return min((run.path for run in self.runs), key=lambda path: path.as_expected)


class Records:
    """The records so far, which begin with those of file and are added to it."""

    def __init__(self, file: TextIO | None) -> None:
        self._file = file
        self._records: dict[tuple[str, int], Record] = {}
        self.conditions = ""
        for position, text in enumerate(file or (), start=1):
            try:
                self._keep(Record.parse(text))
            except (ValueError, KeyError, TypeError) as error:
                raise BenchError(f"line {position} of the saved file is not a record") from error

    def require(self, conditions: str) -> None:
        """Runs under different conditions have no median."""
        if self.conditions not in ("", conditions):
            raise BenchError("one file cannot hold runs under different conditions:\n"
                             f"{self.conditions}\n{conditions}")
        self.conditions = conditions

    def _keep(self, record: Record) -> None:
        self.require(record.conditions)
        self._records[record.row, record.run] = record

    def add(self, record: Record) -> None:
        self._keep(record)
        if self._file:
            self._file.write(json.dumps(asdict(record)) + "\n")
            self._file.flush()

    def has(self, row: str, run: int) -> bool:
        return (row, run) in self._records

    def of(self, row: str) -> list[Record]:
        return [record for record in self._records.values() if record.row == row]

    def figures(self, rows: Iterable[str]) -> list[Figure]:
        """Lines of different runs are the same if their row, label, unit and headings are."""
        found: dict[tuple[str, ...], Figure] = {}
        for row in rows:
            for record in self.of(row):
                for line in record.lines:
                    key = (row, line.label, line.unit, *line.series)
                    found.setdefault(key, Figure([])).runs.append(line)
        return list(found.values())
