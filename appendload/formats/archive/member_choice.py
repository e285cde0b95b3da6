"""Decides which members of an archive are read, and which of the others deserve a warning."""

import csv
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
_NEVER_DATA = re.compile(r"(^|/)(\._|~\$|__MACOSX/)|\.(pdf|md|docx|png|jpe?g|md5|sha1|sha256|sig)$", re.IGNORECASE)
_DATA_START = re.compile(rb"PAR1|Obj\x01|ORC[\x00-\x1f]|PK\x03\x04|\x1f\x8b|\s*\[\s*\{|\{[^\n]*\}\s*\n\{")


def matches(label: str, glob: str) -> bool:
    """Whether `read.member` names the member, by its whole path or by the end of it."""
    parts = label.split("/")
    ends = ("/".join(parts[place:]) for place in range(len(parts)))
    return any(end == glob or fnmatchcase(end, glob.removeprefix("./")) for end in ends)


def is_archive(name: str) -> bool:
    return bool(_ARCHIVE.search(name)) and not _HIDDEN.search(name)


def to_read(members: list[Packed], picked: bool) -> list[Packed]:
    """The data members. If there are none, web pages will do; and if `read.member` has `picked` them, anything."""
    files = [one for one in members if one.is_file]
    visible = [one for one in files if not _HIDDEN.search(one.name)]
    if ordinary := [one for one in visible if not _NOT_DATA.search(one.name)]:
        return ordinary
    return (visible or files) if picked else [one for one in visible if _PAGE.search(one.name)]


def has_data(member: Packed) -> bool:
    """Whether a member that is passed over starts as a table does."""
    if not member.is_file or _NEVER_DATA.search(member.name):
        return False
    try:
        start = next(filter(None, member.blocks()), b"")[: 1 << 16]
    except UNPACK_ERRORS:
        return False
    if _DATA_START.match(start) or re.search(rb"</t[dh]>\s*<t[dh][\s>]", start, re.IGNORECASE):
        return True
    lines = [line for line in start.replace(b"\0", b"").decode("latin-1").splitlines() if line.strip()][:20]
    if len(lines) < 2:
        return False
    if re.search(r"\.[ct]sv$", member.name, re.IGNORECASE):
        return True
    for delimiter in ",;\t|":
        widths = {len(cells) for cells in csv.reader(lines, delimiter=delimiter)}
        if len(widths) == 1 and widths != {1} and f"{delimiter} " not in lines[0]:  # Prose has a space there.
            return True
    return False
