"""TOML text, with doubts as comments. Other people's text stays text in both."""

import json
import re
import textwrap
from datetime import date
from typing import Any

from appendload.text import printable


def without_variables(text: str) -> str:
    """The config reads `${X}` from the environment, and `$${X}` as it stands."""
    return text.replace("${", "$${")


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", text)


def toml_key(name: str) -> str:
    """The config fills in no variables in a key, so `${` stays as it is."""
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else _quoted(name)


class AsWritten(str):
    """A text whose `${X}` is meant as a variable."""


def _toml(value: Any) -> str:
    if isinstance(value, AsWritten):
        return _quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_key(name)} = {_toml(inner)}" for name, inner in value.items()) + " }"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return without_variables(f"'{value}'")
    return without_variables(_quoted(value))


class ConfigText:
    """The lines of TOML written so far, and the doubts that the user should check."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.doubts: list[str] = []

    def doubt(self, about: str, text: str) -> None:
        self.doubts.append(printable(f"{about}: {text}"))
        self.lines += textwrap.wrap(printable(f"CHECK: {text}"), 110, initial_indent="# ", subsequent_indent="#   ")

    def extend(self, other: "ConfigText") -> None:
        self.lines += other.lines
        self.doubts += other.doubts

    def suggest(self, name: str, value: Any, reason: str) -> None:
        """Writes a setting as a comment, for the user to switch on."""
        self.lines.append(f"# {name} = {_toml(value)}  # {reason}")

    def set(self, name: str, value: Any, doubt: str = "", within: str = "") -> None:
        """Writes the doubt, if any, and then the setting, unless it is empty. `within` is the start of a dotted key."""
        if doubt:
            self.doubt(within + name, doubt)
        if value:
            self.lines.append(f"{within}{toml_key(name)} = {_toml(value)}")
