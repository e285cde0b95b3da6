"""The settings that the user gives to `init` to reach and decrypt the files."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import ValidationError

from appendload.config import Feed
from appendload.config.variables import VARIABLE
from appendload.draft.config_text import AsWritten, ConfigText, without_variables
from appendload.errors import UsageError

_NOT_TEXT = ("anonymous", "requester_pays", "connections", "first_date", "trust_from_line")


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def from_with_options(options: Iterable[str]) -> dict[str, Any]:
    """The settings in options such as `key_file=id` or `headers.X-Key=${KEY}`. No value is shown: it may be secret."""
    settings: dict[str, Any] = {}
    for option in options:
        name, equals, text = option.partition("=")
        if not equals:
            raise UsageError("--with takes NAME=VALUE, as in --with key_file=id_ed25519.")
        value: Any = text
        if name in _NOT_TEXT or text.startswith(("[", "{ ")):
            with suppress(tomllib.TOMLDecodeError):
                value = tomllib.loads(f"value = {text}")["value"]
        table, dot, inner = name.strip().partition(".")
        known = settings.get(table)
        settings[table] = (known if isinstance(known, dict) else {}) | {inner: value} if dot else value
    return settings


def _as_written(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_written(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_written(inner) for inner in value]
    return AsWritten(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Access:
    source: dict[str, Any]
    decrypt: Any

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """A header may be a secret, and `init` would store it."""
        headers = given.get("headers")
        for name, value in headers.items() if isinstance(headers, Mapping) else ():
            if re.search("auth|key|token|secret|cookie|pass", name, re.IGNORECASE) and not VARIABLE.search(str(value)):
                raise UsageError(
                    f"Give the header as a variable, so that it is not stored: 'headers.{name}=${{NAME}}'."
                )
        return cls({name: value for name, value in given.items() if name != "decrypt"}, given.get("decrypt"))

    def feed_to_sample(self, url: str) -> Feed:
        """It waits for no file to settle, since nothing is loaded."""
        source = {"url": url if is_web(url) else without_variables(url), **self.source}
        settings = {"source": source, "columns": {"unknown": "string"}, "settle": "0s", "decrypt": self.decrypt}
        try:
            return Feed.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(part for part in map(str, first["loc"][1:]) if re.fullmatch(r"\w+", part))
            where = "The source" if place in ("", "source") else place
            raise UsageError(f"{where}: {first['msg'].removeprefix('Value error, ').rstrip('.')}.") from None

    def write(self, draft: ConfigText, url: str) -> None:
        """A web URL may have variables, for a token. In any other, `${` is part of a name."""
        written = AsWritten(url) if is_web(url) else url
        draft.set("source", {"url": written, **_as_written(self.source)} if self.source else written)
        draft.set("decrypt", _as_written(self.decrypt))
