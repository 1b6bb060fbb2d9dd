"""DROP DATABASE under fastdrop.defer_databases: its wait, its checkpoints, and a loop of clones."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, at_least, no_worse, under
from ..harness.server import PSQL, execute, size_text

SETTINGS = ["fastdrop.defer_databases = on", "synchronous_commit = on", "log_checkpoints = on"]
POOL = 1024  # megabytes: enough to keep the other table's pages dirty
DROPS = 20
CLIENTS = 4


def finish(column: Column) -> None:
    """Wait until the dropped databases are gone."""
    if column.ours:
        column.run("SELECT fastdrop.drain();")


def make_neighbour(column: Column, megabytes: int) -> None:
    """One row a page, with room for its updates."""
    column.run(f"""
        CREATE TABLE neighbour (n int, filler char(800)) WITH (fillfactor = 10);
        INSERT INTO neighbour SELECT 0, '' FROM generate_series(1, {megabytes * 128});
        CHECKPOINT;""")


def dirty_neighbour(column: Column) -> None:
    column.run("UPDATE neighbour SET n = n + 1;")


def checkpoints(column: Column) -> int:
    return column.cluster.log.read_text().count("checkpoint starting")


def beside_dirty_pages(lab: Lab) -> Iterator[Line]:
    megabytes = lab.scaled(100)

    def one_drop(column: Column) -> float:
        column.run("CREATE DATABASE d;")
        dirty_neighbour(column)
        elapsed = column.time("DROP DATABASE d;")
        finish(column)
        return elapsed

    def many_drops(column: Column) -> float:
        """The worker is left to its own pace, so this does not drain."""
        column.run(repeat("CREATE DATABASE d{i};", drops))
        before = checkpoints(column)
        with column.counting():
            for number in range(drops):
                dirty_neighbour(column)
                column.run(f"DROP DATABASE d{number};")
            while column.ours and column.run("SELECT 1 FROM fastdrop.pending;"):
                time.sleep(0.1)
        return checkpoints(column) - before

    drops = lab.scaled(DROPS, least=3)
    columns = lab.columns(pool=POOL, settings=SETTINGS, fill=False)
    for column in columns:
        make_neighbour(column, megabytes)
        one_drop(column)  # starts the worker
    beside = f"beside {size_text(megabytes)} of another database's dirty pages"
    yield Line(f"DROP DATABASE {beside}", "ms", lab.compare(columns, one_drop, 5), [at_least(20)],
               columns[-1].path_report("database"))
    yield Line(f"Checkpoints for {drops} such drops", "checkpoints",
               lab.compare(columns, many_drops, 1), [under(4)],
               columns[-1].path_report("database"))
    for column in columns:
        column.run("DROP TABLE neighbour;")


def clone_loop(lab: Lab) -> Iterator[Line]:
    """The time runs until the worker has removed the last database."""
    cycles = lab.scaled(10, least=2)

    def client(column: Column, number: int) -> None:
        execute(PSQL, column.environment, repeat(f"""
            CREATE DATABASE test{number} TEMPLATE model;
            \\connect test{number}
            INSERT INTO t1 SELECT generate_series(1, 100);
            \\connect postgres
            DROP DATABASE test{number};""", cycles))

    def sample(column: Column) -> float:
        with column.counting(), ThreadPoolExecutor(CLIENTS) as threads:
            start = time.perf_counter()
            list(threads.map(lambda number: client(column, number), range(CLIENTS)))
            finish(column)
            return (time.perf_counter() - start) * 1000 / cycles

    for fsync in ("on", "off"):
        columns = lab.columns(pool=POOL, settings=[*SETTINGS, f"fsync = {fsync}"], fill=False)
        for column in columns:
            column.run("CREATE DATABASE model;")
            column.cluster.query(repeat(f"CREATE TABLE t{{i}} {KEY_AND_TEXT};", 20), "model")
        yield Line(f"{CLIENTS} clients each clone, use and drop a database, fsync = {fsync}", "ms",
                   lab.compare(columns, sample, 3), [no_worse], columns[-1].path_report("database"))
        for column in columns:
            column.run("DROP DATABASE model;")
            finish(column)


GROUP = Group("database", "DROP DATABASE", [
    Row("database-drop", beside_dirty_pages), Row("database-clones", clone_loop)])
