"""Replay of drops: many small ones after a crash, and a huge one on a standby."""

from __future__ import annotations

import os
import re
import shutil
import time
from contextlib import ExitStack
from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import create_tables, new_table, repeat
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, at_least, within
from ..harness.server import BenchError, Cluster, size_text
from .written import empty_table, give_blocks, take_back, threshold

# Timed inside the standby, so that no client is between the two ends.
RESUME = """
CREATE FUNCTION resume_until(target pg_lsn) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    PERFORM pg_wal_replay_resume();
    WHILE pg_last_wal_replay_lsn() < target LOOP
        PERFORM pg_sleep(0.001);
    END LOOP;
    RETURN extract(epoch FROM clock_timestamp() - started) * 1000;
END $$;"""


def logged_at(log: str, message: str) -> float:
    match = re.search(rf"^([\d.]+) LOG:  {message}", log, re.MULTILINE)
    if not match:
        raise BenchError(f'the server did not log "{message}"')
    return float(match[1]) * 1000


def crash_recovery(lab: Lab) -> Iterator[Line]:
    """Every sample replays the same WAL."""
    count = lab.scaled(300)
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
        series = lab.compare(columns, sample, 2)
    finally:
        shutil.rmtree(crashed)
    yield Line(f"Crash recovery over {count:,} one-table drops", "ms a drop", series,
               [at_least(25), within(1.1, "128MB")], columns[-1].path_report("replay"))


def new_standby(lab: Lab, primary: Column, ours: bool) -> Column:
    """Copy a primary that is stopped."""
    cluster = Cluster(lab.home, primary.cluster.data, [
        f"shared_buffers = {lab.options.pool}MB",
        f"primary_conninfo = 'host={primary.cluster.home} user=postgres'",
        *(["shared_preload_libraries = 'pg_fastdrop'", threshold(lab)] if ours else [])])
    (cluster.data / "standby.signal").touch()
    name = "pg_fastdrop" if ours else "Stock"
    return Column(f"{name}, {size_text(lab.options.pool)}", cluster, ours)


def await_true(column: Column, condition: str) -> None:
    deadline = time.monotonic() + 120
    while column.run(f"SELECT {condition};") != "t":
        if time.monotonic() > deadline:
            raise BenchError(f"timed out waiting for {condition}")
        time.sleep(0.01)


def pause_for_drop(lab: Lab, primary: Column, standby: Column, megabytes: int,
                   cached: bool) -> float:
    """Time the replay of a DROP that the standby has received already.

    The record is the same whatever the size, so only this standby's copy is large.
    """
    flushed = "SELECT pg_current_wal_flush_lsn();"
    path = empty_table(primary, "t")
    await_true(standby, f"pg_last_wal_replay_lsn() >= '{primary.run(flushed)}'")
    give_blocks(lab, standby, path, megabytes)
    if cached:
        standby.run("SELECT pg_prewarm('t');")

    standby.run("SELECT pg_wal_replay_pause();")
    await_true(standby, "pg_get_wal_replay_pause_state() = 'paused'")
    target = primary.run(f"DROP TABLE t; {flushed}")
    await_true(standby, f"pg_last_wal_receive_lsn() >= '{target}'")
    with standby.counting():
        pause = float(standby.run(f"SELECT resume_until('{target}');"))
    take_back(lab, standby)
    return pause


def standby_pause(lab: Lab) -> Iterator[Line]:
    large, huge = lab.scaled(2253), lab.scaled(10240)
    primary = lab.columns(pool=DEFAULT_POOL, settings=["synchronous_commit = on"], fill=False,
                          one_server=True)[-1]
    primary.run("CREATE EXTENSION pg_prewarm;" + RESUME)
    primary.stop()
    with ExitStack() as stack:
        stack.callback(lab.release)
        stock, ours = standbys = [new_standby(lab, primary, ours) for ours in (False, True)]
        primary.cluster.start()
        for standby in standbys:
            stack.callback(standby.cluster.remove)
            standby.cluster.start()

        uncached = f"{size_text(huge)}, not cached"
        sides = {stock.heading: (stock, large, True), ours.heading: (ours, large, True),
                 uncached: (ours, huge, False)}
        series = lab.alternate(sides, lambda side: pause_for_drop(lab, primary, *side), 2)
    path = ours.path_report("deferred")
    yield Line(f"A standby's pause in replay for a cached {size_text(large)} table", "ms",
               {standby.heading: series[standby.heading] for standby in standbys},
               [at_least(8)], path)
    cached = f"{size_text(large)}, cached"
    yield Line("A standby's pause in replay for a deferred DROP", "ms",
               {cached: series[ours.heading], uncached: series[uncached]},
               [within(1, cached)], path)


GROUP = Group("replay", "Replay", [
    Row("standby-pause", standby_pause), Row("crash-recovery", crash_recovery)])
