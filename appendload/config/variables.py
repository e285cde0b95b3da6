"""`${VAR}` and `${VAR:-default}` in the config's strings."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from appendload.errors import UsageError
from appendload.text import shown

VARIABLE = re.compile(r"\$\$\{|\$\{([^}]*)\}?")
_UNDERSTOOD = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^{]*))?\}", re.DOTALL)
_REQUIRED_OF_TARGET = ("from", "database", "table", "iceberg", "delta")


class UnsetVariable(UsageError):
    """The config uses a variable that has no value and no default."""


def _parts(found: re.Match[str]) -> tuple[str, str | None]:
    """The variable's name and its default."""
    if understood := _UNDERSTOOD.fullmatch(found[0]):
        return understood[1], understood[2]
    # Only the start is shown, as the rest may be a password.
    start = re.match(r"\$\{\w*\W?", found[0])
    raise UsageError(
        f"The config has {shown(start[0] + '...' if start else '${')}, which is not ${{NAME}} or ${{NAME:-default}}. "
        "For the characters ${ themselves, write $${."
    )


def expand(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """As in a shell, a default also stands in for a variable that is empty. `$${` stands for `${` itself."""

    def value(found: re.Match[str]) -> str:
        if found[0] == "$${":
            return "${"
        name, default = _parts(found)
        if default is not None:
            return environment.get(name) or default
        if name not in environment:
            raise UnsetVariable(f"The config uses {found[0]}, which is not set. Export {name} and run again.")
        return environment[name]

    return VARIABLE.sub(value, text)


def variables_in(value: Any) -> set[str]:
    """The names that a setting or a table of settings uses. Raises `UsageError` for a form that is not understood."""
    if isinstance(value, str):
        return {_parts(found)[0] for found in VARIABLE.finditer(value) if found[0] != "$${"}
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return set().union(*map(variables_in, inner))


def without_defaults(text: str) -> str:
    """A default may be a password."""
    return VARIABLE.sub(lambda found: found[0] if found[0] == "$${" else f"${{{_parts(found)[0]}}}", text)


def expand_settings(value: Any, environment: Mapping[str, str] = os.environ, place: tuple[str, ...] = ()) -> Any:
    """The config with its variables filled in, except in sources, keys, targets and alerts, which wait until used."""
    if _is_expanded_when_used(place):
        variables_in(value)
        return value
    if _is_switched_off(value, environment, place):
        # Its variables need not be set. Of the settings that use one, only the required ones stay, as they are written.
        kept = {name: inner for name, inner in value.items() if not variables_in(inner) or name in _REQUIRED_OF_TARGET}
        return kept | {"enabled": False}
    if isinstance(value, dict):
        return {name: expand_settings(inner, environment, (*place, name)) for name, inner in value.items()}
    if isinstance(value, list):
        return [expand_settings(inner, environment, place) for inner in value]
    return expand(value, environment) if isinstance(value, str) else value


def _is_switched_off(value: Any, environment: Mapping[str, str], place: tuple[str, ...]) -> bool:
    if len(place) != 2 or place[0] != "publish" or not isinstance(value, dict) or "enabled" not in value:
        return False
    try:
        return not TypeAdapter(bool).validate_python(expand_settings(value["enabled"], environment))
    except ValidationError:  # It is reported with the config's other mistakes.
        return False


def values_used(value: Any, place: tuple[str, ...]) -> dict[str, str]:
    """The variables that `expand_settings` takes from the environment for this part of the config."""
    if _is_expanded_when_used(place):
        return {}
    if isinstance(value, dict):
        parts = (values_used(inner, (*place, name)) for name, inner in value.items())
        return {name: text for part in parts for name, text in part.items()}
    return {name: os.environ[name] for name in sorted(variables_in(value)) if name in os.environ}


def _is_expanded_when_used(place: tuple[str, ...]) -> bool:
    match place:
        case ("feeds", _, "source" | "decrypt") | ("feeds", _, "suppliers", _, "source" | "decrypt"):
            return True
        case ("publish", _, "database" | "iceberg" | "delta" | "catalog") | ("alerts", "webhook" | "heartbeat"):
            return True
    return False
