"""A checkpoint's manifest, and its name."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from appendload import hashes
from appendload.config import Feed
from appendload.config.column import TIME_KINDS
from appendload.rule import Steps
from appendload.rule.settings import about_suppliers
from appendload.store.lake_cache import LakeCache

_VERSION = 2  # Raise it when what a checkpoint stores changes. Older ones are then ignored.
_MOST_TRIED = 8


@dataclass(frozen=True)
class Manifest:
    """Loads are named by their `data` objects."""

    loads: list[str]
    covers: dict[str, str]
    """The batches that may have covered its rows, each with a hash of its loads."""
    winners: str
    rows: int
    covered_rows: int
    spans: str | None
    also_spanned: list[str]
    """Loads that have no winners here, but whose spans are stored."""


@dataclass(frozen=True)
class PastManifest:
    loads: list[str]
    covers: dict[str, str]
    intervals: str
    history: str | None


@dataclass(frozen=True)
class Checkpoint:
    key: str
    manifest: Manifest

    @property
    def objects(self) -> list[str]:
        return [key for key in (self.manifest.winners, self.manifest.spans) if key]


def settings_hash(steps: Steps) -> str:
    """A checkpoint that was built under other settings has another name, and is never looked at."""
    feed = steps.feed
    settings = [_VERSION, feed.contract.hash, feed.rule.checkpoint_settings]
    if feed.has_suppliers:
        settings.append({name: steps.values[name] for name in about_suppliers(feed)})
    return hashes.of_value(settings, 12)


def _load_count(key: str) -> int:
    return int(key.rsplit("-", 2)[1])


def sort_order(feed: Feed) -> list[str]:
    """Time first, since that is what files restate and what analysts filter on."""
    window = feed.rule.window
    return sorted(feed.key, key=lambda column: (column != window, feed.columns[column].kind not in TIME_KINDS))


def manifest_keys(cache: LakeCache, name_start: str, most_loads: int) -> list[str]:
    """The few with the most loads, greatest first. Whether one is still valid is for the SQL to say."""
    keys = [key for key in cache.newest_first(name_start) if _load_count(key) <= most_loads]
    return sorted(keys, key=_load_count, reverse=True)[:_MOST_TRIED]


def stored_checkpoints(cache: LakeCache, steps: Steps, most_loads: int) -> Iterator[Checkpoint]:
    for key in manifest_keys(cache, f"checkpoint-{settings_hash(steps)}", most_loads):
        if content := cache.read(key):
            yield Checkpoint(key, Manifest(**json.loads(content)))


def store_manifest(cache: LakeCache, name_start: str, manifest: Manifest | PastManifest, scratch: Path) -> str:
    """Returns its key."""
    (scratch / "manifest").write_text(json.dumps(asdict(manifest), sort_keys=True))
    return cache.put(f"{name_start}-{len(manifest.loads)}", ".json", scratch / "manifest")
