"""What can be wrong with a file, or worth knowing about it."""

import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from appendload.errors import DataError, raise_if_machine_is_short
from appendload.formats.layout_seen import LayoutSeen
from appendload.text import printable

ASK_SUPPLIER = "Ask the supplier for a corrected file"


class BadFile(DataError):
    """The whole delivery fails. The message says why and what to do; the caller adds the file's name.

    Readers make one from whatever a library raises. If that was a lack of memory or disk, the file is not to blame, so
    making one raises `StoreError`.
    """

    def __init__(self, message: str, line: int | None = None) -> None:
        raise_if_machine_is_short(sys.exception())
        super().__init__(message)
        self.line = line


class Fault(NamedTuple):
    """One reason to reject a record. `place` is the record's index in its batch."""

    place: int
    column: str | None
    value: str | None
    reason: str


class Stated(NamedTuple):
    """A figure in a trailer, as it is written."""

    line: int
    text: str


@dataclass
class Trailer:
    """What the patterns of `control` found in one file, by setting. Only a format that has lines looks for any."""

    looked_for: bool = False
    figures: dict[str, list[Stated]] = field(default_factory=dict)


@dataclass
class Notes:
    """Recorded with the load: warnings, and what was detected in the file, such as its delimiter."""

    warnings: list[str] = field(default_factory=list)
    detected: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""
    trailer: Trailer = field(default_factory=Trailer)
    layout: LayoutSeen = field(default_factory=LayoutSeen)

    def warn(self, message: str) -> None:
        message = printable(self.prefix + message)
        if message not in self.warnings and len(self.warnings) < 20:
            self.warnings.append(message)

    def of_member(self, name: str) -> "Notes":
        """The notes for one member of an archive. Warnings are shared; `detected` is kept for the first 20 members."""
        if not name:
            return self
        members = self.detected.setdefault("members", {})
        return Notes(self.warnings, members.setdefault(name, {}) if len(members) < 20 else {}, f"in {name}, ")
