"""The routes, and who may use them."""

import hmac
import os
import socket
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import duckdb
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from appendload.config import Config
from appendload.errors import AppendloadError, UsageError, raise_if_out_of_memory
from appendload.parallel import cores
from appendload.rule import sql_error
from appendload.rule.engine import time_limit
from appendload.serve.lake_views import BoundViews, LakeViews
from appendload.serve.replies import metrics_reply, rows_reply
from appendload.serve.request import DEFAULT_ROWS, MOST_ROWS, PageQuery, Relation
from appendload.store import Lake

TOKEN = "APPENDLOAD_API_TOKEN"
SECONDS = 30.0
_LOCAL = ("127.0.0.1", "localhost", "::1")
_OPTIONS = {
    "columns": "Names with commas between them.",
    "limit": f"Rows in a page: {DEFAULT_ROWS} by default, and at most {MOST_ROWS}.",
    "after": "As given in `next`.",
    "format": "json, csv or arrow. The last two give the next page in a Link header.",
}


def _error(code: int, message: str) -> Response:
    return JSONResponse({"error": message}, code, {"WWW-Authenticate": "Bearer"} if code == 401 else None)


def _documented(relation: Relation) -> dict[str, Any]:
    filters = {
        c: f"A {kind.lower()}. Also {c}.gt, .gte, .lt, .lte, and .null=true." for c, kind in relation.types.items()
    }
    every = filters | _OPTIONS | ({"as_of": "An ISO time."} if relation.is_feed else {})
    return {
        "parameters": [
            {"name": key, "in": "query", "description": text, "schema": {"type": "string"}}
            for key, text in every.items()
        ]
    }


def make_app(config: Config, lake: Lake, token: str | None) -> FastAPI:
    # FastAPI's own docs pages would fetch scripts from elsewhere.
    app = FastAPI(title="appendload", version="1", docs_url=None, redoc_url=None)
    views, replies, turns = LakeViews(config, lake), Counter[int](), threading.Semaphore(2 * cores())

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        given = request.headers.get("authorization", "").encode()
        if token and request.scope["path"] != "/healthz" and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            reply = _error(401, "Send the header Authorization: Bearer TOKEN.")
        elif not token and request.url.hostname not in _LOCAL:  # A web page could otherwise reach us by its own name.
            reply = _error(403, f"Without {TOKEN}, only 127.0.0.1 and localhost are served.")
        else:
            reply = await answer(request)
        replies[reply.status_code] += 1
        reply.headers["X-Content-Type-Options"] = "nosniff"
        return reply

    app.exception_handler(HTTPException)(lambda _, error: _error(error.status_code, error.detail))
    app.exception_handler(AppendloadError)(lambda _, error: _error(503, str(error)))

    def route_for(view: str) -> Callable[[Request], Response]:
        def rows(request: Request) -> Response:
            with views.now() as bound:
                return rows_of(bound, request)

        def rows_of(bound: BoundViews, request: Request) -> Response:
            try:
                query = PageQuery(bound.relations[view], request.query_params.multi_items())
                with turns, bound.session.db.cursor() as db, time_limit(db, SECONDS):
                    return rows_reply(request, query, db)
            except UsageError as error:
                return _error(400, str(error))
            except duckdb.InterruptException:
                return _error(504, f"The query took over {SECONDS:g} seconds. Narrow it with filters.")
            except duckdb.Error as error:
                raise_if_out_of_memory(error)
                return _error(400 if isinstance(error, duckdb.ConversionException) else 503, sql_error(error))

        return rows

    with views.now() as first:
        relations = first.relations
    for view, relation in relations.items():
        app.get(f"/v1/{view}", summary=f"Rows of {view}", openapi_extra=_documented(relation))(route_for(view))

    @app.get("/healthz", summary="200 while the lake can be read")
    def health() -> dict[str, bool]:
        try:
            with views.now():
                return {"ok": True}
        except AppendloadError:  # It needs no token, so it gives no detail.
            raise HTTPException(503, "The lake cannot be read.") from None

    @app.get("/metrics", summary="For Prometheus")
    def metrics() -> Response:
        with views.now() as bound:
            return metrics_reply(bound.feeds, replies)

    app.get("/", summary="The status page", response_class=HTMLResponse)(lambda: views.page())
    return app


def serve(config: Config, lake: Lake, host: str, port: int, ready: Callable[[str], None] | None) -> None:
    if not (token := os.environ.get(TOKEN)) and host not in _LOCAL:
        raise UsageError(f"Others could reach {host}. Set {TOKEN} to a long random text that they must send.")
    app = make_app(config, lake, token)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if ready:
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)).run([listener])
