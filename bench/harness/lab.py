"""Hands out the columns of a comparison and samples them in turn.

The servers of a comparison are all up, and all but one idle, while it runs.
Each round starts with a different column, so a drifting machine favours none.
"""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Sequence, TypeVar

from . import fixtures
from .column import Column
from .results import Line
from .server import Cluster, initdb, size_text

DEFAULT_POOL = 128

Sample = TypeVar("Sample")
Side = TypeVar("Side")


@dataclass(frozen=True)
class Options:
    pool: int  # megabytes
    fill: bool
    scale: float
    rounds: int | None


class Row(NamedTuple):
    name: str
    run: Callable[[Lab], Iterable[Line]]
    needs: str = ""  # what bench/run must provide: "valgrind" or "django"
    once: bool = False  # it only counts, or its samples share a fixture that takes minutes


class Group(NamedTuple):
    name: str
    title: str
    rows: Sequence[Row]


class Spec(NamedTuple):
    """What tells one running server from another."""

    pool: int
    preload: bool
    filled: bool
    settings: tuple[str, ...]


class Lab:
    def __init__(self, home: Path, options: Options) -> None:
        self.home = home
        self.options = options
        self._template = home / "template"
        self._running: dict[Spec, Cluster] = {}
        self._columns: list[Column] = []

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.options.scale))

    def columns(self, *, pool: int | None = None, settings: Sequence[str] = (),
                with_default_pool: bool = False, fill: bool | None = None,
                one_server: bool = False) -> list[Column]:
        """Return [stock at 128MB, if asked for], stock and ours, ready for a new row.

        Two large pools that are both in use may not fit in memory.  So with
        one_server, which filling implies, the baseline is a database on our
        server that has fastdrop.enabled off.
        """
        pool = pool or self.options.pool
        filled = self.options.fill if fill is None else fill
        ours = Spec(pool, True, filled, tuple(settings))
        size = size_text(pool)
        wanted = [(f"Stock, {size}", ours._replace(preload=False), "postgres"),
                  (f"pg_fastdrop, {size}", ours, "postgres")]
        if one_server or (filled and pool > DEFAULT_POOL):
            wanted[0] = (f"Switched off, {size}", ours, "off")
        if with_default_pool:
            wanted.insert(0, (f"Stock, {size_text(DEFAULT_POOL)}",
                              ours._replace(pool=DEFAULT_POOL, preload=False), "postgres"))

        self.release(keep=[spec for _, spec, _ in wanted])
        if not self._template.exists():
            initdb(self._template)
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._start, {spec for _, spec, _ in wanted} - set(self._running)))
        for heading, spec, database in wanted:
            cluster = self._running[spec]
            if database == "off" and not cluster.query(
                    "SELECT 1 FROM pg_database WHERE datname = 'off';"):
                cluster.query("CREATE DATABASE off; ALTER DATABASE off SET fastdrop.enabled = off;")
            # Earlier rows leave empty files that only a checkpoint removes.
            cluster.query("CHECKPOINT;")
            self._columns.append(
                Column(heading, cluster, spec.preload and database != "off", database))
        os.sync()
        return list(self._columns)

    def _start(self, spec: Spec) -> None:
        preload = ["shared_preload_libraries = 'pg_fastdrop'"] if spec.preload else []
        cluster = Cluster(self.home, self._template,
                          [f"shared_buffers = {spec.pool}MB", *preload, *spec.settings])
        self._running[spec] = cluster
        cluster.start()
        if spec.preload:
            cluster.query("CREATE EXTENSION pg_fastdrop;")
        if spec.filled:
            fixtures.fill_pool(Column("", cluster, False))

    def release(self, keep: Sequence[Spec] = ()) -> None:
        """End the last row's sessions, and remove the servers that are not to be kept."""
        while self._columns:
            self._columns.pop().disconnect()
        for spec, cluster in list(self._running.items()):
            if spec not in keep or not (cluster.data / "postmaster.pid").exists():
                self._running.pop(spec).remove()

    def compare(self, columns: Sequence[Column], sample: Callable[[Column], Sample],
                rounds: int) -> dict[str, list[Sample]]:
        """Return each column's samples under its heading."""
        return self.alternate({column.heading: column for column in columns}, sample, rounds)

    def alternate(self, sides: dict[str, Side], sample: Callable[[Side], Sample],
                  rounds: int) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = {heading: [] for heading in sides}
        order = list(sides)
        for _ in range(self.options.rounds or rounds):
            for heading in order:
                samples[heading].append(sample(sides[heading]))
                print(".", end="", file=sys.stderr, flush=True)
            order.append(order.pop(0))
        return samples


def pick(samples: dict[str, list[Sample]],
         measure: Callable[[Sample], float]) -> dict[str, list[float]]:
    """One measure out of samples that hold several."""
    return {heading: [measure(sample) for sample in side] for heading, side in samples.items()}
