"""The command line: choose rows, run them and print their tables.

bench/run starts this in an empty scratch directory, with the staged server's
programs first on PATH.  A missed target is reported but is no error.  A row
that fails, or whose fast path did not run, makes the exit status 1.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
import time
from pathlib import Path

from .groups import GROUPS
from .harness import report
from .harness.lab import Group, Lab, Options, Row
from .harness.results import Line
from .harness.server import BenchError


def pool_size(text: str) -> int:
    """Parse a size such as 16GB into megabytes."""
    match = re.fullmatch(r"(\d+) ?(MB|GB)", text, re.IGNORECASE)
    size = int(match[1]) * (1024 if match[2].upper() == "GB" else 1) if match else 0
    if size <= 128:
        raise argparse.ArgumentTypeError(f'"{text}" is not a size above 128MB, such as 16GB')
    return size


def positive(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a positive number')
    return value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", allow_abbrev=False,
        description="Measure pg_fastdrop beside the stock server and print Markdown tables.",
        epilog="PG_CONFIG picks the server, and TMPDIR the disk that holds the clusters.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="rows or groups to run (default: all)")
    add("--list", action="store_true", help="list the groups and their rows")
    add("--skip", action="append", default=[], metavar="NAME", help="leave out a row or group")
    add("--pool", type=pool_size, default="16GB", metavar="SIZE",
        help="the large shared_buffers (default: 16GB)")
    add("--fill", action="store_true", help="fill the pool first; needs that much free memory")
    add("--scale", type=positive, default=1.0, metavar="FACTOR",
        help="multiply the counts and table sizes; 0.02 makes a smoke run")
    add("--rounds", type=positive, metavar="N", help="samples a column (default: each row's own)")
    add("--summary", action="store_true", help="print one short table, without targets")
    add("--print-needs", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()

    known = {name for group in GROUPS for name in (group.name, *(row.name for row in group.rows))}
    for name in arguments.names + arguments.skip:
        if name not in known:
            parser.error(f'there is no row or group "{name}"; --list shows them')
    return arguments


def chosen_rows(group: Group, arguments: argparse.Namespace) -> list[Row]:
    def named(row: Row, names: list[str]) -> bool:
        return row.name in names or group.name in names

    return [row for row in group.rows
            if (not arguments.names or named(row, arguments.names))
            and not named(row, arguments.skip)]


def run_row(lab: Lab, row: Row) -> list[Line] | None:
    """Return None if the row fails, so that the others can still run."""
    print(f"{row.name} ", end="", file=sys.stderr, flush=True)
    start = time.monotonic()
    try:
        lines = list(row.run(lab))
    except (BenchError, OSError) as error:
        print(f" failed: {error}", file=sys.stderr)
        lab.release()
        return None
    print(f" {time.monotonic() - start:.0f} s", file=sys.stderr)
    return lines


def run(plan: list[tuple[Group, list[Row]]], lab: Lab, summary: bool) -> int:
    everything: list[Line] = []
    failed: list[str] = []
    print(report.conditions(lab.options, with_targets=not summary), flush=True)
    for group, rows in plan:
        lines: list[Line] = []
        for row in rows:
            result = run_row(lab, row)
            if result is None or not all(line.path.as_expected for line in result):
                failed.append(row.name)
            lines += result or []
        if not summary:
            print(f"\n### {group.title}\n\n{report.tables(lines)}", flush=True)
        everything += lines
    print("\n" + (report.summary(everything) if summary else report.tally(everything)))
    if failed:
        print(f"failed, or did not take the fast path: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def main() -> int:
    arguments = parse_arguments()
    plan = [(group, rows) for group in GROUPS if (rows := chosen_rows(group, arguments))]
    if arguments.list:
        for group, rows in plan:
            print(f"{group.name}: {group.title}", *(row.name for row in rows), sep="\n    ")
        return 0
    if arguments.print_needs:
        print(*{row.needs for _, rows in plan for row in rows})
        return 0

    rounds = math.ceil(arguments.rounds) if arguments.rounds else None
    lab = Lab(Path.cwd(), Options(arguments.pool, arguments.fill, arguments.scale, rounds))
    try:
        return run(plan, lab, arguments.summary)
    except KeyboardInterrupt:
        return 130  # bench/run stops the servers and removes their files


if __name__ == "__main__":
    sys.exit(main())
