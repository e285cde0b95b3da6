"""The routes below `/v1`."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

import duckdb
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from appendload.errors import StoreError, UsageError, raise_if_out_of_memory
from appendload.parallel import cores
from appendload.rule import sql_error
from appendload.rule.engine import time_limit
from appendload.serve import export
from appendload.serve.bound_views import BoundViews
from appendload.serve.lake_views import LakeViews
from appendload.serve.paged_views import PagedViews
from appendload.serve.replies import rows_reply
from appendload.serve.request import Filters, PageQuery, Relation

SECONDS = 30.0
_MOST_DOWNLOADS = 8
_OFTEN = 30  # Requests for a feed's current rows, with no load between them, after which they are copied.


def add_row_routes(app: FastAPI, views: LakeViews) -> None:
    turns, downloads = threading.Semaphore(2 * cores()), threading.Semaphore(_MOST_DOWNLOADS)

    paged_views = PagedViews()

    @app.get("/v1")
    def index() -> Response:
        with views.now() as bound:
            return JSONResponse({"relations": [*map(bound.described, bound.relations)]})

    @app.get("/v1/{view}")
    def rows(request: Request) -> Response:
        with views.now() as bound, _answering_faults():
            query = PageQuery(_relation(bound, request), request.query_params.multi_items())
            paged_views.tidy()
            with turns, ExitStack() as reading:
                if not query.relation.has_key and not query.token:
                    with bound.session.db.cursor() as db, time_limit(db, SECONDS):
                        reply = rows_reply(request, query, db, query.source)
                        if "link" not in reply.headers:  # One page has it all.
                            return reply
                        query.token = paged_views.start(bound, db, query.source, query.relation.order)
                paged = query.token and reading.enter_context(paged_views.use(query.token, query.source, bound))
                db = reading.enter_context((paged.bound if paged else bound).session.db.cursor())
                reading.enter_context(time_limit(db, SECONDS))
                source = paged.table if paged else reading.enter_context(_source(bound, db, query))
                return rows_reply(request, query, db, source)

    @app.get("/v1/{view}/export")
    def download(request: Request) -> Response:
        with ExitStack() as cleanup, _answering_faults():
            bound = cleanup.enter_context(views.now())
            query = Filters(_relation(bound, request), request.query_params.multi_items())
            if (form := query.options.get("format", "csv")) not in export.FORMATS:
                raise UsageError("format must be csv or parquet.")
            if query.options.keys() & {"limit", "after"}:
                raise UsageError("An export has every row, so it takes neither limit nor after.")
            if not downloads.acquire(blocking=False):
                raise StoreError(f"{_MOST_DOWNLOADS} downloads are under way. Ask again when one has ended.")
            cleanup.callback(downloads.release)
            chunks = _chunks(cleanup.enter_context(bound.session.db.cursor()), query, form)
            begun = chain([next(chunks)], () if request.scope["is_head"] else chunks)  # An early fault gets a status.
            return export.StreamedDownload(begun, query.relation.name, form, query.is_raw, cleanup.pop_all())


def _chunks(db: duckdb.DuckDBPyConnection, query: Filters, form: str) -> Iterator[bytes]:
    if form == "csv":
        return export.csv_chunks(db.execute(query.every_row(), query.values), query.columns, query.is_raw)
    return export.parquet_chunks(db.sql(query.every_row(), params=query.values))  # `execute` would hold every row.


def _relation(bound: BoundViews, request: Request) -> Relation:
    view = request.path_params["view"]
    if view in bound.faults:
        raise StoreError(bound.faults[view])
    if view not in bound.relations:
        raise HTTPException(404, "That is not served. /v1 lists what is.")
    return bound.relations[view]


@contextmanager
def _source(bound: BoundViews, db: duckdb.DuckDBPyConnection, query: PageQuery) -> Iterator[str]:
    """Without a copy, each page of `as_of` would rank every row again."""
    is_past = "as_of" in query.options
    if is_past and "after" not in query.options:
        yield query.source
        return
    with bound.copies.of(db, query.source, query.relation.order, 1 if is_past else _OFTEN) as source:
        yield source


@contextmanager
def _answering_faults() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise HTTPException(400, str(error)) from None
    except duckdb.InterruptException:
        raise HTTPException(504, f"The query took over {SECONDS:g} seconds. Narrow it with filters.") from None
    except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as OSError.
        raise_if_out_of_memory(error)
        raise HTTPException(400 if isinstance(error, duckdb.ConversionException) else 503, sql_error(error)) from None
