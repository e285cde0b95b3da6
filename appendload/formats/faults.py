"""What can be wrong with a file, or worth knowing about it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from appendload.detected import Detected
from appendload.errors import DataError, raise_if_machine_is_short
from appendload.formats.layout_seen import LayoutSeen
from appendload.refusal import Code, Fix, Refusal, StoredFix, advice
from appendload.text import printable

ASK_SUPPLIER = "Ask the supplier for a corrected file"


class BadFile(DataError):
    """The whole delivery is refused. The message is the `problem` and the `fixes`, without the file's name.

    Readers make one from whatever a library raises. If that was a lack of memory or disk, the file is not to blame, so
    making one raises `StoreError`.
    """

    def __init__(
        self, problem: str, line: int | None = None, code: Code = "damaged", fixes: Sequence[Fix] = ()
    ) -> None:
        raise_if_machine_is_short(sys.exception())
        settings = advice(fixes)
        super().__init__(f"{problem} {settings[0].upper()}{settings[1:]}." if fixes else problem)
        self.problem, self.line, self.code, self.fixes = problem, line, code, list(fixes)

    def within(self, place: str) -> "BadFile":
        """The same refusal, saying where in the file it arose: "in sheet 2, "."""
        return BadFile(place + self.problem, self.line, self.code, self.fixes)

    def or_set(self, *fixes: Fix) -> "BadFile":
        """The same refusal, with more settings that could settle it."""
        return BadFile(self.problem, self.line, self.code, [*self.fixes, *fixes])

    @property
    def refusal(self) -> Refusal:
        fixes = [StoredFix(setting=setting, value=value, when=when) for setting, value, when in self.fixes]
        return Refusal(code=self.code, line=self.line, fixes=fixes)


class Fault(NamedTuple):
    """One reason to reject a record. `place` is the record's index in its batch."""

    place: int
    column: str | None
    value: str | None
    reason: str
    fixes: tuple[Fix, ...] = ()
    """The settings under which it may be no fault."""
    is_near_miss: bool = False
    """Whether the value is clearly of its column's type, as `2.50 DR` is."""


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
    detected: Detected = field(default_factory=Detected)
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
