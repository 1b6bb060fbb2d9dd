"""The truncation at the end of an autovacuum, on a primary and its standbys."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack, contextmanager
from typing import Iterator, NamedTuple, Sequence

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import (ONE_INT, PAGE, create_tables, grow, main_file,
                                new_table, repeat, segments)
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, no_worse
from ..harness.server import BenchError, Cluster, size_text
from .trim import LIVE_PAGES, TAIL_MB, emptied_table, tail_left

# These only decide when autovacuum comes: at once, and for a single dead row.
SOON = ("autovacuum_naptime = 1",)
EAGER = ("autovacuum_vacuum_threshold = 0", "autovacuum_vacuum_scale_factor = 0")

COMMITS = """
SET synchronous_commit = on;
DO $$ BEGIN LOOP INSERT INTO flow VALUES (1); COMMIT; PERFORM pg_sleep(0.01); END LOOP; END $$;"""

# A hold can be shorter than a millisecond, so this reads pg_locks without a pause.
TIME_HOLDS = """
CREATE FUNCTION time_holds(rel oid, vacuums bigint) RETURNS SETOF float8 LANGUAGE plpgsql AS $$
DECLARE
    since timestamptz;
    locked bool;
BEGIN
    LOOP
        PERFORM pg_stat_clear_snapshot();
        vacuums := CASE WHEN pg_stat_get_autovacuum_count(rel) > vacuums THEN -1 ELSE vacuums END;
        SELECT bool_or(mode = 'AccessExclusiveLock') INTO locked FROM pg_locks
        WHERE relation = rel AND granted;
        IF locked THEN
            since := coalesce(since, clock_timestamp());
        ELSIF since IS NOT NULL THEN
            RETURN NEXT extract(epoch FROM clock_timestamp() - since) * 1000;
            since := NULL;
        END IF;
        EXIT WHEN vacuums < 0 AND locked IS NULL;
    END LOOP;
