"""Reads a ledger of format 1 or 2, in which each entry is an object of its own. A log's first commit takes them in."""

import gzip
import json
from collections.abc import Iterable
from types import NoneType
from typing import cast, get_args, get_type_hints

from appendload.errors import DataError
from appendload.ledger.commits import Entries
from appendload.ledger.entries import NAME, Entry, name_of, numbers_of, subjects
from appendload.parallel import each
from appendload.store import Lake, Missing
from appendload.store.lake import STOP_SIGN
from appendload.store.lake_cache import LakeCache


def loose_names(lake: Lake, feed_folder: str) -> list[str]:
    return [name for name in lake.store.names(f"{feed_folder}/ledger/") if NAME.fullmatch(name) and name != STOP_SIGN]


def read_loose_entries(lake: Lake, feed_folder: str, names: list[str], known: Iterable[str] = ()) -> Entries:
    """Oldest first. Raises `DataError` if one is damaged, or is missing though another shows that it was there."""
    sweeps = numbers_of(names, "swept")
    entries = _packed(LakeCache(lake, feed_folder, str(max(sweeps, default="")))) if names else {}
    implied = {
        name_of(subject, "delivery") for kind in ("load", "failure", "mark") for subject in subjects(names, kind)
    }
    needed = _fields_that_need_a_value()

    def read(name: str) -> tuple[str, Entry]:
        key = f"{feed_folder}/ledger/{name}"
        try:
            entry = json.loads(lake.store.read(key))
            if all(entry[field] is not None for field in ("written_at", *needed.get(entry["kind"], ()))):
                return name, cast(Entry, entry)
        except (Missing, ValueError, KeyError, TypeError):
            pass
        raise DataError(
            f"{lake.store.url}{key} is missing or damaged. Restore it from a backup. Or remove all in that folder "
            f"that starts with {name.partition('.')[0]}, and the next run loads that file again if it is still offered."
        )

    entries |= each(read, {*names, *implied}.difference(entries, known), 1 if lake.store.root else 16)
    return dict(sorted(entries.items(), key=lambda named: (named[1]["written_at"], named[0])))


def _packed(cache: LakeCache) -> Entries:
    """Those formats had a pack too, whose name starts with its count of entries."""
    keys = sorted((key for key in cache.newest_first("ledger-") if key.endswith(".json.gz")), reverse=True)
    content = next(filter(None, map(cache.read, keys)), None)
    return dict(json.loads(gzip.decompress(content))) if content else {}


def _fields_that_need_a_value() -> dict[str, list[str]]:
    by_kind: dict[str, list[str]] = {}
    for entry_type in get_args(Entry):
        hints = get_type_hints(entry_type)
        needed = [field for field in entry_type.__required_keys__ if NoneType not in get_args(hints[field])]
        by_kind |= dict.fromkeys(get_args(hints["kind"]), needed)
    return by_kind
