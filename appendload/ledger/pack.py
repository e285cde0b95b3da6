"""Many ledger entries in one cached object, so that a reader fetches only the entries that it lacks."""

import gzip
import json

from appendload.ledger.entries import Entry
from appendload.store.derived import Derived


def packs(derived: Derived) -> list[str]:
    """The fullest first. Names have the count of entries, padded."""
    return sorted(derived.newest_first("ledger-"), reverse=True)


def packed_count(derived: Derived) -> int:
    return next((int(key.rsplit("-", 2)[1]) for key in packs(derived)), 0)


def read_pack(derived: Derived) -> dict[str, Entry]:
    content = next(filter(None, map(derived.read, packs(derived))), None)
    return dict(json.loads(gzip.decompress(content))) if content else {}


def write_pack(derived: Derived, entries: dict[str, Entry]) -> None:
    text = json.dumps(dict(sorted(entries.items())), separators=(",", ":"))
    with derived.lake.scratch() as scratch:
        (scratch / "pack").write_bytes(gzip.compress(text.encode(), 3, mtime=0))
        derived.put(f"ledger-{len(entries):010}", ".json.gz", scratch / "pack")
