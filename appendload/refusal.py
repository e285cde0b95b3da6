"""Why a file was refused, as data. The message, `--json`, the ledger and `init` are all made from it."""

import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypedDict

from appendload.text import printable

Code = Literal[
    "ambiguous_column",
    "ambiguous_value",
    "bad_rows",
    "check",
    "damaged",
    "dialect",
    "doubtful_line",
    "duplicate_key",
    "empty",
    "encoding",
    "encrypted",
    "extra_column",
    "format",
    "limit",
    "member",
    "missing_column",
    "received_at",
    "records",
    "sheet",
    "stated_figure",
]


class Fix(NamedTuple):
    """A setting that would settle a refusal."""

    setting: str
    """Its dotted name within a feed, such as `read.footer`."""
    value: Any = None
    """None if only the user can know it."""
    when: str = ""
    """Which reading of the file it stands for, such as "to leave it out"."""


class StoredFix(TypedDict):
    setting: str
    value: Any
    when: str


class Refusal(TypedDict):
    """`fixes` are alternatives, the likeliest first. With none, only the supplier can mend the file."""

    code: Code
    line: int | None
    fixes: list[StoredFix]


def advice(fixes: Iterable[Fix]) -> str:
    """As in `set read.skip = '^Total' to leave it out, or read.footer = "" to load it`."""
    choices = []
    for setting, value, when in fixes:
        assignment = setting if value is None else f"{setting} = {_as_toml(value)}"
        choices.append(f"{assignment} {when}".rstrip())
    return "set " + ", or ".join(choices)


def _as_toml(value: Any) -> str:
    is_pattern = isinstance(value, str) and ("\\" in value or '"' in value or value.startswith("^"))
    if is_pattern and "'" not in value and value.isprintable():
        return f"'{value}'"
    return printable(json.dumps(value, ensure_ascii=False))
