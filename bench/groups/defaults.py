"""The same work at the default shared_buffers: nothing may be slower."""

from __future__ import annotations

from dataclasses import replace

from ..harness.lab import DEFAULT_POOL, Group, Row
from ..harness.results import no_worse
from ..harness.workload import Workload
from .drop import DROP_TABLE, INSERT_TRUNCATE


def at_defaults(workload: Workload) -> Row:
    return Row(f"default-{workload.name}", lambda lab: [
        replace(workload, rounds=8).measure(lab, lab.columns(pool=DEFAULT_POOL), [no_worse])])


GROUP = Group("defaults", "At the default settings",
              [at_defaults(DROP_TABLE), at_defaults(INSERT_TRUNCATE)])
