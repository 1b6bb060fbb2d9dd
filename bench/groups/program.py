"""The pg_fastdrop program against the script that it replaces, at default lock settings."""

from __future__ import annotations

import threading
import time
from contextlib import ExitStack, contextmanager
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, create_tables, flush, in_batches, repeat
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row, pick
from ..harness.results import Line, at_least, ratio, under
from ..harness.server import BenchError, Cluster, Session, execute
from .proxy import distant
from .replay import await_true

WHOLE_SCHEMA = ("--schema", "w", "--jobs", "2")
REPORT_SECONDS = 2
ROUND_TRIP_MS = 50


def make_schema(column: Column, count: int) -> None:
    column.run("CREATE SCHEMA w;")
    create_tables(column, count, f"CREATE TABLE w.t{{i}} {KEY_AND_TEXT};")


def run_program(column: Column, *choice: str) -> float:
    """Return its milliseconds."""
    column.disconnect()
    with column.counting():
        start = time.perf_counter()
        execute(("pg_fastdrop", "drop", "--yes", *choice), column.environment)
        elapsed = (time.perf_counter() - start) * 1000
    return elapsed


def remove_schema(column: Column) -> None:
    column.run("DROP SCHEMA w;")  # fails if a table is left


def against_script(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(10_000)
    stock, ours = lab.columns()

    def sample(side: tuple[Column, bool]) -> float:
        column, by_script = side
        make_schema(column, count)
        elapsed = (column.time(in_batches("DROP TABLE w.t{i};", range(count), 100)) if by_script
                   else run_program(column, *WHOLE_SCHEMA))
        remove_schema(column)
        return elapsed / 1000

    without, script, program = "Program, stock", "Script, stock", "Program, pg_fastdrop"
    series = lab.alternate(
        {without: (stock, False), script: (stock, True), program: (ours, False)}, sample, 1)
    yield Line(f"The program: {count:,} tables, with the extension", "s",
               {"Script": series[script], "Program": series[program]}, [at_least(3)],
               ours.path_report("drop"))
    yield Line(f"The program: {count:,} tables, without the extension", "s",
               {"Script": series[script], "Program": series[without]}, [ratio])


def on_disk(lab: Lab) -> Iterator[Line]:
    """Tables as they are after some use: each has a row, and its files have been written."""
    count = lab.scaled(10_000)
    stock, ours = lab.columns()

    def sample(column: Column) -> float:
        column.run("CREATE SCHEMA w;")
        create_tables(column, count, f"CREATE TABLE w.t{{i}} {KEY_AND_TEXT};"
                                     "INSERT INTO w.t{i} VALUES (1, 'one');")
        flush(column)
        elapsed = (run_program(column, *WHOLE_SCHEMA) if column.ours
                   else column.time(in_batches("DROP TABLE w.t{i};", range(count), 100)))
        remove_schema(column)
        return elapsed / 1000

    yield Line(f"The program: {count:,} tables with a row each, on disk", "s",
               lab.alternate({"Script": stock, "Program": ours}, sample, 1), [at_least(3)],
               ours.path_report("drop"))


def make_partitions(column: Column, count: int) -> None:
    """Table w.events has partitions w.t0 and on for days 0 to count - 1, and one for later days."""
    column.run(f"""
        CREATE SCHEMA w;
        CREATE TABLE w.events (day int, v text) PARTITION BY RANGE (day);
        CREATE INDEX ON w.events (day);
        CREATE TABLE w.live PARTITION OF w.events FOR VALUES FROM ({count}) TO (MAXVALUE);""")
    column.run(in_batches(
        "CREATE TABLE w.t{i} PARTITION OF w.events FOR VALUES FROM ({i}) TO ({i} + 1);",
        range(count), 100) + f"INSERT INTO w.events SELECT generate_series(0, {count});")


def drop_old_partitions(column: Column, count: int) -> float:
    return run_program(column, "--partitions-of", "w.events", "--before", str(count))


def remove_parent(column: Column) -> None:
    if column.run("SELECT count(*) FROM pg_tables WHERE schemaname = 'w';") != "2":
        raise BenchError("the wrong partitions were left")
    column.run("DROP TABLE w.events;")
    remove_schema(column)


@contextmanager
def overlapping_reports(column: Column, seconds: float) -> Iterator[None]:
    """Two sessions read w.events again and again, half a report apart, so it is never free."""
    done = threading.Event()

    def report() -> None:
        with column.other_session() as session:
            while not done.is_set():
                session.run(f"SELECT count(*), pg_sleep({seconds}) FROM w.events;")

    readers = [threading.Thread(target=report) for _ in range(2)]
    for reader in readers:
        reader.start()
        time.sleep(seconds / 2)
    try:
        yield
    finally:
        done.set()
        for reader in readers:
            reader.join()


def busy_parent(lab: Lab) -> Iterator[Line]:
    count = 10
    seconds = max(REPORT_SECONDS * lab.options.scale, 0.3)
    stock, ours = lab.columns()

    def sample(script: str) -> tuple[float, float]:
        column = stock if script else ours
        make_partitions(column, count)
        with overlapping_reports(column, seconds), observers.worst_latency(
                column, f"INSERT INTO w.events VALUES ({count});") as wait:
            elapsed = column.time(script) if script else drop_old_partitions(column, count)
        remove_parent(column)
        return wait.value, elapsed / 1000

    plain, detaching, program = "Plain DROP", "DETACH CONCURRENTLY script", "Program"
    samples = lab.alternate({
        plain: f"DROP TABLE {', '.join(f'w.t{i}' for i in range(count))};",
        detaching: repeat(
            "ALTER TABLE w.events DETACH PARTITION w.t{i} CONCURRENTLY; DROP TABLE w.t{i};", count),
        program: ""}, sample, 1)
    waits, times = pick(samples, lambda sample: sample[0]), pick(samples, lambda sample: sample[1])
    label = f"{count} partitions of a busy parent"
    yield Line(f"{label}: the writer's longest wait, against DROP", "ms",
               {side: waits[side] for side in (plain, program)}, [under(250)],
               ours.path_report("drop"))
    yield Line(f"{label}: the writer's longest wait, against detaching by hand", "ms",
               {side: waits[side] for side in (detaching, program)}, [under(250)])
    yield Line(f"{label}: time to drop them", "s",
               {side: times[side] for side in (detaching, program)}, [ratio])


def idle_parent(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(1000)
    stock, ours = lab.columns()

    def sample(column: Column) -> float:
        make_partitions(column, count)
        elapsed = (drop_old_partitions(column, count) if column.ours
                   else column.time(in_batches("DROP TABLE w.t{i};", range(count), 100)))
        remove_parent(column)
        return elapsed / 1000

    yield Line(f"{count:,} partitions of an idle parent", "s",
               lab.alternate({"Script": stock, "Program": ours}, sample, 1), [ratio],
               ours.path_report("drop"))


def distant_server(lab: Lab) -> Iterator[Line]:
    """The reader is next to the server.  The script drops one table a statement."""
    count = lab.scaled(200, least=20)
    stock, ours = lab.columns()

    def sample(column: Column) -> tuple[float, float]:
        column.run("CREATE SCHEMA w; CREATE TABLE users (id int PRIMARY KEY);")
        create_tables(column, count, "CREATE TABLE w.t{i} (id int REFERENCES users);")
        with distant(column.cluster, ROUND_TRIP_MS) as host, observers.worst_latency(
                column, "SELECT count(*) FROM users;") as wait:
            start = time.perf_counter()
            if column.ours:
                run_program(column, "--schema", "w", "--host", host)
            else:
                session = Session({**column.environment, "PGHOST": host})
                session.run(repeat("DROP TABLE w.t{i};", count))
                session.close()
            elapsed = time.perf_counter() - start
        column.run("DROP TABLE users;")
        remove_schema(column)
        return wait.value, elapsed

    samples = lab.alternate({"Script": stock, "Program": ours}, sample, 1)
    label = f"{count} tables that refer to one, {ROUND_TRIP_MS} ms away"
    yield Line(f"{label}: its reader's longest wait", "ms",
               pick(samples, lambda sample: sample[0]), [under(150)], ours.path_report("drop"))
    yield Line(f"{label}: time to drop them", "s", pick(samples, lambda sample: sample[1]), [ratio])


def standby_reader(lab: Lab) -> Iterator[Line]:
    """The parent is idle on the primary.  On the standby, a report reads its live partition."""
    count = 10
    seconds = max(5 * lab.options.scale, 2)
    primary = lab.columns(pool=DEFAULT_POOL, settings=["synchronous_commit = on"], fill=False,
                          one_server=True)[-1]
    primary.stop()
    standby = Column("", Cluster(lab.home, primary.cluster.data, [
        f"primary_conninfo = 'host={primary.cluster.home} user=postgres'",
        "hot_standby_feedback = on"]), False)
    (standby.cluster.data / "standby.signal").touch()
    live = f"FROM w.events WHERE day >= {count}"

    def catch_up() -> None:
        flushed = primary.run("SELECT pg_current_wal_flush_lsn();")
        await_true(standby, f"pg_last_wal_replay_lsn() >= '{flushed}'")

    def sample(script: str) -> float:
        make_partitions(primary, count)
        catch_up()
        with standby.other_session() as report, observers.worst_latency(
                standby, f"SELECT count(*) {live};") as wait:
            report.run(f"BEGIN; SELECT count(*) {live};")
            report.load(f"SELECT pg_sleep({seconds}); COMMIT;")
            report.start()
            if script:
                primary.run(script)
            else:
                drop_old_partitions(primary, count)
            report.finish()
            catch_up()
        remove_parent(primary)
        return wait.value

    with ExitStack() as stack:
        stack.callback(lab.release)
        stack.callback(standby.cluster.remove)
        primary.cluster.start()
        standby.cluster.start()
        series = lab.alternate({"Plain DROP": repeat("DROP TABLE w.t{i};", count), "Program": ""},
                               sample, 1)
    yield Line(f"{count} partitions, beside a report of {seconds:g} s on a standby: "
               "the longest wait of a reader there", "ms", series, [under(1000)])


GROUP = Group("program", "The program", [
    Row("program-script", against_script), Row("program-disk", on_disk),
    Row("program-busy-parent", busy_parent), Row("program-idle-parent", idle_parent),
    Row("program-distant", distant_server), Row("program-standby", standby_reader)])
