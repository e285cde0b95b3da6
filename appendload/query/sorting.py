"""Sorts rows that are too long for DuckDB's own sort under a low `memory_limit`.

That keeps a block of 256 kB in memory for each of 2,048 rows that it merges, if each row's text lies in another.
"""

from pathlib import Path

import duckdb

from appendload.rule import literal
from appendload.rule.engine import exact_path, parquet_file, text_list

_BYTES_AT_ONCE = 50_000_000
_PLACE = "_appendload_place"


def in_order(query: str, order: str) -> str:
    return f"from ({query}) order by {order}" if order else query


def sorted_in_parts(db: duckdb.DuckDBPyConnection, query: str, order: str, scratch: Path) -> str:
    """Gives a SELECT of what `in_order` gives. It sorts one range at a time, each into a file in `scratch`."""

    def write(rows: str, name: str) -> Path:
        db.execute(f"copy ({rows}) to {literal(str(scratch / name))} (format parquet, row_group_size 2048)")
        return scratch / name

    if not order:
        return query
    unsorted = parquet_file(write(f"select *, row_number() over () as {_PLACE} from ({query})", "unsorted"))
    db.execute(f"""
        create or replace temp table _parts as
        select {_PLACE}, sum(_appendload_bytes) over (order by {order}, {_PLACE}) // {_BYTES_AT_ONCE} as part
        from (select *, strlen(_whole_row::varchar) as _appendload_bytes from {unsorted} as _whole_row)""")
    parts = []
    for (part,) in db.execute("select distinct part from _parts order by part").fetchall() or [(0,)]:
        among = f"{_PLACE} in (select {_PLACE} from _parts where part = {part})"
        rows = f"select * exclude ({_PLACE}) from {unsorted} where {among} order by {order}"
        parts.append(exact_path(write(rows, f"part-{part}")))
    return f"from read_parquet({text_list(parts)}, hive_partitioning = false)"
