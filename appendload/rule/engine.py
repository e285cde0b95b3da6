"""DuckDB as appendload uses it, and quoting for its SQL."""

import re
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from appendload.memory import budget, threads_within
from appendload.scratch import process_folder
from appendload.text import printable_lines

_LONG_LIST = 16
_lock = threading.Lock()
_shared: duckdb.DuckDBPyConnection | None = None


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def names(texts: Iterable[str], table: str = "") -> str:
    return ", ".join((f"{table}." if table else "") + name(text) for text in texts)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def sql_error(error: Exception) -> str:
    """DuckDB's message without the SQL that it quotes, for SQL that the user did not write whole."""
    return printable_lines(" ".join(str(error).split("\n\nLINE")[0].split()))


def open_duckdb(
    path: Path | str = ":memory:", memory_limit: str | None = None, **settings: str | int
) -> duckdb.DuckDBPyConnection:
    """A database in UTC that downloads nothing, keeps to the memory budget, and spills to the temporary folder."""
    try:
        spill = str(process_folder() / f"spill-{uuid.uuid4().hex}")
    except OSError:  # Most queries need none.
        spill = ""
    usual: dict[str, str | int] = {
        "autoinstall_known_extensions": False,
        "temp_directory": spill,
        "memory_limit": f"{budget(memory_limit)}B",
        "threads": threads_within(memory_limit),
    }
    db = duckdb.connect(path, config={**usual, **settings})
    db.execute(
        "set global TimeZone = 'UTC'; set enable_progress_bar = false; set global python_enable_replacements = false"
    )
    return db


def scratch_cursor() -> duckdb.DuckDBPyConnection:
    """A cursor for small passing work. Opening a database each time would cost more than the work."""
    global _shared
    with _lock:
        _shared = _shared or open_duckdb()
        cursor = _shared.cursor()
    cursor.execute("set enable_progress_bar = false")
    return cursor


def column_types(db: duckdb.DuckDBPyConnection, relation: str) -> dict[str, str]:
    return {row[0]: row[1] for row in db.execute(f"describe {relation}").fetchall()}


def exact_path(path: object) -> str:
    """DuckDB takes every path for a glob: `a[1].parquet` would read `a1.parquet`."""
    return re.sub(r"[*?\[]", r"[\g<0>]", str(path))


@contextmanager
def time_limit(db: duckdb.DuckDBPyConnection, seconds: float) -> Iterator[None]:
    """A query that is still running by then raises `duckdb.InterruptException`."""
    timer = threading.Timer(seconds, db.interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def text_list(texts: list[str]) -> str:
    """A list of texts. Thousands of literals take seconds to parse and bind, and one that is split takes no time."""
    if len(texts) > _LONG_LIST and (joined := "|".join(texts)).count("|") == len(texts) - 1:
        return f"string_split({literal(joined)}, '|')"
    return f"[{', '.join(map(literal, texts))}]::varchar[]"


def parquet_file(path: object) -> str:
    """A table function over one local Parquet file."""
    return f"read_parquet({literal(exact_path(path))}, hive_partitioning = false)"


def fingerprint(db: duckdb.DuckDBPyConnection, query: str) -> tuple[int, str]:
    """The count of rows, and a hash that ignores their order. Compare hashes only within one version of DuckDB."""
    [(rows, total)] = db.execute(f"select count(*), sum(hash(*columns(*))) from ({query})").fetchall()
    return rows, f"{(total or 0) % 2**64:016x}"
