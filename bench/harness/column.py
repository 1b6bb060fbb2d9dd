"""One side of a comparison: a database on a server with or without the extension.

The counters of fastdrop.stats are read around the measured work only, so a
fixture's own drops never pass for proof that the fast path ran.
"""

from __future__ import annotations

import json
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import Iterator

from .results import PathReport
from .server import Cluster, Session

COUNTERS = ("relations", "skipped", "by_lookup", "by_pass", "fallbacks")


class Column:
    def __init__(self, heading: str, cluster: Cluster, ours: bool,
                 database: str = "postgres") -> None:
        self.heading = heading
        self.cluster = cluster
        self.ours = ours
        self.database = database
        self.counters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reasons: dict[str, str] = {}
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        """The connection that does the measured work."""
        if self._session is None:
            self._session = self.cluster.connect(self.database)
        return self._session

    @property
    def environment(self) -> dict[str, str]:
        return self.cluster.environment(self.database)

    def disconnect(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None

    def stop(self, mode: str = "fast") -> None:
        self.disconnect()
        self.cluster.stop(mode)

    @contextmanager
    def other_session(self) -> Iterator[Session]:
        session = self.cluster.connect(self.database)
        try:
            yield session
        finally:
            session.close()

    def run(self, sql: str) -> str:
        return self.session.run(sql)

    def stopwatch(self, sql: str) -> float:
        """Return the milliseconds that the client waits for sql."""
        session = self.session
        session.load(sql)
        start = time.perf_counter()
        session.start()
        session.finish()
        return (time.perf_counter() - start) * 1000

    def time(self, sql: str) -> float:
        """Like stopwatch(), and count what our paths did meanwhile."""
        with self.counting():
            return self.stopwatch(sql)

    @contextmanager
    def counting(self) -> Iterator[None]:
        self.add_counters(-1)
        yield
        self.add_counters(+1)

    def add_counters(self, sign: int) -> None:
        # The stock side connects too, so that both have the same pause before a sample.
        query = "SELECT json_agg(s) FROM fastdrop.stats s;" if self.ours else "SELECT '[]';"
        for row in json.loads(self.cluster.query(query, self.database)):
            self.counters[row["path"]].update({name: sign * row[name] for name in COUNTERS})
            self._reasons[row["path"]] = row["last_fallback_reason"]

    def path_report(self, path: str, required: bool = True) -> PathReport:
        """Say how path served the measured work.

        If it is required, it must have done work and left none to the server.
        """
        counts = self.counters[path]
        parts = [f"{counts[name]:,} {words}" for name, words in (
            ("by_lookup", "by lookup"), ("by_pass", "by pass"), ("skipped", "skipped"),
            ("fallbacks", f"left to the server ({self._reasons.get(path)})")) if counts[name]]
        if not parts and counts["relations"]:
            parts = [f"{counts['relations']:,} relations"]
        ran = bool(parts) and not counts["fallbacks"]
        return PathReport(f"{path}: {', '.join(parts) or 'not used'}", ran or not required)
