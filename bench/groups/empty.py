"""TRUNCATE as a test suite sends it: many tables, few of them with rows, on a default server."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator

from ..harness.column import Column
from ..harness.fixtures import repeat
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row, pick
from ..harness.results import Line, PathReport, Series, Target, at_least, no_worse, ratio, within
from ..harness.server import execute
from ..harness.workload import Workload
from .overhead import LIBRARY, count_instructions

# Each table refers to one before it, and this many refer to the same one.
FAN_OUT = 5
ROUNDS = 3
ROOM_FOR_LOCKS = ("max_locks_per_transaction = 2048",)
DJANGO = Path(__file__).parent.parent / "django_flush.py"


def table(name: str, parent: str) -> str:
    return (f"CREATE TABLE {name} (id serial PRIMARY KEY, body text, rank int,"
            f" parent int REFERENCES {parent})\\;"
            f"CREATE INDEX ON {name} (rank)\\; CREATE INDEX ON {name} (parent);")


class Suite:
    """The tables of an application under test, in a database of their own."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.names = ", ".join(f"t{i}" for i in range(count))
        self.a_test = "".join(f"INSERT INTO t{i} (body) VALUES ('row');"
                              for i in (0, count // 2, count - 1))

    def open(self, column: Column) -> Column:
        """Return a column on the suite's database, which is built once for each server."""
        name = f"suite{self.count}"
        suite = own_database(column, name)
        if not suite.run("SELECT to_regclass('t0');"):
            statements = [table(f"t{i}", f"t{max(i - 1, 0) // FAN_OUT}") for i in range(self.count)]
            for first in range(0, self.count, 100):
                suite.run("\n".join(["BEGIN;", *statements[first:first + 100], "COMMIT;"]))
        # A suite has run a test before, and its session's caches are warm.
        suite.run(f"TRUNCATE {self.names}; TRUNCATE {self.names};")
        return suite

    def clean_up(self, statements: str, fill: str = "") -> Callable[[Column], float]:
        """A sample: the time that statements take after a test."""
        def sample(column: Column) -> float:
            column.run((fill or self.a_test) + "SET client_min_messages = warning;")
            return column.time(statements)
        return sample


def own_database(column: Column, name: str) -> Column:
    if not column.run(f"SELECT 1 FROM pg_database WHERE datname = '{name}';"):
        column.run(f"CREATE DATABASE {name};")
        if column.ours:
            column.cluster.query("CREATE EXTENSION pg_fastdrop;", name)
    return Column(column.heading, column.cluster, column.ours, name)


def default_servers(lab: Lab) -> list[Column]:
    return lab.columns(pool=DEFAULT_POOL, fill=False)


def first_row(lab: Lab) -> Iterator[Line]:
    suite = Suite(lab.scaled(200, least=10))
    columns = [suite.open(column) for column in default_servers(lab)]
    truncate = suite.clean_up(f"TRUNCATE {suite.names};")
    series = lab.compare(columns, truncate, 5)
    path = columns[-1].path_report("empty")
    yield Line(f"One TRUNCATE of {suite.count} tables, 3 with rows", "ms", series,
               [at_least(10)], path)

    # In one message, as TRUNCATE is, and children first.
    deletes = [f"DELETE FROM t{i}" for i in reversed(range(suite.count))]
    delete = suite.clean_up("\\;".join(deletes) + ";")
    delete(columns[0])
    beside: Series = {**lab.alternate({"DELETE from each, stock": columns[0]}, delete, 5),
                      "TRUNCATE with pg_fastdrop": series[columns[-1].heading]}
    yield Line(f"Emptying {suite.count} tables, 3 with rows", "ms", beside, [ratio], path)
    close(columns)


def other_statements(lab: Lab) -> Iterator[Line]:
    suite = Suite(lab.scaled(200, least=10))
    columns = [suite.open(column) for column in default_servers(lab)]

    def line(label: str, sample: Callable[[Column], float], target: Target,
             all_kept: bool = True) -> Line:
        columns[-1].counters.clear()
        return Line(f"{label}", "ms", lab.compare(columns, sample, ROUNDS), [target],
                    columns[-1].path_report("empty", required=all_kept))

    yield line(f"TRUNCATE ... RESTART IDENTITY CASCADE of {suite.count} tables, 3 with rows",
               suite.clean_up(f"TRUNCATE {suite.names} RESTART IDENTITY CASCADE;"), at_least(9))
    yield line(f"TRUNCATE of {suite.count} tables, 3 with rows, then a savepoint and a SELECT",
               suite.clean_up(f"BEGIN; TRUNCATE {suite.names}; SAVEPOINT s;"
                              "SELECT count(*) FROM t1; COMMIT;"), at_least(7))
    yield line(f"A PL/pgSQL loop with an exception block over {suite.count} tables, 3 with rows",
               suite.clean_up(f"""DO $$ BEGIN FOR i IN 0..{suite.count - 1} LOOP
                                  BEGIN EXECUTE format('TRUNCATE t%s CASCADE', i);
                                  EXCEPTION WHEN undefined_table THEN END;
                                  END LOOP; END $$;"""), at_least(5),
               # A table that had rows is reached again, in another subtransaction.
               all_kept=False)
    referenced = suite.count // FAN_OUT
    yield line(f"{referenced} TRUNCATE ... CASCADE in one transaction, on {suite.count} tables",
               suite.clean_up(f"BEGIN; {repeat('TRUNCATE t{i} CASCADE;', referenced)} COMMIT;"),
               at_least(5))
    wide = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"
    yield line(f"One TRUNCATE of {suite.count} tables that all have rows, with TOAST",
               suite.clean_up(f"TRUNCATE {suite.names};",
                              repeat(f"INSERT INTO t{{i}} (body) VALUES ({wide});", suite.count)),
               no_worse, all_kept=False)
    close(columns)


def late_files(lab: Lab) -> Iterator[Line]:
    """The worst case for keeping files: every table gets them after all."""
    suite = Suite(lab.scaled(200, least=10))
    columns = [suite.open(column) for column in default_servers(lab)]
    load = repeat("INSERT INTO t{i} (body) VALUES ('row');", suite.count)
    position = "SELECT pg_current_wal_insert_lsn() - '0/0';"

    def sample(column: Column) -> tuple[float, float]:
        column.run(f"TRUNCATE {suite.names}; {suite.a_test}")
        start = int(column.run(position))
        elapsed = column.time(f"BEGIN; TRUNCATE {suite.names}; {load} COMMIT;")
        return elapsed, (int(column.run(position)) - start) / 1024

    samples = lab.compare(columns, sample, ROUNDS)
    label = f"TRUNCATE of {suite.count} tables, 3 with rows, then an INSERT into each"
    path = columns[-1].path_report("empty", required=False)
    yield Line(f"{label}", "ms", pick(samples, lambda pair: pair[0]), [ratio], path)
    yield Line(f"WAL of a {label}", "kB", pick(samples, lambda pair: pair[1]),
               [within(1.25, "stock")], path)
    close(columns)


def plpgsql_instructions(lab: Lab) -> Iterator[Line]:
    """A session that never truncates.  Subtracting a short loop cancels all but the statements."""
    count = lab.scaled(100_000, least=10_000)
    columns = lab.columns(pool=DEFAULT_POOL, fill=False, settings=["track_counts = off"])

    def loop(turns: int) -> str:
        return f"DO 'DECLARE n int; BEGIN FOR i IN 1..{turns} LOOP n := i + 1; END LOOP; END'\n"

    def sample(column: Column) -> Counter[str]:
        column.stop()
        # The first start rebuilds cache files, which the later ones only read.
        execute(["postgres", "--single", "-D", column.cluster.data, "postgres"], stdin=loop(1))
        short, long = (count_instructions(column, loop(turns)) for turns in (count, 2 * count))
        long.subtract(short)
        return long

    samples = lab.compare(columns, sample, 1)
    inside = samples[columns[-1].heading][0][LIBRARY]
    yield Line("An assignment in a PL/pgSQL loop", "instructions",
               pick(samples, lambda counts: round(sum(counts.values()) / count)),
               [within(1, "stock")], PathReport(f"{inside} inside {LIBRARY}", inside == 0))


def django_flush(lab: Lab) -> Iterator[Line]:
    models = lab.scaled(200, least=10)
    columns = [own_database(column, "django") for column in default_servers(lab)]

    def flush(column: Column, rounds: int) -> dict[str, list[float]]:
        output = execute(["/usr/bin/python3", "-B", DJANGO, str(models), str(rounds)],
                         column.environment)
        times: dict[str, list[float]] = json.loads(output)
        return times

    times = {}
    for column in columns:
        flush(column, 0)
        with column.counting():
            times[column.heading] = flush(column, lab.options.rounds or ROUNDS)
    for connection, words, target in (("kept", "", at_least(6)),
                                      ("new", ", on a new connection", ratio)):
        yield Line(f"Django's flush of {models} models, 3 with rows{words}", "ms",
                   {heading: side[connection] for heading, side in times.items()}, [target],
                   columns[-1].path_report("empty"))


def clean_toast(lab: Lab) -> Iterator[Line]:
    work = Workload(
        "empty-toast", "INSERT, TRUNCATE in the creating transaction, TOAST empty",
        "truncate", before=f"BEGIN; {table('t', 't')}", after="DROP TABLE t; COMMIT;",
        step="INSERT INTO t (body) VALUES ('row'); TRUNCATE t;")
    yield work.measure(lab, default_servers(lab), [at_least(1.3)])


def scaling(lab: Lab) -> Iterator[Line]:
    ours = lab.columns(pool=DEFAULT_POOL, fill=False, settings=ROOM_FOR_LOCKS, one_server=True)[-1]
    suites = [Suite(lab.scaled(count, least=count // 500)) for count in (2000, 20_000)]
    sides = {f"{suite.count:,} tables": (suite, suite.open(ours)) for suite in suites}
    series = lab.alternate(
        sides, lambda side: side[1].time(f"TRUNCATE {side[0].names};") * 1000 / side[0].count, 5)
    columns = [column for _, column in sides.values()]
    yield Line("One TRUNCATE of empty tables, for each table", "µs", series,
               [within(1.3, f"{suites[0].count:,}")], columns[-1].path_report("empty"))
    close(columns)


def close(columns: list[Column]) -> None:
    for column in columns:
        column.disconnect()


GROUP = Group("empty", "TRUNCATE in test suites, at the default settings", [
    Row("empty-tables", first_row), Row("empty-statements", other_statements),
    Row("empty-django", django_flush, needs="django"), Row("empty-toast", clean_toast),
    Row("empty-late", late_files), Row("empty-scaling", scaling, once=True),
    Row("empty-plpgsql", plpgsql_instructions, needs="valgrind", once=True)])
