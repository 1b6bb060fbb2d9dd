"""The space command: its time must follow the number of tables, and not their size."""

from __future__ import annotations

import json
import os
import time
from typing import Any, Iterator

from ..harness.column import Column
from ..harness.fixtures import (KEY_AND_TEXT, PAGES_PER_MB, create_tables, evict_from_os_cache,
                                grow, main_file, segments)
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row
from ..harness.results import Line, Verdict, under, within
from ..harness.server import BenchError, execute, size_text

LARGE_MB = 10 * 1024


def run_space(column: Column) -> tuple[float, Any]:
    """Return its seconds and its report."""
    start = time.perf_counter()
    output = execute(("pg_fastdrop", "space", "--json"), column.environment)
    return time.perf_counter() - start, json.loads(output)


def own_database(column: Column, name: str) -> Column:
    column.cluster.query(f"CREATE DATABASE {name};")
    column.cluster.query("CREATE EXTENSION pg_fastdrop;", name)
    return Column(name, column.cluster, True, name)


def many_tables(lab: Lab) -> Iterator[Line]:
    """Each table has a key, a text column and a row, so four relations."""
    ours = lab.columns(pool=DEFAULT_POOL, fill=False)[-1]
    few = lab.scaled(10_000)
    sides = {}
    for count in (few, 10 * few):
        column = sides[f"{count:,} tables"] = own_database(ours, f"tables{count}")
        create_tables(column, count, f"CREATE TABLE t{{i}} {KEY_AND_TEXT};"
                                     "INSERT INTO t{i} VALUES (1);")
        column.disconnect()
    os.sync()

    samples = lab.alternate(sides, lambda column: run_space(column)[0], 3)
    first = next(iter(samples))
    yield Line(f"space: {first}", "s", {first: samples[first]}, [under(5)], published=False)
    yield Line("space, by number of tables", "s", samples, [within(12, f"{few:,}")])
    lab.release()


def adds_under_a_second(columns: list[list[float]]) -> Verdict:
    extra = max(columns[-1]) - min(columns[0])
    return Verdict(f"{extra:+.2f} at worst", "adds under 1", extra < 1, less_is_better=True)


def large_table(lab: Lab) -> Iterator[Line]:
    """Half of the table is free space, so it gets the close look.  None of it is cached."""
    ours = lab.columns(pool=DEFAULT_POOL, fill=False)[-1]
    megabytes = lab.scaled(LARGE_MB, least=16)
    without, large = own_database(ours, "without"), own_database(ours, "large")
    large.run("""
        CREATE TABLE t AS SELECT i AS id, repeat('x', 90) AS v FROM generate_series(1, 60) AS i;
        DELETE FROM t WHERE id % 2 = 1;
        VACUUM FREEZE t;""")
    main = main_file(large, "t")
    large.stop()
    grow(main, megabytes * PAGES_PER_MB, cold=True)

    def sample(column: Column) -> float:
        column.stop()
        evict_from_os_cache(segments(main))
        column.cluster.start()
        seconds, report = run_space(column)
        share = report["total_bytes"] / 2**20 / megabytes
        if column is large and not 0.45 < share < 0.6:
            raise BenchError(f"space took {share:.0%} of the table for free space")
        return seconds

    label = f"a cold table of {size_text(megabytes)}"
    yield Line(f"space: {label}", "s",
               lab.alternate({"Without it": without, "With it": large}, sample, 3),
               [adds_under_a_second])
    lab.release()


GROUP = Group("space", "Where the space is", [
    Row("space-tables", many_tables, once=True), Row("space-large", large_table, once=True)])
