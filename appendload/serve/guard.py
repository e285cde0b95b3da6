"""What every request goes through: who may ask, whether the lake is there, and how a fault is answered."""

import base64
import hmac
import logging
from collections import Counter
from contextlib import suppress

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from appendload.errors import AppendloadError, describe_bug, memory_errors
from appendload.serve.lake_views import LakeViews
from appendload.serve.page.rendering import error_page

log = logging.getLogger(__name__)

TOKEN = "APPENDLOAD_API_TOKEN"
LOCAL = ("127.0.0.1", "localhost", "::1")
UNHEALTHY = "The lake cannot be read whole. The status page says why."  # /healthz needs no token, so it has no detail.


def error_reply(request: Request, code: int, message: str) -> Response:
    is_browser = "text/html" in request.headers.get("accept", "")
    reply = HTMLResponse(error_page(code, message), code) if is_browser else JSONResponse({"error": message}, code)
    for challenge in ("Bearer", 'Basic realm="appendload", charset="UTF-8"') if code == 401 else ():
        reply.headers.append("WWW-Authenticate", challenge)
    return reply


def _token_in(header: str) -> bytes:
    scheme, _, given = header.strip().partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2].strip()
    return given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Guard:
    def __init__(self, app: ASGIApp, views: LakeViews, token: str | None, replies: Counter[int]) -> None:
        self._app, self._views, self._token, self._replies = app, views, token, replies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        has_begun = False

        async def counting(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                self._replies[message["status"]] += 1
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        is_head = scope["method"] == "HEAD"  # The server leaves the body out.
        scope = {**scope, "method": "GET" if is_head else scope["method"], "is_head": is_head}
        try:
            with memory_errors():
                answer = await self._refusal(Request(scope)) or self._app
                await answer(scope, receive, counting)
            return
        except AppendloadError as error:
            code, message = 503, UNHEALTHY if scope["path"] == "/healthz" else str(error)
        except Exception as error:
            log.exception("A request to %s broke off", scope["path"])
            code, message = 500, describe_bug(error)
        # A reply that has begun is left unfinished. The server then breaks the connection, so the client knows.
        if not has_begun:
            await error_reply(Request(scope), code, message)(scope, receive, counting)

    async def _refusal(self, request: Request) -> Response | None:
        if not self._token and request.url.hostname not in LOCAL:  # A web page could otherwise reach us by its name.
            return error_reply(request, 403, f"Without {TOKEN}, only 127.0.0.1 and localhost are served.")
        if self._token and request.scope["path"] != "/healthz":
            given = _token_in(request.headers.get("authorization", ""))
            if not hmac.compare_digest(given, self._token.encode()):
                return error_reply(
                    request, 401, "Send the header Authorization: Bearer TOKEN, or the token as a password."
                )
        if not self._views.is_fresh:
            await run_in_threadpool(self._views.refresh)
        return None
