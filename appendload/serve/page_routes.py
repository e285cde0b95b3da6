"""The routes of the status page."""

from dataclasses import replace

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse

from appendload.errors import UsageError
from appendload.explain.key import explain_key
from appendload.monitor.problems import Problem, id_of
from appendload.serve.bound_views import BoundViews
from appendload.serve.described import listed
from appendload.serve.lake_views import LakeViews
from appendload.serve.page.delivery import delivery_page
from appendload.serve.page.feed import feed_page
from appendload.serve.page.overview import Overview
from appendload.serve.page.rendering import Pages


def overview_of(views: LakeViews, bound: BoundViews) -> Overview:
    """With the faults that only the server knows of."""
    faults = [("broken", why) for why in bound.faults.values()]
    if views.config_fault:
        faults.append(("config", f"{views.config_fault} The config that was read before is still in force."))
    known = bound.overview()
    own = [Problem(id_of(name, why), name, why, "appendload status") for name, why in faults]
    return replace(known, problems=sorted([*own, *known.problems], key=lambda problem: problem.rank))


def add_page_routes(app: FastAPI, views: LakeViews) -> None:
    def pages(bound: BoundViews, feed: str | None = None) -> Pages:
        if feed is not None and feed not in bound.config.feeds:
            raise HTTPException(404, "There is no such feed.")
        return Pages(overview_of(views, bound), is_served=True)

    @app.get("/", response_class=HTMLResponse)
    def overview() -> str:
        with views.now() as bound:
            return pages(bound).whole("overview", served=[*map(listed, bound.relations.values())])

    @app.get("/feeds/{feed}", response_class=HTMLResponse)
    def one_feed(feed: str, request: Request) -> str:
        with views.now() as bound, bound.own_session() as session:
            found = pages(bound, feed)
            page = feed_page(session, feed, found.overview, request.query_params.get("before"))
            return found.whole("feed", title=feed, feed=page, served=_served(bound, feed))

    @app.get("/feeds/{feed}/deliveries/{delivery}", response_class=HTMLResponse)
    def one_delivery(feed: str, delivery: str) -> str:
        with views.now() as bound, bound.own_session() as session:
            found = pages(bound, feed)
            if not (
                known := next((other for other in session.feed(feed).deliveries if other.delivery == delivery), None)
            ):
                raise HTTPException(404, "That feed has no such delivery.")
            return found.whole("delivery", title=known.file, page=delivery_page(session, feed, known))

    @app.get("/feeds/{feed}/explain", response_class=HTMLResponse)
    def look_up(feed: str, request: Request) -> HTMLResponse:
        values = {column: text for column, text in request.query_params.items() if text.strip()}
        with views.now() as bound, bound.own_session() as session:
            if feed not in bound.config.feeds or feed not in bound.relations:
                raise HTTPException(404, "Only a feed that api.relations lists can be looked up.")
            found, fault = None, None if values else "Give a value for at least one column."
            try:
                found = explain_key(session, feed, values) if values else None
            except UsageError as error:
                fault = str(error)
            page = pages(bound).whole("explain", title=feed, name=feed, values=values, found=found, fault=fault)
            return HTMLResponse(page, 400 if fault else 200)


def _served(bound: BoundViews, feed: str) -> object:
    return listed(bound.relations[feed]) if feed in bound.relations else None
