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
from statistics import median

from .groups import GROUPS, sweep, table_of
from .harness import publish, report
from .harness.lab import Group, Lab, Options, Row
from .harness.runs import Figure, Measured, Record, Records
from .harness.server import BenchError

Plan = list[tuple[Group, list[Row]]]

# bench/run opens the file of --save for us, as our user may be unable to.
SAVED_FILE = 3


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
    add("--runs", type=positive, default=1, metavar="N",
        help="go through the rows N times, and report the medians of the runs")
    add("--save", metavar="FILE",
        help="add each row's samples to FILE, and skip the runs that it already has")
    add("--redo", action="store_true", help="with --save, measure those runs again")
    add("--report", metavar="FILE", help="measure nothing, and print the tables of a saved FILE")
    add("--publish", action="store_true", help="print the tables of docs/benchmarks.md")
    add("--summary", action="store_true", help="print one short table, without targets")
    add("--chart", type=Path, help=argparse.SUPPRESS)
    add("--print-needs", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()

    if arguments.redo and not arguments.save:
        parser.error("--redo needs --save")
    if arguments.report and arguments.save:
        parser.error("--report measures nothing for --save to keep")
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


def run_row(lab: Lab, row: Row, run: int, records: Records) -> bool:
    """Return False if the row fails, so that the others can still run."""
    print(f"run {run}: {row.name} ", end="", file=sys.stderr, flush=True)
    start = time.monotonic()
    try:
        lines = [Measured.of(line) for line in row.run(lab)]
    except (BenchError, OSError) as error:
        print(f" failed: {error}", file=sys.stderr)
        lab.release()
        return False
    seconds = time.monotonic() - start
    records.add(Record(row.name, run, records.conditions, seconds, lines))
    ratios = report.joined(verdict.measured for line in lines for verdict in line.verdicts[:1])
    print(f" {seconds:.0f} s  {ratios}", file=sys.stderr)
    return True


def measure(plan: Plan, arguments: argparse.Namespace, records: Records) -> set[str]:
    """Return the rows that failed.

    Each run goes through all rows, so a slow spell of the machine touches only
    one of a row's runs.
    """
    rounds = math.ceil(arguments.rounds) if arguments.rounds else None
    lab = Lab(Path.cwd(), Options(arguments.pool, arguments.fill, arguments.scale, rounds))
    records.require(report.conditions(lab.options))
    failed = set()
    for run in range(1, math.ceil(arguments.runs) + 1):
        for row in (row for _, rows in plan for row in rows if run == 1 or not row.once):
            if arguments.redo or not records.has(row.name, run):
                if not run_row(lab, row, run, records):
                    failed.add(row.name)
        # A run inherits neither the catalogs nor the WAL of the one before.
        lab.release()
    return failed


def show(plan: Plan, arguments: argparse.Namespace, records: Records) -> None:
    groups = [(group, figures) for group, rows in plan
              if (figures := records.figures(row.name for row in rows))]
    everything = [figure for _, figures in groups for figure in figures]
    if not everything:
        raise BenchError("no row has been measured")
    runs = max(len(figure.runs) for figure in everything)
    medians = f" Each figure is the median of {runs} runs." if runs > 1 else ""
    print(f"{records.conditions}{medians}\n")
    if arguments.summary:
        print(report.summary(everything))
    elif arguments.publish:
        sections: dict[str, list[Figure]] = {}
        for group, figures in groups:
            sections.setdefault(table_of(group), []).extend(figures)
        print(publish.tables(sections))
    else:
        for group, figures in groups:
            print(f"### {group.title}\n\n{report.tables(figures)}\n")
        print(report.tally(everything))
        print(report.durations({row.name: median(record.seconds for record in saved)
                                for _, rows in plan for row in rows
                                if (saved := records.of(row.name))}))
    for group, figures in groups:
        if group is sweep.GROUP:
            arguments.chart.parent.mkdir(exist_ok=True)
            arguments.chart.write_text(sweep.draw(figures))


def carry_out(plan: Plan, arguments: argparse.Namespace) -> int:
    failed: set[str] = set()
    if arguments.report:
        with open(arguments.report, encoding="utf-8") as file:
            records = Records(file)
    else:
        records = Records(open(SAVED_FILE, "r+", encoding="utf-8") if arguments.save else None)
        failed = measure(plan, arguments, records)
    show(plan, arguments, records)

    names = [row.name for _, rows in plan for row in rows]
    failed |= {name for name in names
               if not all(figure.path.as_expected for figure in records.figures([name]))}
    if missing := [name for name in names if name not in failed and not records.of(name)]:
        print(f"not measured: {' '.join(missing)}", file=sys.stderr)
    if failed:
        print(f"failed, or did not take the fast path: {' '.join(sorted(failed))}", file=sys.stderr)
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
        print(arguments.save or "")
        return 0

    try:
        return carry_out(plan, arguments)
    except (BenchError, OSError) as error:
        print(f"bench/run: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130  # bench/run stops the servers and removes their files


if __name__ == "__main__":
    sys.exit(main())
