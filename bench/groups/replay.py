"""Crash recovery over one-table drops.  Every sample replays the same WAL."""

from __future__ import annotations

import os
import re
import shutil
from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import create_tables, new_table, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, at_least, within
from ..harness.server import BenchError


def logged_at(log: str, message: str) -> float:
    match = re.search(rf"^([\d.]+) LOG:  {message}", log, re.MULTILINE)
    if not match:
        raise BenchError(f'the server did not log "{message}"')
    return float(match[1]) * 1000


def crash_recovery(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(1000)
    columns = lab.columns(with_default_pool=True, fill=False)
    source = columns[0]
    source.run("CREATE EXTENSION pg_fastdrop;")
    create_tables(source, count, new_table())
    source.run("CHECKPOINT;" + repeat("DROP TABLE t{i};", count))
    for column in columns:
        column.stop("immediate")
    crashed = lab.home / "crashed"
    source.cluster.data.rename(crashed)

    def sample(column: Column) -> float:
        column.cluster.restore(crashed)
        os.sync()
        column.cluster.start()
        column.add_counters(+1)
        if column.run(f"SELECT to_regclass('t{count - 1}');"):
            raise BenchError("recovery did not replay the last drop")
        column.stop("immediate")
        log = column.cluster.log.read_text()
        return (logged_at(log, "redo done") - logged_at(log, "redo starts")) / count

    try:
        series = lab.compare(columns, sample, 3)
    finally:
        shutil.rmtree(crashed)
    yield Line(f"Crash recovery over {count:,} one-table drops", "ms a drop", series,
               [at_least(25), within(1.1, "128MB")], columns[-1].path_report("replay"))


GROUP = Group("replay", "Replay", [Row("crash-recovery", crash_recovery)])
