"""A commit: the entries that one writer added to a ledger at once, as one numbered object of JSON lines.

The first line has its number, and a hash of the other lines. Each of those is an entry, with its `name`.
"""

import hashlib
import json
import re
from itertools import islice

from appendload import hashes
from appendload.ledger.entries import Entry

Entries = dict[str, Entry]
"""By name, in the order in which they were committed."""

START = "log-"
"""It sorts after the names of all else in `ledger/`."""
_NAME = re.compile(rf"{START}([0-9]{{12}})\.(jsonl|[a-z0-9.]+copy)")


def stem_of(number: int) -> str:
    """It sorts just before the commit's name, and that of its copy."""
    return f"{START}{number:012}"


def name_of_commit(number: int) -> str:
    return f"{stem_of(number)}.jsonl"


def name_of_copy(number: int, entries: Entries) -> str:
    """It lists the kinds of entry, so that a person can tell what a damaged commit had."""
    kinds = sorted({entry["kind"] for entry in entries.values()})
    return ".".join([stem_of(number), *kinds, mark_of(entries), "copy"])


def marks_in(names: list[str], number: int) -> set[str]:
    """Those of this commit's copies. There are two if a backup has been copied over a newer ledger."""
    return {name.split(".")[-2] for name in names if name.endswith(".copy") and number_in(name) == number}


def number_in(name: str) -> int | None:
    """Of a commit or its copy."""
    return int(found[1]) if (found := _NAME.fullmatch(name)) else None


def mark_of(entries: Entries) -> str:
    """Tells a commit from another that had its number before the ledger was restored. No erasure changes it."""
    return hashes.of_value([(name, entry["written_at"]) for name, entry in islice(reversed(entries.items()), 10)], 12)


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _first_line(number: int, rest: bytes) -> bytes:
    return _line({"kind": "commit", "number": number, "sha256": hashlib.sha256(rest).hexdigest()[:16]})


def encode(number: int, entries: Entries) -> bytes:
    rest = b"".join(_line({"name": name, **entry}) for name, entry in entries.items())
    return _first_line(number, rest) + rest


def decode(number: int, content: bytes) -> Entries | None:
    """None if these are not the bytes that were written under this number."""
    first, newline, rest = content.partition(b"\n")
    if first + newline != _first_line(number, rest):
        return None
    return {entry.pop("name"): entry for entry in json.loads(b"[%b]" % b",".join(rest.splitlines()))}
