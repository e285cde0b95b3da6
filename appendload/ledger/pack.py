"""Many ledger entries in one cached object, so that a reader fetches only the entries that it lacks."""

import gzip
import json

from appendload.ledger.entries import Entry
from appendload.store.lake_cache import LakeCache

UNPACKED = 64  # Entries outside the pack at which an ordinary run packs again.


def packs(cache: LakeCache) -> list[str]:
    """Their keys, with the pack that has the most entries first. A name starts with that count, padded."""
    return sorted(cache.newest_first("ledger-"), reverse=True)


def packed_count(cache: LakeCache) -> int:
    return next((int(key.rsplit("-", 2)[1]) for key in packs(cache)), 0)


def read_pack(cache: LakeCache) -> dict[str, Entry]:
    content = next(filter(None, map(cache.read, packs(cache))), None)
    return dict(json.loads(gzip.decompress(content))) if content else {}


def write_pack(cache: LakeCache, entries: dict[str, Entry]) -> None:
    text = json.dumps(dict(sorted(entries.items())), separators=(",", ":"))
    with cache.lake.scratch() as scratch:
        (scratch / "pack").write_bytes(gzip.compress(text.encode(), 3, mtime=0))
        cache.put(f"ledger-{len(entries):010}", ".json.gz", scratch / "pack")
