"""Reads the config file and explains its mistakes."""

import os
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from appendload.config.base import Name, Settings
from appendload.config.feed import PARTS, Feed
from appendload.config.location import Location
from appendload.config.outputs import Aggregate, Alerts, Api, Publication
from appendload.config.source import DATABASE_TAG, FILES_TAG
from appendload.config.variables import expand_settings
from appendload.errors import UsageError
from appendload.text import chosen, shown

VIEW_SUFFIXES = ("", "_as_of", "_versions", "_history", "_changes", "_rejects", "_restatements")
FROM_LAKE = "config-from-a-lake"
"""The name of the temporary folder into which the SQL files of a lake's config are unpacked."""
_EXPECTED = {
    "max_bad_rows": 'must be a count, or a share such as "2%"',
    "max_window": 'must be a duration such as "31d", or a number',
    "window_span": 'must be a duration such as "7d", or a number above 0',
    "hold_shrink": 'must be a share such as "20%"',
    "max_deletes": 'must be a share such as "50%", or a count',
    "max_shrink": 'must be a share such as "20%"',
    "lookback": 'must be a duration such as "1h", or a number',
    "delimiter": 'must be up to 8 characters, such as ";", "\\t" or "~|"',
    "escape": 'must be one ASCII character, such as "\\\\", or "" for none',
    "widths": "must be a list of widths above 0, such as [3, 4]",
    "quote": 'must be one ASCII character, or "" for none',
    "schema": 'must be "module:Name"',
    "memory_limit": 'must be a size such as "500MB" or "4GB"',
}


class Config(Settings):
    lake: Location = Location(url="lake")
    feeds: dict[Name, Feed] = Field(min_length=1)
    publish: dict[Name, Publication] = Field(default_factory=dict)
    tables: dict[Name, Aggregate] = Field(default_factory=dict)
    api: Api = Api()
    alerts: Alerts = Alerts()
    memory_limit: str | None = Field(None, pattern=r"^[0-9]{1,9}(\.[0-9]+)? ?[KMGT]i?B$")
    _path: Path = PrivateAttr(default=Path("appendload.toml"))
    _as_written: dict[str, Any] = PrivateAttr(default_factory=dict)

    @field_validator("lake")
    @classmethod
    def _check_lake(cls, lake: Location) -> Location:
        if lake.scheme and not lake.is_s3:
            raise ValueError("must be s3://bucket/path or a local path")
        return lake

    @model_validator(mode="after")
    def _distinct_views(self) -> Self:
        names = Counter(name.lower() for name in self.built_in_views)
        if clash := next((name for name, count in names.items() if count > 1), None):
            raise ValueError(f"two views would be named {shown(clash)}. Rename the feed")
        return self

    @model_validator(mode="after")
    def _distinct_former_names(self) -> Self:
        names = Counter([*self.feeds, *(old for feed in self.feeds.values() for old in set(feed.formerly))])
        if clash := next((name for name, count in names.items() if count > 1), None):
            raise ValueError(f"formerly has {shown(clash)}, which is or was the name of another feed too")
        return self

    def placed_at(self, path: Path) -> Self:
        placed = self.model_copy()
        placed._path = path
        return placed

    @property
    def is_from_lake(self) -> bool:
        return is_from_lake(self.folder)

    def refuse_if_from_lake(self, what: str) -> None:
        refuse_if_from_lake(self.folder, what)

    @property
    def as_written(self) -> dict[str, Any]:
        """The TOML, with no variable filled in."""
        return self._as_written

    def command(self, words: str) -> str:
        """An `appendload` command for this config, to paste into a shell in the same folder."""
        is_default = self.path == Path("appendload.toml").absolute() or self.is_from_lake
        return f"appendload {words}" if is_default else f"appendload -c {shlex.quote(str(self.path))} {words}"

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._path.parent

    @property
    def built_in_views(self) -> list[str]:
        return ["deliveries", "findings", *(name + suffix for name in self.feeds for suffix in VIEW_SUFFIXES)]

    @property
    def has_suppliers(self) -> bool:
        return any(feed.has_suppliers for feed in self.feeds.values())

    def feed(self, name: str) -> Feed:
        return self.chosen([name])[name]

    def chosen(self, names: str | Iterable[str] | None) -> dict[str, Feed]:
        """The named feeds, or all of them if none is named."""
        return {name: self.feeds[name] for name in chosen(names, self.feeds, "feed")}


def _mistakes(error: ValidationError) -> Iterable[str]:
    of_feeds: set[tuple[tuple[str, ...], str]] = set()
    for fault in error.errors(include_input=False):
        place = [str(part) for part in fault["loc"] if part not in ("[key]", FILES_TAG, DATABASE_TAG)]
        if len(place) > 2 and place[0] == "feeds" and place[2] in PARTS:
            del place[2]  # The config does not name a feed's parts.
        supplier = place[2:4] if place[:1] == ["feeds"] and place[2:3] == ["suppliers"] else []
        del place[2 : 2 + len(supplier) + bool(supplier and len(place) > 4 and place[4] in PARTS)]
        message = "is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        message = re.sub("^Input should", "must", message).replace("a valid tuple", "a list")
        for depth, part in enumerate(place):
            if part in _EXPECTED and (len(place) == 1 or (depth >= 2 and place[2] != "columns")):
                place, message = place[: depth + 1], _EXPECTED[part]
        if supplier and (tuple(place), message) in of_feeds:  # The supplier only inherits this mistake.
            continue
        of_feeds |= set() if supplier else {(tuple(place), message)}
        place[2:2] = supplier
        yield (".".join(place) + ": " if place else "") + message + ("" if message[-1] in ".?" else ".")


def parse_config(given: dict[str, Any], label: str, environment: Mapping[str, str] | None = os.environ) -> Config:
    """`label` says in messages where the settings are from. With no `environment`, they are taken as they are."""
    try:
        config = Config.model_validate(given if environment is None else expand_settings(given, environment))
    except ValidationError as error:
        raise UsageError("\n".join(f"{label}: {mistake}" for mistake in dict.fromkeys(_mistakes(error)))) from None
    config._as_written = given
    return config


def read_config(path: Path) -> Config:
    path = path / "appendload.toml" if path.is_dir() else path
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(
            f"There is no config at {path}. Name one with --config, or a lake to read with --lake, "
            "or see one work with `appendload demo DIR`."
        ) from None
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    return parse_config(given, str(path)).placed_at(path.absolute())


def is_from_lake(folder: Path) -> bool:
    """Whether this is the folder of a config that was read from a lake."""
    return folder.name == FROM_LAKE


def refuse_if_from_lake(folder: Path, what: str) -> None:
    """Whoever can write to a lake must not get to run code, or use credentials, on the machines that read it."""
    if is_from_lake(folder):
        raise UsageError(f"A config that is read from a lake cannot {what}. Give --config FILE in place of --lake.")
