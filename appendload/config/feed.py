"""One feed: its contract (how bytes become rows) and its rule (which rows are current)."""

import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from appendload import hashes, times
from appendload.config.base import Count, Duration, Percent, Settings, Texts
from appendload.config.column import NUMBER_KINDS, TIME_KINDS, Column
from appendload.config.database import FULL, Table
from appendload.config.downstream import Expect
from appendload.config.location import Location
from appendload.config.patterns import name_regex, time_in_path, time_regex
from appendload.config.reading import Reading
from appendload.text import shown, suggestion

# Raise this when the same bytes and settings would give other rows. Older loads then become stale.
READER_VERSION = 1
_CONTRACT = {"received_at", "timezone", "key", "order_by", "columns", "checks", "own_schema", "read"} | {
    "max_bad_rows",
    "duplicate_keys",
    "min_rows",
    "max_window",
    "extra_columns",
}


def _kind_of_source(given: Any) -> str:
    """The tags are blank, so that they do not show in the place of a mistake."""
    return " " if isinstance(given, Table) or (isinstance(given, dict) and {*Table.model_fields} & {*given}) else ""


class Feed(Settings):
    source: Annotated[Annotated[Location, Tag("")] | Annotated[Table, Tag(" ")], Discriminator(_kind_of_source)]
    received_at: str = "modified"
    timezone: str = "UTC"
    ready_marker: str | None = Field(None, pattern="^[^/]+$")
    columns: dict[str, Column] = Field(min_length=1)
    key: Texts = ()
    mode: Literal["upsert", "snapshot", "window"] = "upsert"
    window: str | None = None
    scope: Texts = ()
    snapshots: str | None = None
    order_by: Texts = ()
    deleted_when: str | None = None
    cover_despite_rejects: bool = False
    max_bad_rows: Count | Percent = 0
    duplicate_keys: Literal["fail", "last"] = "fail"
    min_rows: Count | None = None
    max_window: Count | Duration | None = None
    extra_columns: Literal["warn", "ignore", "fail"] = "warn"
    checks: dict[str, str] = Field(default_factory=dict)
    own_schema: str | None = Field(None, alias="schema", pattern=r"^[\w.]+:\w+$")
    read: Reading = Reading()
    expect: Expect = Expect()
    watermark: str | None = None
    lookback: Count | Duration | None = None
    reconcile_every: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_files(cls, given: Any) -> Any:
        """To the rule, a table is a supplier of deltas and now and then a snapshot, whose numbers have a point."""
        if not isinstance(given, dict) or not _kind_of_source(given.get("source")):
            return given
        if unfit := {"received_at", "ready_marker", "snapshots", "window", "order_by", "scope"} & {*given}:
            raise ValueError(f"{min(unfit)} applies only to files, not to a database source")
        if given.get("mode", "upsert") not in ("upsert", "upsert" if given.get("watermark") else "snapshot"):
            raise ValueError("a database source needs no mode: it is incremental with a watermark, else a snapshot")
        read = {"decimal": ".", **given.get("read", {})} if isinstance(given.get("read", {}), dict) else None
        return given | {"mode": "upsert", "snapshots": f"{FULL}/*", "read": read}

    @field_validator("received_at")
    @classmethod
    def _time_pattern(cls, pattern: str) -> str:
        if pattern != "modified":
            time_regex(pattern)
        return pattern

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'unknown time zone {shown(name)}. Use a name such as "Europe/Berlin"') from None
        return name

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        seen: set[str] = set()
        for name in self.columns:
            if not re.fullmatch(r"[^_\s\x00-\x1f][^\x00-\x1f]*", name):
                raise ValueError(f"column {shown(name)} must not be empty or start with _. Rename it and add an alias")
            if name.lower() in seen:
                raise ValueError(f"column {shown(name)} is declared twice; SQL names ignore case")
            seen.add(name.lower())
        named = {"key": self.key, "scope": self.scope, "order_by": self.order_by, "window": [self.window]}
        named["watermark"] = [self.watermark]
        for setting, names in named.items():
            if len(set(names)) < len(names):
                raise ValueError(f"{setting} names a column twice")
            for used in names:
                if used is not None and used not in self.columns:
                    raise ValueError(f"{setting} names {shown(used)}, not a column. {suggestion(used, self.columns)}")
        return self

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        kind = self.columns[self.window].kind if self.window in self.columns else None
        for wrong, message in (
            (self.mode == "window" and not self.window, 'mode = "window" needs window = "COLUMN"'),
            (self.mode != "window" and self.window, 'window needs mode = "window"'),
            (self.order_by and not self.key, "order_by picks among the versions of a key, so it needs key"),
            (self.order_by and self.covers, 'order_by cannot be combined with snapshots or a mode but "upsert"'),
            (self.scope and not self.covers, 'scope needs mode = "snapshot" or "window", or snapshots'),
            (self.max_window is not None and not self.window, 'max_window needs mode = "window"'),
            (isinstance(self.max_window, str) and kind not in TIME_KINDS, "max_window in time needs a date or time"),
            (isinstance(self.max_window, int) and kind not in NUMBER_KINDS, 'max_window needs a unit, as in "31d"'),
        ):
            if wrong:
                raise ValueError(message)
        return self

    @model_validator(mode="after")
    def _check_watermark(self) -> Self:
        column = self.columns.get(self.watermark or "")
        kind = column and not column.expr and column.kind
        for wrong, message in (
            (column and not isinstance(self.source, Table), "watermark needs source = { database = ..., table = ... }"),
            (column and not self.key, "watermark needs key, since rows are read more than once"),
            (column and kind not in ("int", *TIME_KINDS), "watermark must be an int, date or time column with no expr"),
            (not column and (self.lookback or self.reconcile_every), "lookback and reconcile_every need watermark"),
            (isinstance(self.lookback, str) and kind == "int", "lookback must be a number, as the watermark is an int"),
            (self.lookback and isinstance(self.lookback, int) and kind != "int", 'lookback needs a unit, as in "1h"'),
        ):
            if wrong:
                raise ValueError(message)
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
    def covers(self) -> bool:
        """Whether a batch can delete rows by leaving them out."""
        return self.mode != "upsert" or self.snapshots is not None

    @property
    def widest_window(self) -> timedelta | int | None:
        return times.duration(self.max_window) if isinstance(self.max_window, str) else self.max_window

    def nullable(self, name: str) -> bool:
        declared = self.columns[name].nullable
        return name not in self.key if declared is None else declared

    def is_snapshot(self, file: str) -> bool:
        return self.mode == "snapshot" or bool(self.snapshots and re.fullmatch(name_regex(self.snapshots), file))

    def path_time(self, source_key: str, file: str) -> datetime | None:
        """The time in a path. Digits in the source's own folders, which every file shares, do not count."""
        return time_in_path(self.received_at, source_key, self.zone, after=len(source_key) - len(file))

    def time_of(self, source_key: str, file: str, modified: datetime) -> datetime | None:
        """A file's received_at, or None if its path lacks the pattern."""
        return self.path_time(source_key, file) if self.timed_by_path else modified

    @cached_property
    def contract_settings(self) -> dict[str, Any]:
        """Defaults are left out, so that a release with a new setting makes no load stale."""
        settings = self.model_dump(mode="json", include=_CONTRACT, exclude_defaults=True)
        if self.key:
            settings["key"] = sorted(self.key)
        if self.max_window is not None:
            settings["window"] = self.window
        if not self.read.header:
            settings["positions"] = list(self.columns)
        return settings | {"reader": READER_VERSION}

    @cached_property
    def contract(self) -> str:
        return hashes.of_value(self.contract_settings, 12)

    def reading_as(self, settings: dict[str, Any]) -> "Feed":
        """A feed that gives the rows that a stored contract gave. It judges no file's size, as that goes by mode."""
        kept = {name: value for name, value in settings.items() if name not in ("reader", "window", "positions")}
        return Feed.model_validate(kept | {"source": "unused", "min_rows": 0, "max_window": None})
