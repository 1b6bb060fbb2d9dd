"""Temporary tables, whose cost on the stock server follows temp_buffers."""

from __future__ import annotations

from dataclasses import replace

from ..harness.fixtures import KEY_AND_TEXT, repeat
from ..harness.lab import Group
from ..harness.results import at_least
from ..harness.workload import Workload

ON_COMMIT_DELETE = Workload(
    "on-commit-delete", "INSERT into 1 of 20 ON COMMIT DELETE ROWS tables", "temp",
    session=repeat(f"CREATE TEMP TABLE t{{i}} {KEY_AND_TEXT} ON COMMIT DELETE ROWS;", 20),
    step="INSERT INTO t0 VALUES (1);", count=15, rounds=3)

TEMP_TRUNCATE = Workload(
    "temp-truncate", "INSERT, TRUNCATE of a temporary table", "temp",
    session=f"CREATE TEMP TABLE t {KEY_AND_TEXT};",
    step="INSERT INTO t VALUES (1); TRUNCATE t;", count=40, rounds=3)


def with_temp_buffers(workload: Workload, size: str) -> Workload:
    return replace(workload, label=f"{workload.label}, temp_buffers = {size}",
                   session=f"SET temp_buffers = '{size}'; {workload.session}")


GROUP = Group("temp", "Temporary tables", [
    with_temp_buffers(ON_COMMIT_DELETE, "1GB").row(at_least(10)),
    with_temp_buffers(TEMP_TRUNCATE, "8GB").row(at_least(8))])
