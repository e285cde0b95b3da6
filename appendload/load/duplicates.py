"""Finds a key that occurs twice in one file, in bounded memory."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import as_array
from appendload.formats.faults import BadFile, Fault
from appendload.load.rejects import Rejects
from appendload.refusal import Fix
from appendload.rule import literal, names, open_duckdb
from appendload.rule.engine import exact_path
from appendload.text import shown

_IN_MEMORY_BYTES = 64 << 20
DUPLICATE_KEY_FIXES = (Fix("key", when="with the column that it lacks"), Fix("duplicate_keys", "last"))


class DuplicateKeyCheck:
    """Holds a small file's keys in memory. A large file's are read back from its Parquet, spilling to disk."""

    def __init__(self, key: list[str]) -> None:
        self._key, self._size = key, 0
        self._kept: list[pa.Table] | None = []

    def add(self, table: pa.Table) -> None:
        if self._kept is not None:
            self._kept.append(table.select(self._key))
            self._size += self._kept[-1].get_total_buffer_size() + 32 * len(table)
            if self._size > _IN_MEMORY_BYTES:
                self._kept = None

    def check(self, parquet: Path, rejects: Rejects) -> None:
        """If a key occurs twice, records the repeats as rejects and raises `BadFile`."""
        if self._kept is not None and (not self._kept or _all_distinct(pa.concat_tables(self._kept))):
            return
        repeats = self._repeated(parquet)
        if repeats is None:
            return
        column = ", ".join(self._key)
        first_lines, values = repeats.column(2).to_pylist(), repeats.column(3).to_pylist()
        reasons = [f"is also the key of line {line}" for line in first_lines]
        rejects.remove(
            repeats.select(["_row", "_line"]),
            [Fault(at, column, values[at], reason) for at, reason in enumerate(reasons)],
        )
        raise BadFile(
            f"{column} {shown(values[0])} {reasons[0]}, so the key does not identify a row.",
            repeats["_line"][0].as_py(),
            "duplicate_key",
            DUPLICATE_KEY_FIXES,
        )

    def _repeated(self, parquet: Path) -> pa.Table | None:
        """Up to 100 repeated keys, each with its last row, last line, first line and text. None if there are none.

        This sorts the keys' hashes, since DuckDB can spill a sort of any size to disk, but not a grouping. Only the
        rows with equal hashes are then grouped.
        """
        key, rows = names(self._key), f"read_parquet({literal(exact_path(parquet))}, hive_partitioning = false)"
        with open_duckdb(memory_limit="300MB", threads=1) as db, db.cursor() as second:
            last = pa.array([], pa.uint64())
            for batch in db.sql(f"select hash({key}) from {rows} order by 1").to_arrow_reader(1 << 18):
                hashed = pa.concat_arrays([last, batch.column(0)])
                last, suspects = hashed[-1:], pc.unique(hashed[1:].filter(pc.equal(hashed[1:], hashed[:-1])))
                if not len(suspects):
                    continue
                second.register("_suspects", pa.table({"_hash": suspects}))
                repeats: pa.Table = second.sql(
                    f"select max(_row) as _row, max(_line) as _line, min(_line), concat_ws(', ', {self._as_text()}) "
                    f"from {rows} where hash({key}) in (from _suspects) "
                    f"group by {key} having count(*) > 1 order by 1 limit 100"
                ).to_arrow_table()
                if len(repeats):
                    return repeats
        return None

    def _as_text(self) -> str:
        return ", ".join(f"coalesce({names([name])}::varchar, 'null')" for name in self._key)


def _all_distinct(keys: pa.Table) -> bool:
    """A quick check in memory. False means that DuckDB has to decide."""
    # Arrow tells 0.0 from -0.0, and the views do not.
    if any(pa.types.is_floating(kind) for kind in keys.schema.types):
        return False
    numbers, combinations = pa.scalar(0), 1
    for column in keys.columns:
        encoded = as_array(column).dictionary_encode()
        size = len(encoded.dictionary) + bool(encoded.null_count)
        numbers = pc.add(pc.multiply(numbers, size), encoded.indices.fill_null(size - 1).cast(pa.int64()))
        combinations *= size
    # Each key is now one number below `room`. If there are few, an array is faster than a hash table.
    if combinations <= 16 * len(keys):
        return bool(combinations - pc.inverse_permutation(numbers, max_index=combinations - 1).null_count == len(keys))
    if combinations < 2**63:
        return len(pc.unique(numbers)) == len(keys)
    keys = keys.unify_dictionaries()
    return bool(len(keys.group_by(keys.column_names, use_threads=False).aggregate([])) == len(keys))
