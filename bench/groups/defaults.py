"""The same work at the default shared_buffers and temp_buffers: nothing may be slower."""

from __future__ import annotations

from dataclasses import replace

from ..harness.lab import DEFAULT_POOL, Group, Row
from ..harness.results import no_worse
from ..harness.workload import Workload
from . import batch, drop, temp, truncate


def at_defaults(workload: Workload) -> Row:
    """With so few local buffers, leaving temporary tables to the server is a fair choice."""
    return Row(f"default-{workload.name}", lambda lab: [replace(workload, rounds=8).measure(
        lab, lab.columns(pool=DEFAULT_POOL), [no_worse], path_required=workload.path != "temp")])


GROUP = Group("defaults", "At the default settings", [
    *(at_defaults(workload) for workload, _ in drop.ONE_TABLE),
    *map(at_defaults, (truncate.IN_PLACE, temp.ON_COMMIT_DELETE, temp.TEMP_TRUNCATE,
                       temp.ON_COMMIT_DROP)),
    Row("default-batch", lambda lab: [
        batch.drop_in_hundreds(lab, lab.columns(pool=DEFAULT_POOL), 1, no_worse, 200, 5)])])
