"""Asks a web server for a file, through httpx. No message has the URL itself, which may be a secret."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from ssl import SSLCertVerificationError
from typing import NamedTuple

from appendload import times
from appendload.errors import StoreError, UsageError, extra
from appendload.sources.download import Download
from appendload.sources.tls import not_trusted, verifying_context
from appendload.store.base import Denied, Missing, Throttled, Transient
from appendload.store.retrying import retried
from appendload.text import printable

with extra("http"):
    import httpx

for _library in ("httpx", "httpcore"):  # They log URLs and headers.
    logging.getLogger(_library).setLevel(logging.WARNING)

_MOST_REDIRECTS = 10
# A file that is younger could change again within its second, and many servers make their ETag from that second too.
_OLD_ENOUGH = timedelta(seconds=2)


class Forbidden(Denied):
    """403. Some servers, such as S3, also say this of a file that is not there."""


class Address(NamedTuple):
    url: str
    shown: str


class Validators(NamedTuple):
    """What a server takes to tell that a file is unchanged. Each is empty if there is none to be trusted."""

    etag: str = ""
    last_modified: str = ""

    @property
    def conditions(self) -> dict[str, str]:
        if self.etag:
            return {"If-None-Match": self.etag}
        return {"If-Modified-Since": self.last_modified} if self.last_modified else {}


@dataclass(frozen=True)
class Body:
    sha256: str
    size: int
    answered: datetime
    """By the server's clock."""
    modified: datetime | None
    validators: Validators


def _time(header: str | None) -> datetime | None:
    with suppress(ValueError, TypeError, OverflowError):
        moment = parsedate_to_datetime(header or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _answered(reply: httpx.Response) -> datetime:
    return _time(reply.headers.get("Date")) or times.now().replace(microsecond=0)


def _pause_asked_for(reply: httpx.Response) -> float:
    header = reply.headers.get("Retry-After", "").strip()
    if header.isdecimal():
        return float(header)
    return max((until - _answered(reply)).total_seconds(), 0) if (until := _time(header)) else 0


def _validators(reply: httpx.Response) -> Validators:
    modified = _time(reply.headers.get("Last-Modified"))
    if modified and _answered(reply) - modified < _OLD_ENOUGH:
        return Validators()
    etag, last_modified = reply.headers.get("ETag", ""), reply.headers["Last-Modified"] if modified else ""
    return Validators(*(text if text.isascii() and len(text) < 500 else "" for text in (etag, last_modified)))


def _raise_unless_whole(reply: httpx.Response, shown: str) -> None:
    status = reply.status_code
    fault = f"{shown}: the server answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if status in (204, 404, 410):
        raise Missing(f"{fault}. Check the url.")
    if status in (401, 403):
        raise (Forbidden if status == 403 else Denied)(
            f"{fault}. Check headers, or the url's signature, then run again."
        )
    if status == 429 or (status in (202, 503) and "Retry-After" in reply.headers):
        wait = _pause_asked_for(reply)
        raise Throttled(f"{fault}{f', and asks us to wait {wait:,.0f} s' if wait else ''}.", wait)
    if status >= 500 or status in (202, 408, 425):
        raise Transient(f"{fault}.")
    if status not in (200, 203):
        raise StoreError(f"{fault}, and not with a whole file. Check the url and headers.")


@contextmanager
def _errors(shown: str) -> Iterator[None]:
    try:
        yield
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError):
        raise StoreError(f"{shown}: the url, a header or a redirect has characters that HTTP does not allow.") from None
    except httpx.HTTPError as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            if isinstance(cause := deeper, SSLCertVerificationError):
                raise not_trusted(shown, cause) from None
        reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else type(error).__name__
        raise Transient(f"{shown}: the server could not be reached, or broke off ({printable(reason)}).") from None


def _keeps_headers(first: httpx.URL, now: httpx.URL) -> bool:
    is_upgrade = (first.scheme, first.port, now.scheme, now.port) == ("http", None, "https", None)
    return first.host == now.host and (is_upgrade or (first.scheme, first.port) == (now.scheme, now.port))


class WebClient:
    def __init__(self, headers: dict[str, str], ca_file: Path | None, connections: int) -> None:
        self._headers = {name: value.strip() for name, value in headers.items()}
        if unfit := [name for name, value in self._headers.items() if not (name + value).isprintable()]:
            raise UsageError(f"The header {printable(unfit[0])} has a line break or another control character.")
        self._client = httpx.Client(
            verify=verifying_context(ca_file),
            timeout=httpx.Timeout(60, connect=15, pool=None),
            limits=httpx.Limits(max_connections=connections),
            headers={"User-Agent": "appendload", "Accept-Encoding": "identity"},
        )

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _ask(self, method: str, address: Address, conditions: dict[str, str]) -> Iterator[httpx.Response]:
        """Redirects are followed here, since httpx would send all headers but `Authorization` on to another host."""
        with _errors(address.shown):
            first = url = httpx.URL(address.url)
            for _ in range(_MOST_REDIRECTS):
                headers = conditions | (self._headers if _keeps_headers(first, url) else {})
                with self._client.stream(method, url, headers=headers) as reply:
                    if not reply.has_redirect_location:
                        yield reply
                        return
                if (url := url.join(reply.headers["Location"])).scheme != "https" and first.scheme == "https":
                    raise StoreError(f"{address.shown}: the server redirects to a url with no TLS, which is refused.")
        raise StoreError(f"{address.shown}: the server redirects more than {_MOST_REDIRECTS} times.")

    def get(self, address: Address, known: Validators, target: Path) -> Body | None:
        """Writes the file to `target`. None if the server says that it is the one that is known."""
        return retried(lambda: self._get(address, known, target))

    def _get(self, address: Address, known: Validators, target: Path) -> Body | None:
        with self._ask("GET", address, known.conditions) as reply:
            if reply.status_code != httpx.codes.NOT_MODIFIED or not known.conditions:
                _raise_unless_whole(reply, address.shown)
                return self._body(reply, address, target)
        if known.etag or self._is_still_from(address, known.last_modified, reply):
            return None
        return self._get(address, Validators(), target)

    def _is_still_from(self, address: Address, last_modified: str, reply: httpx.Response) -> bool:
        """An older file that was put back is "not modified since" too."""
        if "Last-Modified" not in reply.headers:
            with self._ask("HEAD", address, {}) as reply:
                if not reply.is_success:
                    return True
        return _time(reply.headers.get("Last-Modified", last_modified)) == _time(last_modified)

    def _body(self, reply: httpx.Response, address: Address, target: Path) -> Body:
        """Gzip stays as it came: the readers notice a cut one and limit its size, and httpx does neither."""
        if reply.headers.get("Content-Encoding", "").lower() in ("br", "deflate", "compress"):
            raise StoreError(f"{address.shown}: the server compresses it in a way that was not asked for.")
        with Download(target) as copy:
            for block in reply.iter_raw():
                copy.write(block)
        modified = _time(reply.headers.get("Last-Modified"))
        return Body(copy.sha256, copy.size, _answered(reply), modified, _validators(reply))

    def confirms(self, address: Address, validators: Validators) -> bool:
        """Whether they would spare a download. Some servers make up new ones for each answer."""
        with suppress(StoreError), self._ask("GET", address, validators.conditions) as reply:
            return reply.status_code == httpx.codes.NOT_MODIFIED
        return False
