"""Eight clients at once, each with a table of its own, and every commit durable."""

from __future__ import annotations

import re
from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import KEY_AND_TEXT, repeat
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, ratio
from ..harness.server import execute

CLIENTS = 8

SCRIPTS = {
    "CREATE, INSERT, DROP": (f"CREATE TABLE own:client_id {KEY_AND_TEXT};\n"
                             "INSERT INTO own:client_id VALUES (1);\nDROP TABLE own:client_id;\n"),
    "INSERT, TRUNCATE": "INSERT INTO kept:client_id VALUES (1);\nTRUNCATE kept:client_id;\n",
}


def cycle_time(column: Column, script: str, cycles: int) -> float:
    """Return the milliseconds that a client waits for one pass through script."""
    with column.counting():
        output = execute(["pgbench", "--no-vacuum", f"--client={CLIENTS}", "--jobs=2", "--file=-",
                          f"--transactions={cycles}"],
                         {**column.environment, "PGOPTIONS": "-c synchronous_commit=on"}, script)
    return float(re.findall(r"latency average = ([\d.]+) ms", output)[0])


def eight_clients(lab: Lab) -> Iterator[Line]:
    cycles = lab.scaled(10, least=2)
    columns = lab.columns()
    for column in columns:
        column.run(repeat(f"CREATE TABLE kept{{i}} {KEY_AND_TEXT};", CLIENTS))
    for work, script in SCRIPTS.items():
        columns[-1].counters.clear()
        series = lab.compare(columns, lambda column: cycle_time(column, script, cycles), 3)
        yield Line(f"{work} from {CLIENTS} clients, synchronous_commit = on", "ms", series,
                   [ratio], columns[-1].path_report("drop"))
    for column in columns:
        column.run(repeat("DROP TABLE kept{i};", CLIENTS))


GROUP = Group("clients", "Several clients at once", [Row("eight-clients", eight_clients)])
