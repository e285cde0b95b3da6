"""Describes a file format. Each format's module makes a `Format`, and `registry.FORMATS` lists them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from appendload.config import Reading
from appendload.formats.cells import Cells
from appendload.formats.faults import Notes
from appendload.formats.header import Headers


@dataclass(frozen=True)
class PlainFile:
    """A file that is ready for its reader: unpacked and, if it is text, in UTF-8."""

    path: Path
    settings: Reading
    count_unpacked: Callable[[int], None]
    """Counts bytes towards `read.max_unpacked_mb`, for a format that has its own compression."""
    check_unpacked: Callable[[int], None] = lambda size: None
    """As `count_unpacked`, but given the total so far, so that reading the file again does not count twice."""


@dataclass(frozen=True)
class Format:
    names: tuple[str, ...]
    """The values of `read.format` that allow this format. Messages use the first."""
    is_text: bool
    """A text file is converted to UTF-8 before it is passed to any of the functions below."""
    recognise: Callable[[bytes, str], bool]
    """Whether a file is in this format, given its first bytes and its name."""
    read: Callable[[PlainFile, Headers, Notes], Iterator[Cells]]
    """Yields the declared columns in batches, or raises `BadFile`. It may be called again for the same file."""
    guess_headers: Callable[[PlainFile], list[str]]
    """The file's likely headers, for drafting a config when no columns are declared yet."""
