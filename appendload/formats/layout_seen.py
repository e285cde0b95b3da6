"""What a reader found out about a file's lines."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appendload.formats.faults import BadFile
    from appendload.formats.text.dialect import Dialect


@dataclass
class LayoutSeen:
    """Each mapping is by the sheet's name, which is "" in a file without sheets."""

    dialect: "Dialect | None" = None
    names: list[str] = field(default_factory=list)
    """The headers of the table that is being read."""
    places: dict[str, int] = field(default_factory=dict)
    header_lines: dict[str, int] = field(default_factory=dict)
    not_records: dict[str, list[int]] = field(default_factory=dict)
    """The lines that were proven to be totals, remarks and the like."""
    skips: list[str] = field(default_factory=list)
    """Patterns for the first of those that records follow."""
    footer: tuple[int, str] | None = None
    """The line at which the others start, and a pattern for it."""
    misquoted: dict[int, "BadFile"] = field(default_factory=dict)
    """The lines that are bad rows by themselves, whatever their quotes would take in."""
