"""Makes a `Config` from the lake's record of it. The reader's environment fills in none of its variables."""

import re
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from appendload.config import Config, Feed, Location
from appendload.config.file import FROM_LAKE, parse_config
from appendload.errors import DataError, UsageError
from appendload.lake_config.stored_form import SQL_FOLDERS, fingerprint
from appendload.rule.safe_sql import expression_stays_in_lake, query_stays_in_lake
from appendload.scratch import process_folder
from appendload.store import Lake, open_lake
from appendload.store.config_log import ConfigRecord, RecordedFeed, key_of

_SQL_FILE = re.compile(rf"({'|'.join(SQL_FOLDERS)})/[^./\0][^/\0]*\.sql")


def _feed(lake: Lake, record: ConfigRecord, name: str, recorded: RecordedFeed) -> Feed:
    label = lake.store.url + key_of(record.number)
    feed = parse_config({"feeds": {name: recorded.settings}}, label, recorded.variables).feeds[name]
    conditions = filter(None, (own.rule.deleted_when for own in feed.with_suppliers))
    if not all(map(expression_stays_in_lake, conditions)):
        raise DataError(f"{label}: the deleted_when of {name} reads outside the lake. No release writes that.")
    return feed


def open_by_address(url: str) -> tuple[Config, Lake]:
    """A lake and its config. A relative path starts from the working folder."""
    try:
        location = Location(url=url)
    except ValidationError:
        location = None
    if not location or (location.scheme and not location.is_s3):
        raise UsageError("A lake's address is s3://bucket/path or a local path, with no password in it.")
    lake = open_lake(location, Path.cwd())
    return config_in_lake(lake, location), lake


def config_in_lake(lake: Lake, location: Location, record: ConfigRecord | None = None) -> Config:
    """The config that is in force, or that of `record`. It has no targets, no alerts and no way into its sources.

    Raises:
        UsageError: If there is no lake, or it has no config yet.
    """
    lake.check_format()
    if not (record := record or lake.recorded) or not record.live_feeds:
        if not lake.exists():
            raise UsageError(f"There is no lake at {lake.store.url}.")
        raise UsageError(
            f"The lake at {lake.store.url} has no config in it yet. Its next `appendload run` puts one there. "
            "Until then, give --config FILE."
        )
    folder = Path(tempfile.mkdtemp(dir=process_folder()), FROM_LAKE)
    folder.mkdir()
    given: dict[str, Any] = {
        "lake": Location(url=str(lake.store.root)) if lake.store.root else location,
        "feeds": {name: _feed(lake, record, name, feed) for name, feed in record.live_feeds.items()},
        "tables": {},
    }
    for output in record.live_outputs:
        if _SQL_FILE.fullmatch(output.name) and query_stays_in_lake(sql := str(output.settings.get("sql", ""))):
            (folder / output.name).parent.mkdir(exist_ok=True)
            (folder / output.name).write_text(sql, encoding="utf-8")
        elif output.name == "api":
            given["api"] = output.settings
    for output in record.live_outputs:
        kind, _, name = output.name.partition(".")
        if kind == "tables" and (folder / f"views/{name}.sql").exists():
            given["tables"][name] = output.settings
    config = parse_config(given, lake.store.url + key_of(record.number), None)
    return config.placed_at(folder / "appendload.toml")


def feed_in_lake(config: Config, lake: Lake, name: str) -> Config | None:
    """The config with only this feed, as the lake has it now. None if the lake has no feed of that name."""
    record = lake.recorded
    if not record or name not in record.live_feeds:
        return None
    return config.model_copy(update={"feeds": {name: _feed(lake, record, name, record.feeds[name])}})


def config_known_at(config: Config, lake: Lake, moment: datetime) -> Config:
    """With each feed's settings as they were then, or as they were first recorded if that was later.

    Feeds keep today's names, and the user's own views are today's.
    """
    lake.check_format()
    wanted = {lake.feed_id(name): name for name in config.feeds}
    then = lake.configs.in_force_at(moment)
    feeds: dict[str, Feed] = {}
    for number in lake.configs.numbers():
        if len(feeds) < len(config.feeds) and number >= (then.number if then else 0):
            record = lake.configs.get(number)
            for recorded in record.live_feeds.values():
                if (name := wanted.get(recorded.id)) and name not in feeds:
                    is_as_today = recorded.fingerprints[:1] == [fingerprint(config.feeds[name])]
                    feeds[name] = config.feeds[name] if is_as_today else _feed(lake, record, name, recorded)
    return config.model_copy(update={"feeds": config.feeds | feeds})
