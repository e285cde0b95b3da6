"""Writes a cache's rows as Parquet, within the memory budget."""

from pathlib import Path

import duckdb

from appendload.query.checkpoints.feed_rows import FeedRows
from appendload.rule import literal, name

_GROUP_ROWS = 61_440  # A look-up on an S3 lake fetches one row group.
_GROUP_BYTES = 32 << 20  # Each thread holds a few groups at once.
_LEAST_ROWS = 2048


def write_rows(rows: FeedRows, query: str, target: Path) -> None:
    group = max(_LEAST_ROWS, min(_GROUP_ROWS, _GROUP_BYTES // _row_bytes(rows)))
    statement = f"copy ({query}) to {literal(str(target))} (format parquet, compression zstd, row_group_size {group})"
    try:
        rows.db.execute(statement)
    except duckdb.OutOfMemoryException:
        [(threads,)] = rows.db.execute("select current_setting('threads')").fetchall()
        if threads == 1:
            raise
        try:
            rows.db.execute(f"set threads = 1; {statement}")
        finally:
            rows.db.execute(f"set threads = {threads}")


def _row_bytes(rows: FeedRows) -> int:
    """Judged by the first rows of the largest load."""
    texts = [column for column, one in rows.feed.columns.items() if one.kind == "string"]
    lengths = " + ".join(["0", *(f"coalesce(avg(strlen({name(column)})), 0)" for column in texts)])
    largest = rows.rows_of(sorted(rows.loaded, key=lambda one: one.rows or 0)[-1:])
    [(text_bytes,)] = rows.db.execute(f"select {lengths} from (from ({largest}) limit 2000) group by ()").fetchall()
    return 16 * (len(rows.feed.columns) + 5) + int(text_bytes)
