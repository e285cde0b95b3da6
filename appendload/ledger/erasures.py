"""What the ledger says of a feed's erasures, and whether all that is stored has been checked against them.

Erasures are numbered. A loader notes in each entry how many of them it applied. A sweep checks the objects of all other
entries, and records which entries it saw. So an entry from a loader that raced an erasure shows as unchecked.
"""

from typing import cast

from appendload.config import Feed
from appendload.ledger.entries import (
    DeliveryEntry,
    EraseEntry,
    LiftEntry,
    OutcomeEntry,
    SparedEntry,
    SweptEntry,
)
from appendload.ledger.entry_set import EntrySet
from appendload.ledger.ledger import Ledger
from appendload.text import counted

ERASED_COPY = ".erased.zip"
"""The end of the key of a raw copy that has lost records."""


def erasures_in(ledger: Ledger) -> list[EraseEntry]:
    return cast(list[EraseEntry], ledger.numbered("erase"))


def lifts_in(ledger: Ledger) -> list[LiftEntry]:
    return cast(list[LiftEntry], ledger.numbered("lift"))


def spared_in(ledger: Ledger) -> dict[str, SparedEntry]:
    """The last `spared` entry of each delivery, if it still has keys."""
    last = {entry["delivery"]: entry for entry in sorted(ledger.of_kind("spared"), key=lambda entry: entry["number"])}
    return {delivery: entry for delivery, entry in last.items() if entry["key_count"]}


def last_sweep(ledger: Ledger) -> SweptEntry | None:
    return cast(SweptEntry | None, next(reversed(ledger.numbered("swept")), None))


def _of_deliveries(ledger: Ledger) -> dict[str, DeliveryEntry | OutcomeEntry]:
    return {
        name: entry
        for name, entry in ledger.named_entries().items()
        if entry["kind"] == "delivery" or entry["kind"] == "load" or entry["kind"] == "failure"
    }


def count_behind(ledger: Ledger, erasures: int) -> int:
    """How many entries were written with fewer erasures applied. It only ever grows."""
    return sum(entry.get("erasures", 0) < erasures for entry in _of_deliveries(ledger).values())


def checked_through(ledger: Ledger) -> dict[str, int]:
    """For each delivery, how many of the erasures all its objects are known to be clear of."""
    entries, sweep = _of_deliveries(ledger), last_sweep(ledger)
    seen: set[str] = set()
    if sweep and count_behind(ledger, sweep["erasures"]) == sweep["checked"]:
        seen = set(entries)
    elif sweep:
        seen = set(EntrySet.model_validate(sweep["entries"]).find_in(ledger) or ())
    found: dict[str, int] = {}
    for name, entry in entries.items():
        through = max(entry.get("erasures", 0), sweep["erasures"] if sweep and name in seen else 0)
        found[entry["delivery"]] = min(through, found.get(entry["delivery"], through))
    return found


def is_sweep_due(ledger: Ledger, feed: Feed) -> bool:
    if not (erasures := len(erasures_in(ledger))):
        return False
    sweep = last_sweep(ledger)
    if not sweep or sweep["erasures"] < erasures or sweep["checked"] < count_behind(ledger, sweep["erasures"]):
        return True
    if next(entry["kind"] for entry in reversed(ledger.entries()) if entry["kind"] in ("scrub", "swept")) == "scrub":
        return True  # The caches still have the texts from before it.
    return bool(sweep["unreadable"]) and sweep["contracts"] != sorted(feed.contract_hashes)


def stale_caches(ledger: Ledger) -> list[str]:
    """Cached objects that were built from the rows as they were before the last sweep."""
    lake, current = ledger.lake, ledger.cache.folder
    of_feed, of_tables = (
        lake.store.list(start, versions=True) for start in (f"{ledger.feed_folder}/cache/", "_tables/")
    )
    mark = f"/cache/after-erasure-{lake.last_erasure}/"
    stale = [stored.key for stored in of_feed if not stored.key.startswith(current)]
    return stale + [stored.key for stored in of_tables if lake.last_erasure and mark not in stored.key]


def why_unfinished(ledger: Ledger, feed: Feed) -> tuple[str, str] | None:
    """As far as the ledger tells: what is left to do, and the command that does it."""
    resume = f"appendload erase {ledger.feed_name} --resume"
    if is_sweep_due(ledger, feed):
        return "it was stopped, or a load ran beside it, so some objects have not been checked", resume
    if (sweep := last_sweep(ledger)) and sweep["unreadable"]:
        files = counted(len(sweep["unreadable"]), "file")
        return f"{files} cannot be read and may hold erased records", f"{resume} --drop-unreadable"
    if sweep and sweep["refused"]:
        return f"the store refused to remove {counted(len(sweep['refused']), 'object')}", resume
    return None
