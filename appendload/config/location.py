"""Where a lake or a supplier's files are."""

import os
import re
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, model_validator

from appendload.config import web_url
from appendload.config.base import Duration, Settings, Texts
from appendload.config.patterns import SUPPLIER, WILDCARD, escaped, supplier_regex, with_files
from appendload.config.variables import VARIABLE, expand
from appendload.errors import UsageError

_S3 = {"endpoint_url", "profile", "region", "role_arn", "external_id", "anonymous", "requester_pays"}
_S3_WRITING = {"server_side_encryption", "kms_key_id", "raw_storage_class"}
_WEB = {"headers", "first_date", "ask_again", "connections"}
_SETTINGS_BY_SCHEME = {
    "s3://": _S3 | _S3_WRITING,
    "sftp://": {"key_file", "known_hosts", "password", "passphrase", "connections"},
    "ftp://": {"password", "connections"},
    "ftps://": {"password", "ca_file", "connections"},
    "http://": _WEB,
    "https://": _WEB | {"ca_file"},
    "az://": {"account", "endpoint_url", "anonymous"},
    "gs://": {"endpoint_url", "anonymous"},
    "imaps://": {"password", "token", "ca_file", "senders", "trust_from_line"},
}
_WITH_USER = ("sftp://", "ftp://", "ftps://", "imaps://")
RCLONE = "rclone:"
_SENDER = re.compile(r"(\*?|[^\s@/*]+)@[^\s@/*]+")
_ACCESS_POINT = r"arn:[a-z-]+:s3:[a-z0-9-]*:[0-9]{12}:accesspoint[/:][A-Za-z0-9.-]+"
_BUCKET = re.compile(rf"{_ACCESS_POINT}|[^/]*")
# A raw copy is read again at once when it has to be loaded or checked, so it cannot go straight to an archive.
StorageClass = Literal[
    "STANDARD", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR", "REDUCED_REDUNDANCY"
]


def is_url(text: str) -> bool:
    """If not, it is a local path."""
    return "://" in text or text.startswith(RCLONE)


