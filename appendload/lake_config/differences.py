"""Says how two versions of some settings differ."""

import difflib
import json
from collections.abc import Iterator
from typing import Any

from appendload.text import printable

_LONGEST = 120


def _flat(settings: dict[str, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{start}{name}.")
        else:
            yield start + name, value


def _shown(settings: dict[str, Any], name: str) -> str:
    text = json.dumps(settings[name], default=str, ensure_ascii=False) if name in settings else "not set"
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def _shown_lines(lines: list[str]) -> str:
    return _shown({"sql": " ".join(line.strip() for line in lines)} if lines else {}, "sql")


def differences(place: str, here: dict[str, Any], in_lake: dict[str, Any]) -> list[str]:
    """A line for each setting that differs, and at least one line."""
    if "sql" in here and "sql" in in_lake:
        ours, theirs = here["sql"].splitlines(), in_lake["sql"].splitlines()
        found = [
            f"{place} line {start + 1}: {_shown_lines(ours[start:end])} here, "
            f"{_shown_lines(theirs[their_start:their_end])} in the lake"
            for kind, start, end, their_start, their_end in difflib.SequenceMatcher(None, ours, theirs).get_opcodes()
            if kind != "equal"
        ]
    else:
        mine, other = dict(_flat(here)), dict(_flat(in_lake))
        found = [
            f"{place}.{name}: {_shown(mine, name)} here, {_shown(other, name)} in the lake"
            for name in mine | other
            if json.dumps(mine.get(name), default=str) != json.dumps(other.get(name), default=str)
        ]
    return [printable(line) for line in found or [f"{place} is not the same as in the lake"]]
