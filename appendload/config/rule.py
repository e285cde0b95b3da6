"""The settings that decide which of the loaded rows are current. Changing them changes the views at once."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from appendload.config.base import Duration, Percent, Regex, Settings, Texts
from appendload.config.hold import Hold


class AppliedAfterCheckpoint:
    """Marks a setting that is applied to a checkpoint's rows in each query, so a change keeps the checkpoint."""


class Rule(Settings):
    """Every setting here is part of what identifies a checkpoint or a built table, unless it is marked otherwise."""

    mode: Literal["upsert", "snapshot", "window"] = "upsert"
    window: str | None = None
    scope: Texts = ()
    snapshots: str | None = None
    # SQL can depend on the clock, so its result is never stored.
    deleted_when: Annotated[str | None, AppliedAfterCheckpoint] = None
    cover_despite_rejects: bool = False
    window_span: Annotated[int, Field(gt=0, strict=True)] | Duration | None = None
    hold_shrink: Percent | None = None
    hold: Hold = Hold()
    revision: Regex | None = None
    when_removed: Literal["keep", "withdraw"] = "keep"

    @field_validator("revision")
    @classmethod
    def _check_revision(cls, pattern: str | None) -> str | None:
        if pattern is None or pattern == "modified":
            return pattern
        if re.compile(pattern).groups != 1:
            raise ValueError("""must be "modified", or have one group in brackets, as in '_v([0-9]+)'""")
        # DuckDB and Spark run it too.
        if re.search(r"\(\?(?!:|i[):])|\\[1-9Z]|[*+?}]\+", re.sub(r"\\[^1-9Z]", "x", pattern)):
            raise ValueError("must not use look-around, named groups or back-references")
        return pattern

    @property
    def has_snapshots(self) -> bool:
        return self.mode == "snapshot" or self.snapshots is not None

    @property
    def covers(self) -> bool:
        """Whether a batch can delete rows by leaving them out."""
        return self.has_snapshots or self.mode == "window"

    @property
    def has_spans(self) -> bool:
        """Whether what a batch covers depends on the values in its rows."""
        return bool(self.scope or self.window)

    @property
    def settings(self) -> dict[str, Any]:
        """All that a table built from the feed's views depends on, beside the contract.

        Defaults are left out, so that a release with a new setting keeps every cache.
        """
        return self.model_dump(exclude_defaults=True)

    @property
    def checkpoint_settings(self) -> dict[str, Any]:
        """All that a checkpoint depends on, beside the contract."""
        fields = type(self).model_fields
        return {
            name: value for name, value in self.settings.items() if AppliedAfterCheckpoint not in fields[name].metadata
        }
