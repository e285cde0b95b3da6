"""The lake's own record of its config: `_config/N.json`, numbered and written once. The last one is in force."""

import re
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from appendload import times
from appendload.config.base import Name
from appendload.errors import DataError
from appendload.store.base import Missing, Store

FOLDER = "_config/"
_BEGUN = f"{FOLDER}begun/"
_NAME = re.compile(r"([0-9]{8})\.json")


class RecordedSettings(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    settings: dict[str, Any]
    fingerprints: list[str]
    """Hashes of what the settings mean, however the config spells them."""
    earlier: list[str] = []
    """The fingerprints that the lake has moved past."""


class RecordedFeed(RecordedSettings, frozen=True):
    id: str
    folder: Name
    """The feed's first name. Its objects stay there when it is renamed."""
    former_names: list[str] = []
    from_older_format: bool = False
    """Whether it had a ledger before it was recorded. Only then can a target that names no owner be its own."""
    variables: dict[str, str] = {}
    """The values of those that decide its rows. Sources, keys and targets have theirs filled in only when used."""
    rule: str = ""
    """A hash of the settings that choose among its rows. A live view file fails once it has changed."""
    dropped: str | None = None
    """The reason, once someone has dropped the feed."""


class RecordedOutput(RecordedSettings, frozen=True):
    """A view, a check, a table, a target or the API's settings."""

    name: str
    feed_ids: list[str]
    """Of the config that has it. Configs that have no feed in common may each have an output of one name."""
    removed: bool = False


class ConfigRecord(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    lake: str
    """The lake's id."""
    number: int
    written_at: str
    feeds: dict[str, RecordedFeed]
    outputs: list[RecordedOutput] = []

    @property
    def live_feeds(self) -> dict[str, RecordedFeed]:
        return {name: feed for name, feed in self.feeds.items() if not feed.dropped}

    @property
    def live_outputs(self) -> list[RecordedOutput]:
        feed_ids = {feed.id for feed in self.live_feeds.values()}
        return [output for output in self.outputs if not output.removed and feed_ids.intersection(output.feed_ids)]

    def name_today(self, name: str) -> str | None:
        """Of the feed that has or had this name."""
        if name in self.feeds:
            return name
        return next((today for today, feed in self.feeds.items() if name in feed.former_names), None)


def key_of(number: int) -> str:
    return f"{FOLDER}{number:08}.json"


def key_of_begun(feed_folder: str) -> str:
    """An empty object that says that the feed has a commit. It lies apart, so it outlives the feed's folder."""
    return f"{_BEGUN}{feed_folder}.feed"


class ConfigLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[int, ConfigRecord] = {}

    def numbers(self) -> list[int]:
        return [int(found[1]) for found in map(_NAME.fullmatch, self._store.names(FOLDER)) if found]

    def latest(self) -> ConfigRecord | None:
        """It asks the store each time. None until a release that keeps this log has written to the lake."""
        numbers = self.numbers()
        return self.get(numbers[-1]) if numbers else None

    def in_force_at(self, moment: datetime) -> ConfigRecord | None:
        """None if the first record is later."""
        records = map(self.get, reversed(self.numbers()))
        return next((record for record in records if record.written_at <= times.iso(moment)), None)

    def get(self, number: int) -> ConfigRecord:
        if number not in self._read:
            try:
                self._read[number] = ConfigRecord.model_validate_json(self._store.read(key_of(number)))
            except (Missing, ValidationError):
                url = self._store.url + key_of(number)
                raise DataError(f"{url} is missing or damaged. Restore it from a backup.") from None
        return self._read[number]

    def has_begun(self, feed_folder: str) -> bool:
        return any(_BEGUN + name == key_of_begun(feed_folder) for name in self._store.names(_BEGUN))

    def append(self, record: ConfigRecord) -> bool:
        """False if its number was taken. That may be by this very record, after a write that timed out."""
        return self._store.create(key_of(record.number), record.model_dump_json(indent=1).encode() + b"\n")
