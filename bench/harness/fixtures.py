"""Makes many tables, large tables and a full pool, quickly.

Large tables are grown by copying a page that the server wrote.  That is safe
because the clusters have no checksums, and the new blocks lie past the end of
the file, where the pool holds nothing.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable

from .column import Column

PAGE = 8192
PAGE_HEADER = 24
PAGES_PER_MB = 2**20 // PAGE
SEGMENT_PAGES = 1024 * PAGES_PER_MB

KEY_AND_TEXT = "(id int PRIMARY KEY, v text)"
ONE_INT = "(id int)"

# With this fillfactor each row of char(500) takes a page.
ROW_A_PAGE = "(id int, pad char(500) DEFAULT '') WITH (fillfactor = 10)"


def repeat(statement: str, count: int) -> str:
    """A script of count copies of statement, with {i} numbered from 0."""
    return "\n".join(statement.format(i=i) for i in range(count))


def in_batches(statement: str, numbers: range, size: int) -> str:
    """A script that runs statement for each number, size of them a transaction."""
    return "\n".join(
        "\n".join(["BEGIN;", *(statement.format(i=i) for i in numbers[first:first + size]),
                   "COMMIT;"])
        for first in range(0, len(numbers), size))


def new_table(shape: str = KEY_AND_TEXT) -> str:
    """The statements that make table t{i} with one row."""
    return f"CREATE TABLE t{{i}} {shape}; INSERT INTO t{{i}} VALUES (1);"


def create_tables(column: Column, count: int, statements: str) -> None:
    """Run statements for each table, from two connections that then end."""
    # psql sends statements that end in \; together with the next.
    together = statements.replace(";", "\\;", statements.count(";") - 1)
    with column.other_session() as first, column.other_session() as second:
        for offset, session in enumerate((first, second)):
            session.load(in_batches(together, range(offset, count, 2), 20))
            session.start()
        first.finish()
        second.finish()
    # Let the measuring session digest their cache invalidations now.
    column.run("SELECT FROM pg_class LIMIT 0;")


def flush(column: Column) -> None:
    """Put everything on disk, as it is in tables that have existed for a while."""
    os.sync()
    column.cluster.query("CHECKPOINT;")
    os.sync()


def main_file(column: Column, table: str) -> Path:
    return column.cluster.data / column.run(f"SELECT pg_relation_filepath('{table}');")


def segments(main: Path) -> list[Path]:
    return [main, *main.parent.glob(f"{main.name}.*")]


def evict_from_os_cache(files: Iterable[Path]) -> None:
    for file in files:
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def grow(main: Path, pages: int, *, sparse: bool = False, cold: bool = False) -> None:
    """Extend a fork of one segment to pages, with copies of its last page or with a hole."""
    run = memoryview(main.read_bytes()[-PAGE:] * PAGES_PER_MB)
    for segment, first in enumerate(range(0, pages, SEGMENT_PAGES)):
        size = min(SEGMENT_PAGES, pages - first) * PAGE
        file = main.with_suffix(f".{segment}") if segment else main
        with file.open("ab") as stream:
            if sparse:
                stream.truncate(size)
            else:
                while stream.tell() < size:
                    stream.write(run[:size - stream.tell()])
                stream.flush()
                os.fsync(stream.fileno())
        if cold:
            evict_from_os_cache([file])


def cold_empty_tail(column: Column, table: str, live_pages: int, tail_pages: int) -> Path:
    """Make a table as a mass DELETE and VACUUM (TRUNCATE false) leave it, and cache none of it.

    Restarts the server.  The size must be a multiple of four pages, which is
    one byte of the visibility map.
    """
    column.run(f"""
        CREATE TABLE {table} {ROW_A_PAGE};
        INSERT INTO {table} SELECT generate_series(0, {live_pages});
        ALTER TABLE {table} ADD PRIMARY KEY (id);
        DELETE FROM {table} WHERE id = {live_pages};
        VACUUM (FREEZE, INDEX_CLEANUP on, TRUNCATE false) {table};""")
    main = main_file(column, table)
    column.stop()
    grow(main, live_pages + tail_pages, cold=True)

    # Every page is now all-visible and all-frozen: two set bits each.
    visibility_map = main.with_name(f"{main.name}_vm")
    header = visibility_map.read_bytes()[:PAGE_HEADER]
    bits = b"\xff" * ((live_pages + tail_pages) // 4)
    room = PAGE - PAGE_HEADER
    visibility_map.write_bytes(b"".join(header + bits[first:first + room].ljust(room, b"\0")
                                        for first in range(0, len(bits), room)))
    evict_from_os_cache([visibility_map])
    column.cluster.start()
    return main


def fill_pool(column: Column) -> None:
    """Give every buffer a clean page, of 64 sparse tables mixed in runs of 128kB."""
    tables, run, slices = 64, 16, 16
    buffers = int(column.run("SELECT setting FROM pg_settings WHERE name = 'shared_buffers';"))
    slice_pages = -(-buffers // (tables * run * slices)) * run
    column.run("CREATE EXTENSION pg_prewarm;" + repeat("CREATE TABLE filler{i} ();", tables))
    files = [main_file(column, f"filler{i}") for i in range(tables)]
    for file in files:
        grow(file, slices * slice_pages, sparse=True)
    with column.other_session() as helper:
        for first in range(0, slices * slice_pages, slice_pages):
            for half, session in enumerate((column.session, helper)):
                session.load(f"""
                    SELECT sum(pg_prewarm('filler' || n % {tables}, 'buffer', 'main',
                                          page, page + {run - 1}))
                    FROM generate_series({half}, {tables * slice_pages // run - 1}, 2) AS n,
                         LATERAL (SELECT {first} + n / {tables} * {run} AS page) AS p;""")
                session.start()
            column.session.finish()
            helper.finish()
            # Otherwise the operating system would keep a second copy of the pool.
            evict_from_os_cache(segment for file in files for segment in segments(file))
    column.disconnect()
