"""The routes of the status page."""

from dataclasses import replace

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse

from appendload.errors import UsageError
from appendload.explain.key import explain_key
from appendload.monitor import problems
from appendload.monitor.problem import Problem, id_of
from appendload.serve.bound_views import BoundViews
from appendload.serve.lake_views import LakeViews
from appendload.serve.page.calendar import worst_first
from appendload.serve.page.delivery import delivery_pages
from appendload.serve.page.feed import FeedPages
from appendload.serve.page.overview import Overview
from appendload.serve.page.rendering import Pages


def overview_of(views: LakeViews, bound: BoundViews) -> Overview:
    """With the faults that only the server knows of."""
    faults = [("broken", why) for why in bound.faults.values()]
    if views.config_fault:
        faults.append(("config", f"{views.config_fault} The config that was read before is still in force."))
    known = bound.overview()
    own = [Problem(id_of(name, why), name, why, "appendload status") for name, why in faults]
    return replace(known, problems=problems.worst_first([*own, *known.problems]))


def add_page_routes(app: FastAPI, views: LakeViews) -> None:
    def pages(bound: BoundViews, feed: str | None = None) -> Pages:
        if feed is not None and feed not in bound.config.feeds:
            raise HTTPException(404, "There is no such feed.")
        return Pages(overview_of(views, bound), is_served=True)

    @app.get("/", response_class=HTMLResponse)
    def overview() -> str:
        with views.now() as bound:
            return pages(bound).whole("overview", served=[*map(bound.described, bound.relations)])

    @app.get("/feeds/{feed}", response_class=HTMLResponse)
    def one_feed(feed: str, request: Request) -> str:
        return feed_page(feed, None, request)

    @app.get("/feeds/{feed}/suppliers/{supplier:path}", response_class=HTMLResponse)
    def one_supplier(feed: str, supplier: str, request: Request) -> str:
        return feed_page(feed, supplier, request)

    def feed_page(feed: str, supplier: str | None, request: Request) -> str:
        asked = request.query_params
        with views.now() as bound, bound.own_session() as session:
            site = pages(bound, feed)
            of_feed = FeedPages(session, feed, site.overview)
            supplier = supplier if supplier in (None, *of_feed.suppliers) else str(supplier).strip()
            if supplier not in (None, *of_feed.suppliers):
                raise HTTPException(404, "That feed has no such supplier.")
            if day := asked.get("day"):
                events = worst_first([event for event in of_feed.events(supplier) if str(event.day) == day])
                return site.whole("day", title=day, name=feed, supplier=supplier, day=day, events=events)
            return site.whole(
                "supplier" if supplier else "feed",
                title=supplier or feed,
                of_feed=of_feed,
                feed=of_feed.page(supplier, asked.get("before")),
                search=asked.get("search", ""),
                order=asked.get("sort", ""),
                served=bound.described(feed) if feed in bound.relations and not supplier else None,
            )

    @app.get("/feeds/{feed}/deliveries/{delivery}", response_class=HTMLResponse)
    def one_delivery(feed: str, delivery: str) -> str:
        with views.now() as bound, bound.own_session() as session:
            found = pages(bound, feed)
            if not (
                known := next((other for other in session.feed(feed).deliveries if other.delivery == delivery), None)
            ):
                raise HTTPException(404, "That feed has no such delivery.")
            [page] = delivery_pages(session, feed, [known], found.overview.audience)
            return found.whole("delivery", title=known.file, page=page)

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
