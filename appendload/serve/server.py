"""Puts the routes together, and listens."""

import os
import socket
from collections import Counter
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from appendload.config import Config
from appendload.errors import UsageError
from appendload.serve.described import openapi
from appendload.serve.guard import LOCAL, TOKEN, UNHEALTHY, Guard, error_reply
from appendload.serve.lake_views import LakeViews
from appendload.serve.page_routes import add_page_routes, overview_of
from appendload.serve.replies import metrics_reply
from appendload.serve.row_routes import add_row_routes
from appendload.store import Lake


def make_app(config: Config, lake: Lake, token: str | None) -> FastAPI:
    # FastAPI's own description could not follow the config, and its docs pages fetch scripts from elsewhere.
    # A redirect would name http:// and this host, which is wrong behind a proxy.
    app, views, replies = FastAPI(openapi_url=None, redirect_slashes=False), LakeViews(config, lake), Counter[int]()
    app.add_middleware(Guard, views, token, replies)
    app.exception_handler(HTTPException)(lambda request, error: error_reply(request, error.status_code, error.detail))
    add_row_routes(app, views)
    add_page_routes(app, views)

    @app.get("/healthz")
    def health(request: Request) -> Response:
        with views.now() as bound:
            return error_reply(request, 503, UNHEALTHY) if bound.lost or bound.faults else JSONResponse({"ok": True})

    @app.get("/metrics")
    def metrics() -> Response:
        with views.now() as bound:
            return metrics_reply(bound.feeds, overview_of(views, bound).problems, replies)

    @app.get("/openapi.json")
    def description() -> Response:
        with views.now() as bound:
            return JSONResponse(openapi(bound.relations.values()))

    return app


def serve(config: Config, lake: Lake, host: str, port: int, ready: Callable[[str], None] | None) -> None:
    if not (token := os.environ.get(TOKEN, "").strip()) and host not in LOCAL:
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
