"""Where a lake or a supplier's files are."""

import os
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from appendload.config.base import Settings
from appendload.config.patterns import SUPPLIER, WILDCARD, supplier_regex, with_files
from appendload.config.variables import VARIABLE, expand
from appendload.errors import UsageError


class Location(Settings):
    url: str = Field(min_length=1)
    endpoint_url: str | None = None
    profile: str | None = None
    region: str | None = None
    role_arn: str | None = None
    requester_pays: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(re.match(r"\w+://[^/]*@", url) for url in (self.url, self.endpoint_url or "")):
            raise ValueError("must not hold credentials. They come from the usual AWS chain")
        if len(SUPPLIER.findall(self.url)) > 1:
            raise ValueError("may have {supplier} only once")
        if any(
            "${" in str(value) for value in self.model_dump().values()
        ):  # The rest is checked once they are filled in.
            return self
        if self.is_s3 and not re.fullmatch(r"s3://[A-Za-z0-9._-]+(/.*)?", self.url):
            raise ValueError("must be s3://bucket/path or a local path")
        if self.endpoint_url and not re.match(r"https?://[^/]", self.endpoint_url):
            raise ValueError("endpoint_url must start with http:// or https://")
        if not self.is_s3 and (extra := self.model_fields_set - {"url"}):
            raise ValueError(f"{min(extra)} applies only to an s3:// url")
        return self

    def expanded(self, environment: Mapping[str, str] = os.environ) -> "Location":
        """With its variables filled in. Raises `UsageError` if one is not set, or the result is wrong."""
        given = self.model_dump(exclude_unset=True)
        filled = {
            name: expand(value, environment) if isinstance(value, str) else value for name, value in given.items()
        }
        if SUPPLIER.search(filled["url"]) and not SUPPLIER.search(self.url):
            raise UsageError("{supplier} must stand in the config's source itself, not in the value of a variable.")
        try:
            return Location.model_validate(filled)
        except ValidationError as error:
            raise UsageError(f"A source: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None

    @property
    def key_regex(self) -> str | None:
        """Matches the `source_key` of this source's files, whatever the environment. None if it cannot be told.

        A variable stands for any text. So with one, `{supplier}` is found by counting folders from the end.
        """
        pieces = VARIABLE.split(with_files(self.path.removeprefix("./")))[::2]
        if len(pieces) == 1 and not WILDCARD.search(pieces[0]):  # A file, or a folder.
            return supplier_regex(pieces[0].removesuffix("/")) + ("(?:/.*)?" if pieces[0] else ".*")
        if len(pieces) > 1 and "**" in pieces[-1] and pieces[-1].lstrip("/").startswith("{supplier}"):
            return None
        rest = (
            ("(?:.*/)?" if piece[:1] == "/" else ".*") + supplier_regex(piece.removeprefix("/"))[4:]
            for piece in pieces[1:]
        )
        return supplier_regex(pieces[0]) + "".join(rest) + (".*" if len(pieces) > 1 and pieces[-1] in ("", "/") else "")

    @property
    def scheme(self) -> str:
        """Such as "s3://", or "" for a local path."""
        start, mark, _ = self.url.partition("://")
        return start + mark if mark and "${" not in start else ""

    @property
    def is_s3(self) -> bool:
        return self.scheme == "s3://"

    @property
    def bucket(self) -> str:
        return self.url.split("/")[2]

    @property
    def path(self) -> str:
        """The part below the bucket or host, or the local path."""
        return "/".join(self.url.split("/")[3:]) if self.scheme else self.url
