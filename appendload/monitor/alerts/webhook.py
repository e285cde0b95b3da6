"""Calls a URL that is a secret. No message shows any part of it, nor the server's answer, which may quote it."""

import base64
import json
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from appendload.errors import StoreError, UsageError
from appendload.sources.tls import verifying_context

SECONDS = 15
_REFUSED = re.compile(rb'"ok"\s*:\s*false|delivery failed|HTTP error|type="password"', re.IGNORECASE)
"""What Slack's API, a Teams connector and a login page answer with 200."""


class _NoRedirects(HTTPRedirectHandler):
    """A POST that is redirected turns into a GET, and the message would count as delivered."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def call(setting: str, url: str, body: dict[str, Any] | None = None) -> None:
    """A POST of `body`, or a GET. It is tried once, as a call that timed out may have arrived."""
    try:
        opener = build_opener(_NoRedirects, HTTPSHandler(context=verifying_context(None)))
        with opener.open(_request(url, body), timeout=SECONDS) as reply:
            if body and _REFUSED.search(reply.read(1000)):
                raise StoreError(
                    f"alerts.{setting} says that it has not delivered the message. The next sync tries again."
                )
    except HTTPError as error:
        error.close()
        raise StoreError(f"alerts.{setting} answered {error.code}. The next sync tries again.") from None
    except ValueError:
        raise UsageError(f"alerts.{setting} must be an http:// or https:// URL.") from None
    except (OSError, HTTPException) as error:
        cause = type(getattr(error, "reason", error)).__name__
        raise StoreError(f"alerts.{setting} could not be reached ({cause}). The next sync tries again.") from None


def _request(url: str, body: dict[str, Any] | None) -> Request:
    parts, headers = urlsplit(url.strip()), {"User-Agent": "appendload"}
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("not a web address")
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    if body:
        headers["Content-Type"] = "application/json"
    return Request(parts._replace(netloc=host).geturl(), json.dumps(body).encode() if body else None, headers)
