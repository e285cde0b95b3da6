"""The `read` settings that the user gives to `init`."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from appendload.config import Reading
from appendload.errors import UsageError
from appendload.text import printable, shown, suggestion

_LISTS = ("encoding", "nulls", "widths")


def _mistake(name: str, value: Any) -> str:
    """What is wrong with one setting. Empty if nothing is."""
    if name not in Reading.setting_names():
        return f"There is no read setting {shown(name)}. {suggestion(name, Reading.setting_names())}"
    try:
        Reading.model_validate({name: value}).model_dump_json()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must").replace("tuple", "list")
        if first["type"] == "string_pattern_mismatch":
            reason = "it must be " + ("1 to 8 ASCII characters" if name == "delimiter" else "one ASCII character")
        return f"read.{name} cannot be {shown(value)}: {printable(reason)}."
    except ValueError:
        return f"read.{name} cannot be {shown(value)}: it is not valid text."
    return ""


def checked(read: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that have a value. Raises `UsageError` for an unknown name or a wrong value."""
    for name, value in read.items():
        if mistake := _mistake(str(name), value):
            raise UsageError(mistake)
    try:
        valid = Reading.model_validate(dict(read)).model_dump(mode="json", exclude_none=True)
    except ValidationError as error:
        raise UsageError(f"read: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    return {name: valid[name] for name, value in read.items() if value is not None}


def from_options(options: Iterable[str]) -> dict[str, Any]:
    """The settings in options such as `header=false`. A value is TOML, or else bare text."""
    read: dict[str, Any] = {}
    for option in options:
        name, equals, text = option.partition("=")
        name = name.strip().removeprefix("read.")
        if not equals:
            raise UsageError(f"--read {shown(option)} needs a value. Write NAME=VALUE, as in --read records=orders.")
        if name in read:
            raise UsageError(f'--read has {shown(name)} twice. For several values, give a list such as \'["a", "b"]\'.')
        meanings: list[Any] = []
        for toml in (text, f"[{text}]") if name == "widths" else (text,):
            with suppress(tomllib.TOMLDecodeError, RecursionError):
                meanings.append(tomllib.loads(f"value = {toml}")["value"])
        if name in _LISTS and text.startswith("[") and not meanings:
            raise UsageError(
                f"--read {name}: {shown(text)} is not a TOML list. Write it as '[\"a\", \"b\"]' or '[3, 4]'."
            )
        meanings.append(text)
        if name == "delimiter":
            meanings = ["\t" if meaning in ("\\t", "tab") else meaning for meaning in meanings]
        read[name] = next((meaning for meaning in meanings if not _mistake(name, meaning)), meanings[0])
    return checked(read)


def with_options(message: str, settings: Iterable[str]) -> str:
    """Adds how to give `init` those of the settings, such as `read.sheet`, that it takes."""
    options = {"read": "--read {1}=VALUE", "decrypt": "--with {0}.{1}=VALUE"}
    paths = (setting.split(".") for setting in dict.fromkeys(settings))
    given = [options[path[0]].format(*path) for path in paths if path[0] in options]
    return f"{message} To give init a setting, add {' or '.join(given)}." if given else message
