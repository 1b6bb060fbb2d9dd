"""Temporary tables, whose cost on the stock server follows temp_buffers."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import (KEY_AND_TEXT, ONE_INT, PAGES_PER_MB, ROW_A_PAGE, in_batches,
                                repeat)
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, at_least, no_worse
from ..harness.server import BenchError, size_text
from ..harness.workload import Workload

ON_COMMIT_DELETE = Workload(
    "on-commit-delete", "INSERT into 1 of 20 ON COMMIT DELETE ROWS tables", "temp",
    session=repeat(f"CREATE TEMP TABLE t{{i}} {KEY_AND_TEXT} ON COMMIT DELETE ROWS;", 20),
    step="INSERT INTO t0 VALUES (1);", count=15, rounds=3)

TEMP_TRUNCATE = Workload(
    "temp-truncate", "INSERT, TRUNCATE of a temporary table", "temp",
    session=f"CREATE TEMP TABLE t {KEY_AND_TEXT};",
    step="INSERT INTO t VALUES (1); TRUNCATE t;", count=40, rounds=3)

ON_COMMIT_ANALYZE = replace(
    ON_COMMIT_DELETE, name="on-commit-analyze",
    label="INSERT and ANALYZE in 1 of 20 ON COMMIT DELETE ROWS tables",
    step="BEGIN; INSERT INTO t0 VALUES (1); ANALYZE t0; COMMIT;")

ON_COMMIT_DROP = Workload(
    "on-commit-drop", "CREATE TEMP ... ON COMMIT DROP, INSERT, COMMIT", "temp",
    step=f"BEGIN; CREATE TEMP TABLE t {KEY_AND_TEXT} ON COMMIT DROP;"
         " INSERT INTO t VALUES (1); COMMIT;", count=40, rounds=3)


def with_temp_buffers(workload: Workload, size: str) -> Workload:
    return replace(workload, label=f"{workload.label}, temp_buffers = {size}",
                   session=f"SET temp_buffers = '{size}'; {workload.session}")


def one_of_many(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(3000)
    create = f"CREATE TEMP TABLE t{{i}} {ONE_INT} ON COMMIT DELETE ROWS;"
    workload = Workload(
        "", f"SELECT from 1 of {count:,} ON COMMIT DELETE ROWS tables", "temp",
        session=in_batches(create, range(count), count), step="SELECT FROM t0;", count=10, rounds=3)
    # Ending such a session takes a lock for each table and each of its types.
    columns = lab.columns(settings=["max_locks_per_transaction = 256"])
    yield workload.measure(lab, columns, [at_least(3)])


def many_dropped(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(16_000)

    def sample(column: Column) -> float:
        column.run("BEGIN;" + repeat("CREATE TEMP TABLE t{i} (); DROP TABLE t{i};", count))
        return column.time("COMMIT;")

    columns = lab.columns(pool=DEFAULT_POOL, settings=["max_locks_per_transaction = 1024"])
    for column in columns:
        # Until a page is used there are no local buffers to read.
        column.run("SET temp_buffers = '256MB'; CREATE TEMP TABLE used AS SELECT 1;")
    yield Line(f"COMMIT after {count:,} temporary tables came and went, temp_buffers = 256MB", "ms",
               lab.compare(columns, sample, 1), [no_worse], columns[-1].path_report("temp", False))


def large_table(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(1024)

    def sample(column: Column) -> float:
        # COPY FREEZE is the one way to get a visibility map inside a transaction,
        # and an INSERT that finds its page full makes the free space map.
        forks = column.run(f"""
            BEGIN;
            CREATE TEMP TABLE t {ROW_A_PAGE} ON COMMIT DELETE ROWS;
            COPY t (id) FROM PROGRAM 'seq {megabytes * PAGES_PER_MB}' (FREEZE);
            INSERT INTO t VALUES (0), (0);
            SELECT pg_relation_size('t', 'fsm') > 0 AND pg_relation_size('t', 'vm') > 0;""")
        if forks != "t":
            raise BenchError("the temporary table lacks a fork")
        elapsed = column.time("COMMIT;")
        column.run("DROP TABLE t;")
        return elapsed

    columns = lab.columns()
    for column in columns:
        column.run("SET temp_buffers = '1GB';")
    yield Line(f"COMMIT empties a {size_text(megabytes)} table of three forks, temp_buffers = 1GB",
               "ms", lab.compare(columns, sample, 2), [no_worse], columns[-1].path_report("temp"))


GROUP = Group("temp", "Temporary tables", [
    with_temp_buffers(ON_COMMIT_DELETE, "1GB").row(at_least(10)),
    with_temp_buffers(ON_COMMIT_ANALYZE, "1GB").row(at_least(10)),
    with_temp_buffers(TEMP_TRUNCATE, "8GB").row(at_least(8)),
    with_temp_buffers(ON_COMMIT_DROP, "8GB").row(at_least(5)),
    Row("temp-large", large_table),
    Row("temp-many-dropped", many_dropped),
    Row("on-commit-many", one_of_many)])
