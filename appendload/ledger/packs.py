"""Many commits in one cached object, so that a reader fetches two packs and a short tail, however long the log is.

The *base* starts at commit 1, and is seldom written. The pack of the commits since then is small, and often written.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from appendload.ledger.commits import Entries, mark_of
from appendload.store import StoredObject
from appendload.store.lake_cache import LakeCache

KIND = "ledger"
_KEY = re.compile(rf"[^/]+/cache/(?:after-erasure-([0-9]+)/)?{KIND}-([0-9]+)-([0-9]+)-(\w+)-[0-9a-f]+\.jsonl\.zst")


@dataclass(frozen=True)
class Pack:
    key: str
    sweep: int
    """The number of the last sweep before it was written. A later sweep may have changed its entries' texts."""
    first: int
    last: int
    mark: str
    """That of its last commit."""


def best_packs(listing: Iterable[StoredObject]) -> list[Pack]:
    """The one that reaches furthest, after its base if it needs one."""
    matches = filter(None, (_KEY.fullmatch(stored.key) for stored in listing))
    packs = [Pack(found[0], int(found[1] or 0), int(found[2]), int(found[3]), found[4]) for found in matches]
    if not (newest := max(packs, key=lambda pack: (pack.sweep, pack.last, -pack.first), default=None)):
        return []
    bases = [pack for pack in packs if (pack.sweep, pack.first, pack.last) == (newest.sweep, 1, newest.first - 1)]
    return [*bases[:1], newest]


def read_pack(cache: LakeCache, pack: Pack) -> dict[int, Entries]:
    """By number. Empty if it has gone or is damaged."""
    if not (content := cache.read(pack.key)):
        return {}
    lines = pa.input_stream(pa.py_buffer(content), compression="zstd").read().splitlines()
    return dict(enumerate(map(json.loads, lines), pack.first))


def write_pack(cache: LakeCache, first: int, commits: list[Entries]) -> None:
    with cache.lake.scratch() as scratch:
        with pa.output_stream(scratch / "pack", compression="zstd") as pack:
            for entries in commits:
                pack.write(json.dumps(entries, separators=(",", ":")).encode() + b"\n")
        stem = f"{KIND}-{first}-{first + len(commits) - 1}-{mark_of(commits[-1])}"
        cache.put(stem, ".jsonl.zst", scratch / "pack")
