"""drop --trash and restore against a plain drop by the same program, on the same server."""

from __future__ import annotations

import time
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import ROW_A_PAGE, PAGES_PER_MB, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, no_worse, within
from ..harness.server import BenchError, execute
from .program import (REPORT_SECONDS, make_partitions, make_schema, overlapping_reports,
                      remove_parent, remove_schema, run_program)

SCHEMA = ("--schema", "w")
DROP, TRASH, RESTORE = "Drop", "Trash", "Restore"


def restore(column: Column) -> float:
    """Return the milliseconds that it takes to undo the last run."""
    start = time.perf_counter()
    execute(("pg_fastdrop", "restore", "--yes", "--last"), column.environment)
    return (time.perf_counter() - start) * 1000


def expect_tables(column: Column, count: int) -> None:
    if column.run("SELECT count(*) FROM pg_tables WHERE schemaname = 'w';") != str(count):
        raise BenchError(f"schema w does not hold {count} tables")


def there_and_back(column: Column, count: int) -> dict[str, float]:
    """Trash, restore and drop schema w, and return the seconds of each."""
    times = {TRASH: run_program(column, "--trash", *SCHEMA)}
    expect_tables(column, 0)
    times[RESTORE] = restore(column)
    expect_tables(column, count)
    times[DROP] = run_program(column, *SCHEMA)
    remove_schema(column)
    return {step: elapsed / 1000 for step, elapsed in times.items()}


def steps(samples: list[dict[str, float]], *names: str) -> dict[str, list[float]]:
    return {name: [sample[name] for sample in samples] for name in names}


def many_tables(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(10_000)
    stock, ours = lab.columns()

    def sample(column: Column) -> dict[str, float]:
        make_schema(column, count)
        return there_and_back(column, count)

    sides = {"without the extension": stock, "with the extension": ours}
    for side, samples in lab.alternate(sides, sample, 1).items():
        yield Line(f"{count:,} tables to the trash, {side}", "s", steps(samples, DROP, TRASH),
                   [no_worse])
        yield Line(f"{count:,} tables back from it, {side}", "s", steps(samples, DROP, RESTORE),
                   [within(2, "a drop")])


def any_size(lab: Lab) -> Iterator[Line]:
    count = 20
    megabytes = lab.scaled(50)
    ours = lab.columns()[-1]

    def sample(pages: int) -> dict[str, float]:
        ours.run("CREATE SCHEMA w;" + repeat(
            f"CREATE TABLE w.t{{i}} {ROW_A_PAGE};"
            f"INSERT INTO w.t{{i}} SELECT generate_series(1, {pages});", count) + "CHECKPOINT;")
        return there_and_back(ours, count)

    samples = lab.alternate({"Empty": 0, f"{megabytes} MB each": megabytes * PAGES_PER_MB},
                            sample, 3)
    for step in (TRASH, RESTORE):
        yield Line(f"{step} {count} tables, by their size", "ms",
                   {side: [times[step] * 1000 for times in values]
                    for side, values in samples.items()}, [within(1.5, "empty")])


def busy_parent(lab: Lab) -> Iterator[Line]:
    count = 5
    seconds = max(REPORT_SECONDS * lab.options.scale / 2, 0.3)
    old = ("--partitions-of", "w.events", "--before", str(count))
    ours = lab.columns()[-1]

    def sample(column: Column) -> dict[str, float]:
        waits = {}
        make_partitions(column, count)
        with overlapping_reports(column, seconds):
            for step in (TRASH, RESTORE, DROP):
                with observers.worst_latency(
                        column, f"INSERT INTO w.events VALUES ({count});") as wait:
                    if step == RESTORE:
                        restore(column)
                    else:
                        run_program(column, *old, *(("--trash",) if step == TRASH else ()))
                waits[step] = wait.value
        remove_parent(column)
        return waits

    samples = lab.alternate({"": ours}, sample, 1)[""]
    for step in (TRASH, RESTORE):
        yield Line(f"{step} {count} partitions of a busy parent: the writer's longest wait", "ms",
                   steps(samples, DROP, step), [no_worse])


GROUP = Group("trash", "The trash", [
    Row("trash-many", many_tables), Row("trash-size", any_size),
    Row("trash-busy-parent", busy_parent)])
