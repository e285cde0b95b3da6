"""Removes a feed from the lake for good."""

from contextlib import suppress

from appendload import times
from appendload.config import Config
from appendload.errors import DataError, StoreError, UsageError
from appendload.lake_config.comparison import new_id
from appendload.lake_config.other_feeds import other_feeds
from appendload.ledger import Ledger
from appendload.ledger.erasures import erasures_in
from appendload.results import DroppedFeed
from appendload.store import Lake
from appendload.store.config_log import RecordedFeed, key_of_begun
from appendload.store.removal import remove
from appendload.sync.writing import writing
from appendload.text import chosen, counted


def drop(config: Config, lake: Lake, name: str, reason: str | None, confirm: bool) -> DroppedFeed:
    """The record comes first, so a feed that is half removed is never read. Running it again finishes the work."""
    if lake.folder_of(name) in map(lake.folder_of, config.feeds):
        raise UsageError(f"The feed {name} is in the config. Take it out first, so that no run loads it again.")
    recorded = lake.recorded.feeds if lake.recorded else {}
    chosen(name, sorted({*other_feeds(config, lake), *recorded} - {*config.feeds}), "feed outside the config")
    ledger, deliveries, erasures = Ledger(lake, name), 0, 0
    with suppress(DataError):  # An earlier try may have removed a part of the ledger.
        deliveries, erasures = len(ledger.of_kind("delivery")), len(erasures_in(ledger))
    prefixes = [key_of_begun(ledger.feed_folder), *(f"{folder}/" for folder in lake.folders_of(name))]
    listed = [stored for prefix in prefixes for stored in lake.store.list(prefix, versions=True)]
    result = DroppedFeed(
        feed=name,
        deliveries=deliveries,
        erasures=erasures,
        objects=len(listed),
        bytes=sum(stored.size for stored in listed),
        dropped=confirm,
    )
    if not confirm:
        return result
    if not reason or not reason.strip():
        raise UsageError("Say why with --reason TEXT. It is kept in the lake.")
    with writing(config, lake):
        _record_as_dropped(lake, name, ledger.feed_folder, reason)
        # The ledger goes last, since a feed that still has one cannot be started again.
        for is_ledger in (False, True):
            part = [stored for stored in listed if stored.key.startswith(ledger.folder) == is_ledger]
            if refused := remove(lake, part).refused:
                first = next(iter(refused.values()))
                raise StoreError(f"{counted(len(refused), 'object')} could not be removed. Run it again. {first}")
        lake.announce_erasure()
    return result


def _record_as_dropped(lake: Lake, name: str, folder: str, reason: str) -> None:
    while True:
        lake.read_config_again()
        record = lake.recorded
        assert record
        feed = record.feeds.get(name) or RecordedFeed(id=new_id(), folder=folder, settings={}, fingerprints=[])
        changes = {
            "number": record.number + 1,
            "written_at": times.iso(times.now()),
            "feeds": record.feeds | {name: feed.model_copy(update={"dropped": reason})},
        }
        if feed.dropped or lake.record_config(record.model_copy(update=changes)):
            return
