"""Throwaway clusters, and psql sessions that stay open between statements.

A cluster listens only on a socket in its own directory, which only its owner
can enter.  A session's errors raise BenchError, so no failed work is timed.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterable, Sequence

# Nothing may start by itself in the middle of a sample: no checkpoint, no vacuum.
COMMON_SETTINGS = (
    "listen_addresses = ''",
    "synchronous_commit = off",
    "autovacuum = off",
    "checkpoint_timeout = 1d",
    "max_wal_size = 16GB",
    "log_line_prefix = '%n '",
)

PSQL = ("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")


class BenchError(Exception):
    """A row cannot be measured."""


def execute(command: Sequence[str | Path], env: dict[str, str] | None = None,
            stdin: str = "") -> str:
    """Run a program to its end and return its output."""
    done = subprocess.run(command, env=env, input=stdin, text=True, capture_output=True,
                          check=False)
    if done.returncode != 0:
        raise BenchError(f"{command[0]} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def size_text(megabytes: int) -> str:
    return f"{round(megabytes / 1024, 1):g}GB" if megabytes >= 1024 else f"{megabytes}MB"


def initdb(data: Path) -> None:
    """Checksums are off, as by default before 18, so that fixtures can copy pages."""
    plain = ["--no-data-checksums"] if "--no-data-checksums" in execute(["initdb", "-?"]) else []
    execute(["initdb", "--pgdata", data, "--username=postgres", "--auth=trust",
             "--encoding=UTF8", "--no-locale", "--no-sync", *plain])


class Session:
    """One connection.  Statements go one by one, as an application sends them."""

    END = "-- end of script --"

    def __init__(self, env: dict[str, str]) -> None:
        # A script goes through a file, so that neither pipe can fill and block us.
        self._script = tempfile.NamedTemporaryFile("w", suffix=".sql")
        self._errors = tempfile.TemporaryFile("w+")
        self._psql = subprocess.Popen(PSQL, env=env, text=True, stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, stderr=self._errors)
        self.pid = int(self.run("SELECT pg_backend_pid();"))

    def load(self, sql: str) -> None:
        """Make sql the script that start() runs."""
        Path(self._script.name).write_text(sql, encoding="utf-8")

    def start(self) -> None:
        assert self._psql.stdin
        self._psql.stdin.write(f"\\i '{self._script.name}'\n\\echo '{self.END}'\n")
        self._psql.stdin.flush()

    def finish(self) -> str:
        """Wait for the script and return what it printed."""
        assert self._psql.stdout
        output: list[str] = []
        for line in self._psql.stdout:
            if line.rstrip("\n") == self.END:
                return "".join(output).strip()
            output.append(line)
        self._errors.seek(0)
        raise BenchError(self._errors.read()[-2000:].strip())

    def run(self, sql: str) -> str:
        self.load(sql)
        self.start()
        return self.finish()

    def close(self) -> None:
        """Also waits for the backend, whose clean-up would disturb the next sample."""
        if self._psql.returncode is None:
            self._psql.terminate()
            self._psql.communicate()
            deadline = time.monotonic() + 30
            while Path(f"/proc/{self.pid}").exists() and time.monotonic() < deadline:
                time.sleep(0.002)
        self._script.close()
        self._errors.close()


class Cluster:
    """A copy of a data directory with settings of its own."""

    def __init__(self, parent: Path, source: Path, settings: Iterable[str]) -> None:
        self.home = Path(tempfile.mkdtemp(dir=parent, prefix="c"))
        self.data = self.home / "data"
        self.log = self.home / "server.log"
        self._settings = [*COMMON_SETTINGS, f"unix_socket_directories = '{self.home}'", *settings]
        self._sessions: list[Session] = []
        self.restore(source)

    def restore(self, source: Path) -> None:
        """Replace the stopped cluster's data with a copy of source."""
        shutil.rmtree(self.data, ignore_errors=True)
        self.log.unlink(missing_ok=True)
        execute(["cp", "-a", source, self.data])
        (self.data / "postgresql.auto.conf").write_text("\n".join(self._settings) + "\n")

    def start(self) -> None:
        try:
            execute(["pg_ctl", "start", "--timeout=3600", "-D", self.data, "--log", self.log])
        except BenchError as error:
            raise BenchError(f"the server did not start: {self.log.read_text()[-2000:]}") from error

    def stop(self, mode: str = "fast") -> None:
        for session in self._sessions:
            session.close()
        self._sessions.clear()
        if (self.data / "postmaster.pid").exists():
            execute(["pg_ctl", "stop", "--timeout=3600", "-D", self.data, "--mode", mode])

    def remove(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.home)

    def environment(self, database: str) -> dict[str, str]:
        return {**os.environ, "PGHOST": str(self.home), "PGUSER": "postgres",
                "PGDATABASE": database}

    def connect(self, database: str) -> Session:
        self._sessions.append(Session(self.environment(database)))
        return self._sessions[-1]

    def query(self, sql: str, database: str = "postgres") -> str:
        """Run sql in a connection of its own."""
        return execute(PSQL, self.environment(database), sql).strip()
