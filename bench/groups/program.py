"""The pg_fastdrop program against the script that it replaces, at default lock settings."""

from __future__ import annotations

import os
import subprocess
import time
from typing import Iterator

from ..harness import observers
from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, create_tables, in_batches
from ..harness.lab import Group, Lab, Row, pick
from ..harness.results import Line, at_least, ratio, under, within
from ..harness.server import BenchError

COMMAND = ("pg_fastdrop", "drop", "--schema", "w", "--jobs", "2", "--yes")


def make_schema(column: Column, count: int) -> None:
    column.run("CREATE SCHEMA w;")
    create_tables(column, count, f"CREATE TABLE w.t{{i}} {KEY_AND_TEXT};")


def run_program(column: Column) -> tuple[float, float]:
    """Return its milliseconds and its peak resident megabytes."""
    column.disconnect()
    with column.counting():
        start = time.perf_counter()
        with subprocess.Popen(COMMAND, env=column.environment, text=True, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as program:
            with observers.peak_memory(program.pid, "VmHWM") as peak:
                output = program.communicate()[0]
        elapsed = (time.perf_counter() - start) * 1000
    if program.returncode != 0:
        raise BenchError(f"pg_fastdrop exited with {program.returncode}: {output[-2000:]}")
    return elapsed, peak.value


def remove_schema(column: Column) -> None:
    column.run("DROP SCHEMA w;")  # fails if a table is left


def against_script(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(10_000)
    stock, ours = lab.columns()

    def sample(side: tuple[Column, bool]) -> float:
        column, by_script = side
        make_schema(column, count)
        elapsed = (column.time(in_batches("DROP TABLE w.t{i};", range(count), 100)) if by_script
                   else run_program(column)[0])
        remove_schema(column)
        return elapsed / 1000

    without, script, program = "Program, stock", "Script, stock", "Program, pg_fastdrop"
    series = lab.alternate(
        {without: (stock, False), script: (stock, True), program: (ours, False)}, sample, 2)
    yield Line(f"{count:,} tables, with the extension", "s",
               {"Script": series[script], "Program": series[program]}, [at_least(3)],
               ours.path_report("drop"))
    yield Line(f"{count:,} tables, without it", "s",
               {"Script": series[script], "Program": series[without]}, [ratio])


def at_scale(lab: Lab) -> Iterator[Line]:
    """The kernel writes out the larger set while it is being made, so both are flushed."""
    ours = lab.columns()[-1]

    def sample(count: int) -> tuple[float, float]:
        make_schema(ours, count)
        os.sync()
        elapsed, megabytes = run_program(ours)
        remove_schema(ours)
        return elapsed / count, megabytes

    few = lab.scaled(10_000)
    samples = lab.alternate({f"{count:,} tables": count for count in (few, 10 * few)}, sample, 1)
    yield Line("One command, files already on disk", "ms a table",
               pick(samples, lambda sample: sample[0]), [within(1.5, f"{few:,}")],
               ours.path_report("drop"))
    yield Line("The program's peak memory", "MB", pick(samples, lambda sample: sample[1]),
               [under(100)])


GROUP = Group("program", "The program", [
    Row("program-script", against_script), Row("program-scale", at_scale)])
