"""Watches a running statement from outside, in the same way on either server."""

from __future__ import annotations

import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Iterator

from .column import Column
from .server import BenchError

# Long enough for an observer to connect and get going.
LEAD_IN = 0.2

POLL_LOCKS = """
CREATE FUNCTION pg_temp.poll(rel oid, OUT at float8, OUT holder text) RETURNS SETOF record
LANGUAGE plpgsql AS $$
BEGIN
    WHILE NOT pg_try_advisory_xact_lock(1) LOOP
        SELECT min(virtualtransaction) INTO holder FROM pg_locks
        WHERE relation = rel AND mode = 'AccessExclusiveLock' AND granted;
        at := extract(epoch FROM clock_timestamp()) * 1000;
        RETURN NEXT;
        PERFORM pg_sleep(0.001);
    END LOOP;
END $$;"""


@dataclass
class Peak:
    """The greatest value seen, valid once its observer has ended."""

    value: float = 0.0


@contextmanager
def exclusive_holds(column: Column, table: str) -> Iterator[list[float]]:
    """Collect the milliseconds of each hold of the table's ACCESS EXCLUSIVE lock.

    pg_locks is read about once a millisecond.  A hold is a run of readings that
    show the same transaction, and lasts until the first reading that does not.
    """
    holds: list[float] = []
    with column.other_session() as gate, column.other_session() as poller:
        gate.run("SELECT pg_advisory_lock(1);")
        poller.run(POLL_LOCKS)
        poller.load(f"SELECT * FROM pg_temp.poll('{table}'::regclass);")
        poller.start()
        time.sleep(LEAD_IN)
        yield holds
        time.sleep(LEAD_IN)
        gate.run("SELECT pg_advisory_unlock(1);")
        readings = [line.split("|") for line in poller.finish().splitlines()]
    changes = [(float(next(run)[0]), holder)
               for holder, run in groupby(readings, lambda reading: reading[1])]
    holds += [end - start for (start, holder), (end, _) in zip(changes, changes[1:]) if holder]


@contextmanager
def worst_latency(column: Column, script: str | None = None) -> Iterator[Peak]:
    """Run pgbench at 500 transactions a second, and find the slowest meanwhile, in ms.

    Without a script it runs its TPC-B transaction.
    """
    worst = Peak()
    with tempfile.TemporaryDirectory() as folder:
        command = ["pgbench", "--no-vacuum", "--protocol=prepared", "--rate=500", "--time=86400",
                   "--log"]
        if script:
            Path(folder, "script").write_text(script)
            command.append("--file=script")
        with subprocess.Popen(command, env=column.environment, cwd=folder, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as pgbench:
            try:
                time.sleep(LEAD_IN)
                start = time.time()
                yield worst
                time.sleep(LEAD_IN)
            finally:
                # This is how pgbench learns that its time is up, so it completes its log.
                pgbench.send_signal(signal.SIGALRM)
            errors = pgbench.communicate()[1]
        if pgbench.returncode != 0:
            raise BenchError(f"pgbench exited with {pgbench.returncode}: {errors}")
        entries = [line.split() for log in Path(folder).glob("pgbench_log.*")
                   for line in log.read_text().splitlines()]
    worst.value = max(int(entry[2]) / 1000 for entry in entries
                      if int(entry[4]) + int(entry[5]) / 1e6 >= start)
