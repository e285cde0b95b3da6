"""Keeps `FEED/views.duckdb` in the lake up to date, with no lock and no clock.

The file is made from the ledger and the recorded config alone, so any process makes the same one. A slow writer can
put an older one over a newer. So each writer first leaves a numbered note, and afterwards looks for a later note.
If there is one, it writes the file again from what the lake has by then.
"""

from contextlib import suppress
from typing import NamedTuple

import duckdb

from appendload import hashes
from appendload.config import Config
from appendload.ledger import Ledger
from appendload.rule import literal, scratch_cursor
from appendload.store import Denied, Lake, Missing
from appendload.store.lake import VIEW_FILE, VIEW_FILE_NOTES
from appendload.store.lake_cache import kind_of
from appendload.store.removal import remove


class ViewFileState(NamedTuple):
    is_up_to_date: bool
    may_have_holds: bool


def _keys(ledger: Ledger) -> list[str]:
    """A feed that was renamed has one under each of its names, so that none is left with old rows."""
    return [f"{folder}/{VIEW_FILE}" for folder in ledger.lake.folders_of(ledger.feed_name)]


def _stamp(ledger: Ledger) -> str:
    """A hash of all that the file is made from."""
    assert ledger.lake.recorded
    settings = ledger.lake.recorded.feeds[ledger.feed_name].fingerprints
    caches = sorted(stored.key for stored in ledger.cache.listing if kind_of(stored.key) in ("winners", "intervals"))
    return ledger.stamp(ledger.lake.store.url, ledger.feed_name, settings, caches)


def state_of(ledger: Ledger) -> ViewFileState:
    """It tells an idle run whether anything is left to say, without reading the ledger's entries."""
    if not ledger.lake.recorded or ledger.feed_name not in ledger.lake.recorded.live_feeds:
        return ViewFileState(False, True)
    stamp, found = _stamp(ledger), [_stamp_in(ledger.lake, key) for key in _keys(ledger)]
    is_up_to_date = all(its_stamp == stamp for its_stamp, _ in found)
    return ViewFileState(is_up_to_date, not is_up_to_date or found[0][1])


def _stamp_in(lake: Lake, key: str) -> tuple[str | None, bool]:
    with lake.scratch(beside_lake=False) as scratch, scratch_cursor() as db, suppress(Missing, duckdb.Error):
        lake.store.download(key, path := scratch / VIEW_FILE)
        alias = f"file_{hashes.of_value(str(path))}"
        db.execute(f"attach {literal(str(path))} as {alias} (read_only)")
        try:
            [(stamp, has_holds)] = db.execute(f"from {alias}._appendload.stamp").fetchall()
            return stamp, has_holds
        finally:
            db.execute(f"detach {alias}")
    return None, True


def renew(config: Config, lake: Lake, feed_name: str, known: Ledger) -> Ledger:
    """Call it after the command's last write. Returns the ledger that the file was made from."""
    notes = f"{lake.folder_of(feed_name)}/{VIEW_FILE_NOTES}"
    earlier = lake.store.names(notes)
    latest = f"{max(map(int, filter(str.isdigit, earlier)), default=0) + 1:012}"
    lake.store.create(notes + latest, b"")
    while True:
        ledger = _write(config, lake, feed_name, known)
        seen, latest = latest, max(filter(str.isdigit, lake.store.names(notes)), default=latest)
        if not ledger or latest == seen:
            break
    with suppress(Denied):
        for note in earlier:
            lake.store.delete(notes + note)
        # One of them may have been made from the rows as they were before an erasure.
        if ledger and ledger.of_kind("erase"):
            versions = (stored for key in _keys(ledger) for stored in lake.store.list(key, versions=True))
            remove(lake, (stored for stored in versions if not stored.latest))
    return ledger or known


def _write(config: Config, lake: Lake, feed_name: str, known: Ledger) -> Ledger | None:
    """Returns the ledger that it was made from. None if the feed has just been renamed or dropped."""
    from appendload.export.view_file.named import write_named
    from appendload.lake_config.reading import feed_in_lake

    lake.read_config_again()
    if not (recorded := feed_in_lake(config, lake, feed_name)):
        return None
    ledger = known.again()
    with lake.scratch() as scratch:
        write_named(recorded, ledger, _stamp(ledger), scratch / VIEW_FILE)
        for key in _keys(ledger):
            lake.store.upload(key, scratch / VIEW_FILE, replace=True)
    return ledger
