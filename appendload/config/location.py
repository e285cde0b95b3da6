"""Where a lake or a supplier's files are."""

import re
from typing import Any, Self

from pydantic import Field, model_validator

from appendload.config.base import Settings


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
        if self.is_s3 and not re.fullmatch(r"s3://[A-Za-z0-9._-]+(/.*)?", self.url):
            raise ValueError("must be s3://bucket/path or a local path")
        if self.endpoint_url and not re.match(r"https?://[^/]", self.endpoint_url):
            raise ValueError("endpoint_url must start with http:// or https://")
        if not self.is_s3 and (extra := self.model_fields_set - {"url"}):
            raise ValueError(f"{min(extra)} applies only to an s3:// url")
        return self

    @property
    def scheme(self) -> str:
        """Such as "s3://", or "" for a local path."""
        start, mark, _ = self.url.partition("://")
        return start + mark if mark else ""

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
