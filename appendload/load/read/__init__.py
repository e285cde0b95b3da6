"""Reads a delivery's bytes as batches of cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from appendload.load.faults import Notes
from appendload.load.read.cells import Cells
from appendload.load.read.delimited import read_delimited
from appendload.load.read.encoding import as_utf8
from appendload.load.read.header import Headers

__all__ = ["Cells", "Headers", "Member", "members"]


@dataclass(frozen=True)
class Member:
    """One table: the file itself, or a member of an archive. It can be read more than once."""

    name: str
    read: Callable[[Notes], Iterator[Cells]]


def members(path: Path, headers: Headers, scratch: Path, notes: Notes) -> Iterator[Member]:
    text = as_utf8(path, headers.feed.read.encoding, scratch / "text", notes)
    yield Member("", lambda found: read_delimited(text, headers, found))