END $$;"""


class Impact(NamedTuple):
    longest_hold: float
    standby_stall: float
    cancelled: float


def wait_until(cluster: Cluster, condition: str) -> None:
    deadline = time.monotonic() + 600
    session = cluster.connect("postgres")
    while session.run(f"SELECT {condition};") != "t":
        if time.monotonic() > deadline:
            raise BenchError(f"timed out waiting for {condition}")
        time.sleep(0.2)
    session.close()


@contextmanager
def autovacuum_on(column: Column) -> Iterator[None]:
    switch = "ALTER SYSTEM SET autovacuum = {}; SELECT pg_reload_conf();"
    with column.counting():
        column.cluster.query(switch.format("on"))
        yield
        column.cluster.query(switch.format("off"))
        wait_until(column.cluster, """NOT EXISTS (SELECT FROM pg_stat_activity
                                                  WHERE backend_type ~ 'autovacuum')""")


@contextmanager
def running(column: Column, script: str) -> Iterator[None]:
    """Run a script meanwhile, which goes on after errors."""
    with column.other_session() as session:
        session.load(f"\\set ON_ERROR_STOP 0\n\\o /dev/null\n{script}")
        session.start()
        try:
            yield
        finally:
            column.cluster.query(f"SELECT pg_terminate_backend({session.pid});")


@contextmanager
def standby_of(lab: Lab, column: Column, settings: Sequence[str],
               sparse: bool) -> Iterator[Column]:
    """A streaming standby.  Its tail of table t is made anew, not copied."""
    primary = column.cluster
    main = main_file(column, "t")
    inherited = [f"shared_buffers = {lab.options.pool}MB", "wal_retrieve_retry_interval = 100ms",
                 f"shared_preload_libraries = '{'pg_fastdrop' if column.ours else ''}'",
                 f"primary_conninfo = 'host={primary.home} user=postgres'"]
    pages = sum(file.stat().st_size for file in segments(main)) // PAGE
    with main.open("rb") as stream:
        head = stream.read((LIVE_PAGES + 1) * PAGE)
    column.stop()
    aside = {file: file.rename(primary.home / file.name) for file in segments(main)}
    standby = Cluster(lab.home, primary.data, [*inherited, *settings])
    for file, moved in aside.items():
        moved.rename(file)
    copy = standby.data / main.relative_to(primary.data)
    copy.write_bytes(head)
    grow(copy, pages, sparse=sparse, cold=True)
    (standby.data / "standby.signal").touch()
    primary.start()
    standby.start()
    try:
        wait_until(standby, "EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')")
        yield Column("", standby, column.ours)
    finally:
        standby.remove()


def cold_tail(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(TAIL_MB)
    read = "SELECT id FROM t WHERE id = 1"

    def sample(column: Column) -> Impact:
        with emptied_table(column, megabytes), ExitStack() as stack:
            column.run(f"""
                ALTER TABLE t SET ({", ".join(EAGER)});
                CREATE TABLE IF NOT EXISTS flow (id int) WITH (autovacuum_enabled = off);""")
            timed = stack.enter_context(standby_of(lab, column, [], sparse=False))
            # This one only counts, so its tail may be a hole.
            strict = stack.enter_context(
                standby_of(lab, column, ["max_standby_streaming_delay = 1s"], sparse=True))
            wait_until(column.cluster, "count(*) = 2 FROM pg_stat_replication")
            column.cluster.query("BEGIN; UPDATE t SET pad = 'x' WHERE id = 0; ROLLBACK;")
            os.sync()

            stack.enter_context(running(column, COMMITS))
            for seconds in (60, 0.05, 0.05):
                stack.enter_context(
                    running(strict, repeat(f"SELECT pg_sleep({seconds}), ({read});", 10_000)))
            with observers.exclusive_holds(column, "t") as holds, \
                    observers.worst_latency(timed, f"{read};") as stall:
                with autovacuum_on(column):
                    wait_until(column.cluster, "pg_stat_get_autovacuum_count('t'::regclass) > 0")
                if tail_left(column):
                    raise BenchError("autovacuum of an idle table left part of its tail")
                lsn = column.run("SELECT pg_current_wal_insert_lsn();")
                for standby in (timed, strict):
                    wait_until(standby.cluster, f"pg_last_wal_replay_lsn() >= '{lsn}'")
            cancelled = strict.cluster.log.read_text().count("holding a relation lock for too long")
        return Impact(max(holds, default=0), stall.value, cancelled)

    columns = lab.columns(fill=False, settings=SOON)
    samples = lab.compare(columns, sample, 1)
    path = columns[-1].path_report("autovacuum")
    yield Line(f"Autovacuum of a cold {size_text(megabytes)} tail: longest hold on the primary",
               "ms", pick(samples, lambda impact: impact.longest_hold), [at_least(20)], path)
    yield Line("The same autovacuum: a standby reader's worst stall", "ms",
               pick(samples, lambda impact: impact.standby_stall), [at_least(2.5)], path)
    yield Line("The same autovacuum: standby queries cancelled after a delay of 1s", "queries",
               pick(samples, lambda impact: impact.cancelled), [no_worse], path)


def queue(lab: Lab) -> Iterator[Line]:
    def cycle(column: Column) -> float:
        column.cluster.query(
            "INSERT INTO queue SELECT generate_series(1, 2000); DELETE FROM queue;")
        column.session.load("""
            SELECT coalesce(max(hold), 0) FROM time_holds(
                'queue'::regclass, pg_stat_get_autovacuum_count('queue'::regclass)) hold;""")
        column.session.start()
        with autovacuum_on(column):
            hold = float(column.session.finish())
        if column.run("SELECT pg_relation_size('queue');") != "0":
            raise BenchError("autovacuum did not empty the queue")
        return hold

    def sample(column: Column) -> float:
        # A watcher that lost the processor has seen no hold, which is not a short one.
        for _ in range(5):
            if hold := cycle(column):
                return hold
        raise BenchError("the exclusive lock was never seen")

    columns = lab.columns(fill=False, settings=SOON)
    for column in columns:
        column.run("CREATE TABLE queue (id int PRIMARY KEY, job char(200) DEFAULT '');")
        column.run(TIME_HOLDS)
    yield Line("Autovacuum of a small queue table: each hold of the exclusive lock", "ms",
               lab.compare(columns, sample, 4), [at_least(5)],
               columns[-1].path_report("autovacuum"))


def nothing_to_truncate(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(2000)
    stats = r"FROM pg_stat_user_tables WHERE relname ~ '^t\d'"

    def sample(column: Column) -> float:
        column.cluster.query(f"BEGIN; {repeat('INSERT INTO t{i} VALUES (2);', count)} ROLLBACK;")
        started = column.run("SELECT now();")
        with autovacuum_on(column):
            wait_until(column.cluster,
                       f"count(*) = {count} {stats} AND last_autovacuum > '{started}'")
        return float(column.run(f"""
            SELECT extract(epoch FROM max(last_autovacuum) - min(last_autovacuum)) * 1000
            {stats};"""))

    # Without the cost delay, so that no sleep hides what we add.
    columns = lab.columns(fill=False, settings=(
        *SOON, *EAGER, "autovacuum_vacuum_cost_delay = 0", "autovacuum_max_workers = 1"))
    for column in columns:
        create_tables(column, count, new_table(ONE_INT))
    yield Line(f"Autovacuum of {count:,} tables with nothing to truncate", "ms",
               lab.compare(columns, sample, 3), [no_worse], columns[-1].path_report("autovacuum"))


GROUP = Group("autovacuum", "Autovacuum", [
    Row("autovacuum-tail", cold_tail), Row("autovacuum-queue", queue),
    Row("autovacuum-idle", nothing_to_truncate)])
