"""What the extension costs a transaction that drops nothing."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterator

from ..harness.column import Column
from ..harness.lab import DEFAULT_POOL, Group, Lab, Row, pick
from ..harness.results import Line, PathReport, added, no_worse
from ..harness.server import BenchError, execute

LIBRARY = "pg_fastdrop.so"

COUNTED = (
    "SELECT 1",
    "BEGIN\nUPDATE counted SET v = v + 1\nCOMMIT",
)


def prepare_pgbench(lab: Lab, columns: list[Column]) -> None:
    for column in columns:
        execute(["pgbench", "--initialize", "--init-steps=dtGvp", f"--scale={lab.scaled(5)}"],
                column.environment)


def idle_report(column: Column) -> PathReport:
    """Here the proof is the reverse: the library is loaded and no path had work."""
    busy = [path for path, counts in column.counters.items() if counts["relations"]]
    return PathReport(f"used: {', '.join(busy)}" if busy else "loaded, idle", not busy)


def pgbench(lab: Lab) -> Iterator[Line]:
    columns = lab.columns()
    prepare_pgbench(lab, columns)
    for label, script, count in (("select-only", "select-only", 6000),
                                 ("TPC-B", "tpcb-like", 1000)):
        def sample(column: Column) -> float:
            with column.counting():
                output = execute(["pgbench", "--no-vacuum", "--protocol=prepared", "--client=2",
                                  "--jobs=2", f"--builtin={script}",
                                  f"--transactions={lab.scaled(count)}"], column.environment)
            return 2e6 / float(re.findall(r"tps = ([\d.]+)", output)[0])

        yield Line(f"pgbench {label}, 2 clients", "µs a transaction",
                   lab.compare(columns, sample, 8), [no_worse], idle_report(columns[-1]))


def count_instructions(column: Column, statements: str) -> Counter[str]:
    """Count by object file in a single-user server, which takes one statement a line."""
    profile = column.cluster.home / "callgrind.out"
    execute(["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}",
             "--compress-strings=no", "--compress-pos=no",
             "postgres", "--single", "-D", column.cluster.data, "-c", "exit_on_error=on",
             "postgres"], stdin=statements)
    counts: Counter[str] = Counter()
    lines = profile.read_text().splitlines()
    owner = ""
    for previous, line in zip(lines, lines[1:]):
        if line.startswith("ob="):
            owner = line.rpartition("/")[2]
        # The cost that follows a call is the callee's, and is listed there too.
        elif line[:1].isdigit() and not previous.startswith("calls="):
            counts[owner] += int(line.split()[1])
    if (LIBRARY in counts) != column.ours:
        raise BenchError("the profile does not show the libraries that this column should have")
    return counts


def instructions(lab: Lab) -> Iterator[Line]:
    """Subtracting a short run from a long one cancels start-up and shutdown."""
    count = lab.scaled(500, least=100)
    # Statistics are flushed by the clock, which would blur the count.
    columns = lab.columns(pool=DEFAULT_POOL, fill=False, settings=["track_counts = off"])
    for column in columns:
        column.run("CREATE TABLE counted AS SELECT 0 AS v;")
        column.stop()
        # The first start rebuilds cache files, which the later ones only read.
        execute(["postgres", "--single", "-D", column.cluster.data, "postgres"],
                stdin="\n".join(COUNTED))
    for transaction in COUNTED:
        def sample(column: Column) -> Counter[str]:
            short, long = (count_instructions(column, f"{transaction}\n" * repetitions)
                           for repetitions in (10, 10 + count))
            long.subtract(short)
            return long

        samples = lab.compare(columns, sample, 1)
        inside = samples[columns[-1].heading][0][LIBRARY] / count
        yield Line("; ".join(transaction.splitlines()), "instructions",
                   pick(samples, lambda counts: sum(counts.values()) / count), [added],
                   PathReport(f"{inside:.0f} inside {LIBRARY}"))


GROUP = Group("overhead", "Transactions that drop nothing", [
    Row("pgbench", pgbench), Row("instructions", instructions, "valgrind", once=True)])
