"""A row that repeats a short piece of SQL and reports the time of one repetition."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from .column import Column
from .fixtures import repeat
from .lab import Lab, Row
from .results import Line, Target


@dataclass(frozen=True)
class Workload:
    name: str
    label: str
    path: str  # the row of fastdrop.stats that must show the work
    step: str  # timed; {i} is the number of the repetition
    count: int = 30
    rounds: int = 6
    session: str = ""  # once for each connection
    before_each: str = ""  # for each repetition, ahead of the whole sample
    before: str = ""  # around each sample
    after: str = ""

    def sample(self, column: Column, count: int) -> float:
        column.run(repeat(self.before_each, count) + self.before)
        elapsed = column.time(repeat(self.step, count))
        column.run(self.after)
        return elapsed / count

    def measure(self, lab: Lab, columns: list[Column], targets: Sequence[Target]) -> Line:
        count = lab.scaled(self.count, least=3)
        for column in columns:
            column.run(self.session)
            self.sample(column, 3)  # warms the session's caches
            column.counters.clear()
        series = lab.compare(columns, lambda column: self.sample(column, count), self.rounds)
        return Line(self.label, "ms", series, targets, columns[-1].path_report(self.path))

    def row(self, *targets: Target, with_default_pool: bool = False) -> Row:
        """Compare at the large pool."""
        return Row(self.name, lambda lab: [
            self.measure(lab, lab.columns(with_default_pool=with_default_pool), targets)])
