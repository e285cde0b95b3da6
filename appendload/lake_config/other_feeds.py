"""Feeds that the lake has and a config does not."""

import re

from appendload.config import Config, Feed, Location
from appendload.config.base import is_name
from appendload.config.variables import UnsetVariable
from appendload.ledger import Ledger
from appendload.store import Lake
from appendload.store.lake import Damaged

_SAMPLE = 20


def other_feeds(config: Config, lake: Lake) -> list[str]:
    """Their names. A feed of format 1 or 2 that no config has been recorded for is known only by its folder."""
    recorded = lake.recorded.feeds if lake.recorded else {}
    ours = {lake.folder_of(name) for name in config.feeds}
    named = [name for name, feed in recorded.items() if not feed.dropped and feed.folder not in ours]
    accounted = ours | {feed.folder for feed in recorded.values()}
    folders = (name for name in lake.store.folders() if is_name(name) and name not in accounted)
    return sorted([*named, *filter(lake.has_ledger, folders)])


def has_same_source(feed: Feed, lake: Lake, other: str) -> bool:
    """Whether this feed would read again what the other one has loaded, as it would after a rename."""
    try:
        copies = Ledger(lake, other).of_kind("delivery")[-_SAMPLE:]
    except Damaged:  # Otherwise it could be neither repaired nor dropped.
        return False
    if feed.source.is_database:
        try:
            return any(copy.get("stream") == feed.stream for copy in copies)
        except UnsetVariable:
            return False
    # A key does not show its bucket or host, and a variable could stand for any path.
    recorded = lake.recorded.feeds.get(other) if lake.recorded else None
    their_url = recorded.settings.get("source", {}).get("url") if recorded else None
    for place in (own.source.location for own in feed.with_suppliers):
        if not isinstance(place, Location) or not place.key_regex:
            continue
        if their_url and not _could_be_one_place(place, Location.model_construct(url=their_url)):
            continue
        if any(re.fullmatch(place.key_regex, copy["source_key"]) for copy in copies):
            return True
    return False


def _could_be_one_place(one: Location, other: Location) -> bool:
    def start(place: Location) -> object:
        return place.scheme, place.scheme and place.bucket, re.findall(r"\$\{(\w+)", place.url.partition("?")[0])

    return start(one) == start(other)
