"""Finds the last build of a materialized table."""

import json
from dataclasses import dataclass, fields

from appendload.rule import literal, name
from appendload.store import Lake
from appendload.store.lake_cache import LakeCache


@dataclass(frozen=True)
class Build:
    """Its manifest, which is written last and so switches readers over."""

    key: str
    number: int
    built_at: str
    definition: str
    inputs: str | None
    types: dict[str, str]
    rows: int
    data: str

    def select(self, path: str) -> str:
        columns = ", ".join(f"{name(column)}::{kind} as {name(column)}" for column, kind in self.types.items())
        return f"select {columns} from read_parquet({literal(path)}, hive_partitioning = false)"


def builds_of(lake: Lake, table: str) -> LakeCache:
    """No feed's name starts with `_`. Builds are caches: without one, the table is its plain view."""
    lake.check_format()
    return LakeCache(lake, f"_tables/{table.lower()}", lake.last_erasure)


def last_build(cache: LakeCache) -> Build | None:
    """Names sort by number and then by how much of the ledger was seen, so a slow builder never wins."""
    for key in sorted(cache.newest_first("build-"), reverse=True)[:1]:
        if content := cache.read(key):
            stored = json.loads(content) | {"key": key}
            return Build(**{field.name: stored[field.name] for field in fields(Build)})
    return None
