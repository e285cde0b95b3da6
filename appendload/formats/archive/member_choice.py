"""Decides which members of an archive are read."""

import re
from fnmatch import fnmatchcase

from appendload.formats.archive.archives import UNPACK_ERRORS, Packed

_HIDDEN = re.compile(r"(^|/)(\.(?!\.?/)|~\$|__MACOSX/)")
_NOT_DATA = re.compile(
    r"(^|/)(_SUCCESS|Thumbs\.db|desktop\.ini|(readme|licen[cs]e|manifest)(\.\w+)?)$"
    r"|\.(pdf|md|docx?|html?|png|jpe?g|md5|sha1|sha256|sig|asc)$",
    re.IGNORECASE,
)
_PAGE = re.compile(r"\.html?$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.\w+)$", re.IGNORECASE)


def matches(label: str, glob: str) -> bool:
    """Whether `read.member` names the member, by its whole path or by the end of it."""
    parts = label.split("/")
    ends = ("/".join(parts[place:]) for place in range(len(parts)))
    return any(end == glob or fnmatchcase(end, glob.removeprefix("./")) for end in ends)


def is_archive(name: str) -> bool:
    return bool(_ARCHIVE.search(name)) and not _HIDDEN.search(name)


def to_read(members: list[Packed], picked: bool) -> list[Packed]:
    """The data members. If there are none, web pages will do; and if `read.member` has `picked` them, anything."""
    files = [member for member in members if member.is_file]
    visible = [member for member in files if not _HIDDEN.search(member.name)]
    if ordinary := [member for member in visible if not _NOT_DATA.search(member.name)]:
        return ordinary
    return (visible or files) if picked else [member for member in visible if _PAGE.search(member.name)]


def first_line(member: Packed) -> bytes:
    """Empty unless it could be a table's header."""
    try:
        start = next(filter(None, member.blocks()), b"")[: 1 << 16] if member.is_file else b""
    except UNPACK_ERRORS:
        return b""
    line = start.partition(b"\n")[0].strip()
    return line if re.search(rb"[,;\t|]", line) else b""
