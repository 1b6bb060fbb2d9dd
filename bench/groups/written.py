"""Huge tables whose blocks have really been written, for the rows that drop them.

Holes, or blocks that are only reserved, cost next to nothing to free, and would
hide what those rows measure.  So an empty table's files are replaced with
segments that were filled with copies of a page, and flushed.

Writing them takes most of a row's time.  Where a sample is over long before our
server has freed its files, they are taken back out of pgsql_tmp for the next.
"""

from __future__ import annotations

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..harness.column import Column
from ..harness.fixtures import PAGE, PAGES_PER_MB, SEGMENT_PAGES, evict_from_os_cache, main_file
from ..harness.lab import Lab

SEGMENT_MB = SEGMENT_PAGES // PAGES_PER_MB


def threshold(lab: Lab) -> str:
    return f"fastdrop.defer_threshold = {lab.scaled(64)}MB"


def empty_table(column: Column, table: str) -> str:
    """Create a table whose file this column's session has not opened, and return its path."""
    return column.cluster.query(
        f"CREATE TABLE {table} (); SELECT pg_relation_filepath('{table}');", column.database)


def spare_folder(lab: Lab) -> Path:
    folder = lab.home / "spare-segments"
    folder.mkdir(exist_ok=True)
    return folder


def fill_segment(file: Path, megabytes: int, page: bytes) -> None:
    size = megabytes * PAGES_PER_MB * PAGE
    run = memoryview(page * PAGES_PER_MB)
    with file.open("ab") as stream:
        if stream.tell() > size:
            stream.truncate(size)
        while stream.tell() < size:
            stream.write(run[:size - stream.tell()])
    evict_from_os_cache([file])


def give_blocks(lab: Lab, column: Column, path: str, megabytes: int) -> None:
    """Make the empty table at path so large.  Nothing of it is cached anywhere."""
    main = column.cluster.data / path
    with main_file(column, "pg_proc").open("rb") as catalog:
        page = catalog.read(PAGE)
    spares = sorted(spare_folder(lab).iterdir(), key=lambda spare: spare.stat().st_size)
    sizes = {main.with_suffix(f".{segment}") if segment else main:
             min(SEGMENT_MB, megabytes - first)
             for segment, first in enumerate(range(0, megabytes, SEGMENT_MB))}
    for file, size in sizes.items():
        if spares and (size == SEGMENT_MB or spares[0].stat().st_size <= size << 20):
            spares.pop(-1 if size == SEGMENT_MB else 0).rename(file)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda file: fill_segment(file, sizes[file], page), sizes))
    os.sync()


def waiting_files(column: Column) -> list[Path]:
    return list(column.cluster.data.glob("base/pgsql_tmp/pgsql_tmp_fastdrop_*"))


def take_back(lab: Lab, column: Column) -> None:
    """Keep what the server has not freed yet."""
    for file in waiting_files(column):
        descriptor, spare = tempfile.mkstemp(dir=spare_folder(lab))
        os.close(descriptor)
        try:
            file.rename(spare)
        except FileNotFoundError:
            os.unlink(spare)