class Location(Settings):
    """`_SETTINGS_BY_SCHEME` says which settings each kind of URL takes."""

    url: str = Field(min_length=1, repr=False)
    endpoint_url: str | None = None
    profile: str | None = None
    region: str | None = None
    role_arn: str | None = None
    requester_pays: bool = False
    external_id: str | None = Field(default=None, repr=False)
    anonymous: bool = False
    server_side_encryption: Literal["AES256", "aws:kms", "aws:kms:dsse"] | None = None
    kms_key_id: str | None = None
    raw_storage_class: StorageClass | None = None
    account: str | None = None
    key_file: str | None = None
    known_hosts: str | None = None
    password: str | None = Field(default=None, repr=False)
    passphrase: str | None = Field(default=None, repr=False)
    token: str | None = Field(default=None, repr=False)
    senders: Texts | dict[str, Texts] = ()
    trust_from_line: bool = False
    ca_file: str | None = None
    connections: int = Field(default=3, ge=1, le=64)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    first_date: date | None = None
    ask_again: Duration = "7d"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_secrets(self, info: ValidationInfo) -> Self:
        user = r"[^/]*:[^/]*" if self.scheme in _WITH_USER else r"[^/?]*"
        url = VARIABLE.sub("x", self.url)
        if re.match(rf"\w+://{user}@", url) or re.match(r"\w+://[^/]*@", self.endpoint_url or ""):
            if self.scheme in _WITH_USER:
                raise ValueError('must not hold credentials. Set password = "${NAME}" beside url')
            advice = "Give them in headers" if self.is_web else "They come from the usual AWS chain"
            raise ValueError(f"must not hold credentials. {advice}")
        if self.scheme == RCLONE and not re.match(r"rclone:[\w.+@][\w.+@ -]*:", url):
            raise ValueError("must be rclone:REMOTE:path, with a remote that `rclone listremotes` shows")
        secrets = {"password": self.password, "passphrase": self.passphrase, "token": self.token}
        for name, value in () if info.context else secrets.items():
            if value is not None and not re.fullmatch(r"\$\{\w+(:-)?\}", value):
                raise ValueError(f'{name} must come from the environment, as in "${{NAME}}"')
        return self

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if len(SUPPLIER.findall(self.url)) > 1:
            raise ValueError("may have {supplier} only once")
        if (
            not info.context
            and (self.is_web or self.first_date)
            and web_url.has_year(self.url) != bool(self.first_date)
        ):
            raise ValueError("time codes such as %Y%m%d in the url, and first_date = 2026-01-31, need each other")
        if not info.context and any("${" in (url or "") for url in (self.url, self.endpoint_url)):
            return self  # The rest is checked once they are filled in.
        if self.is_s3 and not re.fullmatch(rf"s3://({_ACCESS_POINT}|[A-Za-z0-9._-]+)(/.*)?", self.url):
            raise ValueError("must be s3://bucket/path or a local path")
        if self.endpoint_url and not re.match(r"https?://[^/]", self.endpoint_url):
            raise ValueError("endpoint_url must start with http:// or https://")
        if extra := self.model_fields_set - {"url"} - _SETTINGS_BY_SCHEME.get(self.scheme, set()):
            fitting = [scheme for scheme, names in _SETTINGS_BY_SCHEME.items() if min(extra) in names]
            raise ValueError(f"{min(extra)} applies only to a url that starts with {' or '.join(fitting)}")
        for wrong, message in (
            (self.external_id and not self.role_arn, "external_id needs role_arn"),
            (self.anonymous and (self.role_arn or self.profile), "anonymous takes no profile or role_arn"),
            (self.kms_key_id and self.server_side_encryption == "AES256", 'kms_key_id needs "aws:kms", not "AES256"'),
        ):
            if wrong:
                raise ValueError(message)
        return self

    @model_validator(mode="after")
    def _check_mailbox(self) -> Self:
        if self.scheme != "imaps://":
            return self
        named = self.senders if isinstance(self.senders, dict) else {"any": self.senders}
        entries = [entry for own in named.values() for entry in own]
        if not all(map(_SENDER.fullmatch, entries)):
            raise ValueError('senders must be the senders that you trust, as in ["ann@acme.com", "*@bolt.com"]')
        if not all(name and "/" not in name and name.isprintable() for name in named):
            raise ValueError("each supplier in senders needs a name that could be a folder's")
        has_shape = re.fullmatch(r"[^/]+@[^/]+/[^*?{]+?(/\{supplier\})?(/[^/{]*)?", VARIABLE.sub("x", self.url)[8:])
        if not has_shape:
            raise ValueError("must be imaps://user@host/FOLDER/*.csv, or imaps://user@host/FOLDER/{supplier}/*.csv")
        return self

    def expanded(self, environment: Mapping[str, str] = os.environ) -> "Location":
        """With its variables filled in. Raises `UsageError` if one is not set, or the result is wrong."""
        given = self.model_dump(exclude_unset=True)
        filled = {
            name: expand(value, environment) if isinstance(value, str) else value for name, value in given.items()
        }
        if self.headers:
            filled["headers"] = {name: expand(value, environment) for name, value in self.headers.items()}
        if SUPPLIER.search(filled["url"]) and not SUPPLIER.search(self.url):
            raise UsageError("{supplier} must stand in the config's source itself, not in the value of a variable.")
        try:
            return Location.model_validate(filled, context="expanded")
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
        if self.url.startswith(RCLONE):
            return RCLONE
        start, mark, _ = self.url.partition("://")
        return start + mark if mark and "${" not in start else ""

    @property
    def is_s3(self) -> bool:
        return self.scheme == "s3://"

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http://", "https://")

    @property
    def bucket(self) -> str:
        """Or the host, with its user and port, or rclone's remote."""
        if self.scheme == RCLONE:
            return self.url.split(":")[1]
        found = _BUCKET.match(self.url.removeprefix(self.scheme))
        return found[0] if found else ""

    @property
    def path(self) -> str:
        """The part below the bucket or host, or the local path. For the web, a glob of its files' names."""
        if self.is_web or self.first_date:
            return web_url.TIME_CODE.sub("*", escaped(web_url.file_template(self.url)))
        return self.url[len(self.scheme + self.bucket) + 1 :] if self.scheme else self.url
