"""fastdrop.drop_tables() against the script that it replaces, at default lock settings."""

from __future__ import annotations

from typing import Iterator

from ..harness.column import Column
from ..harness.fixtures import ONE_INT, create_tables, in_batches
from ..harness.lab import Group, Lab, Row
from ..harness.results import Line, no_worse

CALL = """CALL fastdrop.drop_tables(query => $$
    SELECT oid FROM pg_class WHERE relnamespace = 'w'::regnamespace AND relkind = 'r'$$);"""


def against_script(lab: Lab) -> Iterator[Line]:
    count = lab.scaled(20_000)
    stock, ours = lab.columns()
    script = in_batches("DROP TABLE w.t{i};", range(count), 100)

    def sample(side: tuple[Column, str]) -> float:
        column, sql = side
        column.run("CREATE SCHEMA w;")
        create_tables(column, count, f"CREATE TABLE w.t{{i}} {ONE_INT};")
        elapsed = column.time(sql)
        column.run("DROP SCHEMA w;")  # fails if a table is left
        return elapsed / 1000

    on_stock, on_ours, procedure = "Script, stock", "Script, pg_fastdrop", "Procedure"
    series = lab.alternate(
        {on_stock: (stock, script), on_ours: (ours, script), procedure: (ours, CALL)}, sample, 1)
    for words, baseline in (("without", on_stock), ("with", on_ours)):
        yield Line(f"drop_tables for {count:,} tables, against a script {words} the extension", "s",
                   {"Script": series[baseline], procedure: series[procedure]}, [no_worse],
                   ours.path_report("drop"))


GROUP = Group("procedure", "The procedure fastdrop.drop_tables", [
    Row("procedure-script", against_script)])
