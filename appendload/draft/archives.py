"""Finds the different tables in an archive. Each becomes a feed, with `read.member`."""

import re
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from appendload.config import Reading, plain_name
from appendload.config.patterns import escaped
from appendload.draft.meaning import snake_case
from appendload.formats import members
from appendload.formats.faults import BadFile, Notes

_MEMBERS = 200


def _headers_by_member(file: str, path: Path, scratch: Path, read: dict[str, Any]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    with suppress(BadFile):
        for member in islice(members(path, file, Reading.model_validate(read), scratch, Notes()), _MEMBERS):
            if not member.name:
                break
            found[member.name] = set()
            with suppress(BadFile):
                found[member.name] = set(map(plain_name, member.open(Notes()).guess_headers()))
    return found


def _glob(member: str) -> str:
    """Folders and figures change from one archive to the next."""
    stem, dot, suffix = member.rpartition("/")[2].partition(".")
    return re.sub("[0-9][-_0-9]*[0-9]|(?<=[-_])[0-9]", "*", escaped(stem)) + dot + escaped(suffix)


def _common_start(texts: list[str]) -> str:
    return "".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*texts, strict=False)))


def _one_glob(globs: list[str], others: list[str]) -> list[str]:
    """One glob for all of `globs`, if there is one that matches none of the `others`."""
    start, end = _common_start(globs), _common_start([glob[::-1] for glob in globs])[::-1]
    merged = f"{start.rstrip('*')}*{end.lstrip('*')}"
    if len(globs) == 1 or "[" in merged or any(fnmatchcase(other, merged) for other in others):
        return globs
    return [merged]


def archive_tables(archives: list[tuple[str, Path]], scratch: Path, read: dict[str, Any]) -> dict[str, str]:
    """The `read.member` of each table, by a name for it. Empty unless most of the files hold several tables."""
    if "member" in read or read.get("header") is False:
        return {}
    headers: dict[str, set[str]] = {}
    tables: dict[str, list[str]] = defaultdict(list)
    in_files = []
    for file, path in archives:
        own = {
            _glob(member): found for member, found in reversed(_headers_by_member(file, path, scratch, read).items())
        }
        in_files.append(own.keys())
        headers |= own
    for glob, names in sorted(headers.items()):
        alike = (first for first in tables if len(headers[first] & names) >= 0.8 * len(headers[first] | names))
        tables[next(alike, glob)].append(glob)
    mixed = sum(sum(not own.isdisjoint(globs) for globs in tables.values()) > 1 for own in in_files)
    if 2 * mixed < len(archives):
        return {}
    found: dict[str, str] = {}
    for globs in tables.values():
        for glob in _one_glob(globs, [other for other in headers if other not in globs]):
            name = snake_case(glob.partition(".")[0]).encode("ascii", "ignore").decode()[:20] or "table"
            found[f"{name}_{len(found) + 1}" if name in found else name] = glob
    return found
