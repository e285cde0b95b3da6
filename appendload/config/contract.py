"""The settings that decide how a file's bytes become rows, and which are refused."""

import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from appendload import hashes, times
from appendload.config.base import Count, Duration, Percent, Settings, Texts
from appendload.config.column import Column
from appendload.config.control import Control
from appendload.config.decrypt import Decrypt
from appendload.config.patterns import name_regex, time_in_path, time_regex
from appendload.config.reading import Reading
from appendload.text import shown

# Raising this makes every older load stale, so it is only for a change that must reach them all. A reader that is
# merely better raises `load.delivery.READER` instead.
READER_VERSION = 1


class Contract(Settings):
    """A load sees these settings and no others. Each is part of `hash`, so a change makes older loads stale."""

    received_at: str = "modified"
    timezone: str = "UTC"
    columns: dict[str, Column] = Field(min_length=1)
    key: Texts = ()
    order_by: Texts = ()
    max_bad_rows: Count | Percent = 0
    duplicate_keys: Literal["fail", "last"] = "fail"
    min_rows: Count | None = None
    max_window: Count | Duration | None = None
    extra_columns: Literal["warn", "ignore", "fail"] = "warn"
    checks: dict[str, str] = Field(default_factory=dict)
    own_schema: str | None = Field(None, alias="schema", pattern=r"^[\w.]+:\w+$")
    read: Reading = Reading()
    control: Control | None = None
    decrypt: Decrypt | None = Field(None, exclude=True)
    """A new key must make no load stale, so the hash has only whether a signature is demanded."""

    # `max_window` borrows these two from the rule: the column to measure, and the files that may be wider.
    # Without it they are None. Format 1 leaves `snapshots` out of the hash.
    window: str | None = None
    snapshots: str | None = Field(None, exclude=True)

    @field_validator("received_at")
    @classmethod
    def _check_time_pattern(cls, pattern: str) -> str:
        if pattern != "modified":
            time_regex(pattern)
        return pattern

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'unknown time zone {shown(name)}. Use a name such as "Europe/Berlin"') from None
        return name

    @model_validator(mode="after")
    def _check_column_names(self) -> Self:
        seen: set[str] = set()
        for name in self.columns:
            if not re.fullmatch(r"[^_\s\x00-\x1f][^\x00-\x1f]*", name):
                raise ValueError(f"column {shown(name)} must not be empty or start with _. Rename it and add an alias")
            if name.lower() in seen:
                raise ValueError(f"column {shown(name)} is declared twice; SQL names ignore case")
            seen.add(name.lower())
        if self.control:
            self.control.check_columns(self.columns)
        return self

    @model_validator(mode="after")
    def _check_unpivot(self) -> Self:
        if unpivot := self.read.unpivot:
            read_from_files = [name for name, column in self.columns.items() if not column.expr]
            if len({unpivot.names, unpivot.values} & set(read_from_files)) < 2:
                raise ValueError("read.unpivot needs two declared columns with no expr, as its names and its values")
            if self.control or not self.read.header:
                raise ValueError("read.unpivot needs a header, and cannot be combined with control")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def timed_by_path(self) -> bool:
        return self.received_at != "modified"

    @property
    def timing(self) -> str:
        """How received_at is found, as the ledger records it."""
        return f"{self.received_at} {self.timezone}" if self.timed_by_path else "modified"

    @property
    def widest_window(self) -> timedelta | int | None:
        return times.duration(self.max_window) if isinstance(self.max_window, str) else self.max_window

    @property
    def expressions(self) -> list[str]:
        """The SQL of its checks, and of its columns that have an `expr`."""
        return [*self.checks.values(), *(column.expr for column in self.columns.values() if column.expr)]

    def may_be_any_width(self, file: str, supplier: str | None = None) -> bool:
        """Whether `max_window` spares this file, because it is a full snapshot."""
        paths = (file, file.removeprefix(f"{supplier}/"))
        return any(self.snapshots and re.fullmatch(name_regex(self.snapshots), path) for path in paths)

    def nullable(self, name: str) -> bool:
        declared = self.columns[name].nullable
        return name not in self.key if declared is None else declared

    def path_time(self, source_key: str, file: str) -> datetime | None:
        """The time in a path. Digits in the source's own folders, which every file shares, do not count."""
        return time_in_path(self.received_at, source_key, self.zone, after=len(source_key) - len(file))

    def time_of(self, source_key: str, file: str, modified: datetime) -> datetime | None:
        """A file's received_at, or None if its path lacks the pattern."""
        return self.path_time(source_key, file) if self.timed_by_path else modified

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the ledger stores them. Defaults are left out, so a release with a new setting makes no load stale."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        if self.key:
            settings["key"] = sorted(self.key)
        if not self.read.header:
            settings["positions"] = list(self.columns)
        if self.decrypt and self.decrypt.signed_by:
            settings["signed"] = True
        return settings | {"reader": READER_VERSION}

    @cached_property
    def hash(self) -> str:
        return hashes.of_value(self.settings, 12)

    @cached_property
    def hash_of_checks(self) -> str:
        """It leaves out how files are timed and read, so suppliers that differ only in that can share their checks."""
        spelling = {"__all__": {"aliases", "formats", "nulls", "optional", "expr"}}
        return hashes.of_value(self.model_dump(exclude={"received_at": True, "read": True, "columns": spelling}))

    @classmethod
    def from_stored(cls, settings: dict[str, Any], decrypt: Decrypt | None = None) -> "Contract":
        """A contract that gives the rows that a stored one gave. It refuses no file for its size or its width."""
        unfit = ("reader", "window", "positions", "signed")
        kept = {name: value for name, value in settings.items() if name not in unfit}
        if decrypt and not settings.get("signed"):
            decrypt = decrypt.model_copy(update={"signed_by": ()})
        return cls.model_validate(kept | {"min_rows": 0, "max_window": None, "decrypt": decrypt})

    def changed(self, **settings: Any) -> "Contract":
        """A copy with these settings in place of its own."""
        return Contract.model_construct(**{name: getattr(self, name) for name in Contract.model_fields} | settings)
