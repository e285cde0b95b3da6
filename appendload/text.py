"""Keeps other people's text as text in messages and terminals."""

import difflib
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from appendload.errors import UsageError

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that a terminal will show rather than obey."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def shown(value: object, limit: int = 80) -> str:
    """A value as it appears in a message: quoted, printable and short."""
    text = str(value)
    return '"' + printable(text[:limit]) + ("..." if len(text) > limit else "") + '"'


def some(items: Iterable[str], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    listed = [printable(item) for item in items]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith(("ry", "py")) else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def in_bytes(size: int) -> str:
    for unit, name in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return counted(size, "byte")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to follow "there is no such word"."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word, known, n=1, cutoff=0.5):
        return f"Did you mean {shown(nearest[0])}?"
    return f"Choose from: {some(known, 30)}." if known else "None is configured."


def chosen(asked: str | Iterable[str] | None, known: Iterable[str], what: str) -> list[str]:
    """The names asked for, or all that are known if none is."""
    names = list(dict.fromkeys([asked] if isinstance(asked, str) else asked or known))
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"There is no {what} {shown(unknown[0])}. {suggestion(unknown[0], known)}")
    return names


def of_supplier(supplier: str | None) -> str:
    """How a message about one supplier starts."""
    return f"supplier {printable(supplier)}: " if supplier else ""


def as_names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """For an argument that takes one name or several."""
    return (given,) if isinstance(given, str) else tuple(given or ())


_COMMAND = re.compile(
    r"\bappendload (?=(?:accept|check|compact|drop|erase|expire|explain|load|materialize|plan|publish|reprocess|restore"
    r"|retract|run|sql|status|sync|validate|verify)\b)"
)


def naming_config(config: Path, text: str) -> str:
    """Puts `-c CONFIG` into each command in the text."""
    return _COMMAND.sub(lambda start: f"{start[0]}-c {shlex.quote(str(config))} ", text)
