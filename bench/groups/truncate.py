"""TRUNCATE in place, of a table made in the same transaction."""

from __future__ import annotations

from ..harness.fixtures import KEY_AND_TEXT
from ..harness.lab import Group
from ..harness.results import at_least
from ..harness.workload import Workload

IN_PLACE = Workload(
    "truncate-in-place", "INSERT, TRUNCATE in the creating transaction", "truncate",
    before=f"BEGIN; CREATE TABLE t {KEY_AND_TEXT};", after="DROP TABLE t; COMMIT;",
    step="INSERT INTO t VALUES (1); TRUNCATE t;", count=20, rounds=3)

GROUP = Group("truncate", "TRUNCATE in place", [IN_PLACE.row(at_least(10))])
