"""Writes a cache's rows as Parquet, within the memory budget."""

from pathlib import Path

import duckdb

from appendload.query.group import Group
from appendload.query.sorting import in_order, sorted_in_parts
from appendload.rule import literal, name

_GROUP_ROWS = 61_440  # A look-up on an S3 lake fetches one row group.
_GROUP_BYTES = 32 << 20  # Each thread keeps a few groups at once.
_LEAST_ROWS = 2048


def write_rows(group: Group, query: str, target: Path, order: str = "") -> None:
    db, rows = group.db, max(_LEAST_ROWS, min(_GROUP_ROWS, _GROUP_BYTES // row_bytes(group)))
    to_target = f"to {literal(str(target))} (format parquet, compression zstd, row_group_size {rows})"
    try:
        db.execute(f"copy ({in_order(query, order)}) {to_target}")
    except duckdb.OutOfMemoryException:
        [(threads,)] = db.execute("select current_setting('threads')").fetchall()
        db.execute("set threads = 1")
        try:
            db.execute(f"copy ({sorted_in_parts(db, query, order, target.parent)}) {to_target}")
        finally:
            db.execute(f"set threads = {threads}")


def row_bytes(group: Group) -> int:
    """Judged by the first rows of the largest load."""
    texts = [column for column, declared in group.feed.columns.items() if declared.kind == "string"]
    lengths = " + ".join(["0", *(f"coalesce(avg(strlen({name(column)})), 0)" for column in texts)])
    largest = group.rows_of(sorted(group.loaded, key=lambda load: load.rows or 0)[-1:])
    [(text_bytes,)] = group.db.execute(f"select {lengths} from (from ({largest}) limit 2000) group by ()").fetchall()
    return 16 * (len(group.feed.columns) + 5) + int(text_bytes)
