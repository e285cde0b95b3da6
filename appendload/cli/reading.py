"""Commands that only read the lake."""

import sys
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from appendload import times
from appendload.cli.app import AsJson, ConfigPath, Feeds, app, project
from appendload.cli.output import as_json, show, show_table
from appendload.cli.results import write_result
from appendload.text import counted

_GLANCE = ("loaded", "failed", "pending", "stale", "superseded", "repeat", "retracted", "rows", "rejected_rows")


class Form(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def show_status(status: dict[str, Any]) -> None:
    feeds = status["feeds"]
    counts = [name for name in _GLANCE if name in ("loaded", "failed", "rows") or any(feed[name] for feed in feeds)]
    rows = [
        [feed["feed"], feed["mode"], *(feed[name] for name in counts), _when(feed["newest"]) or "nothing yet"]
        for feed in feeds
    ]
    show_table(["feed", "mode", *counts, "newest (UTC)"], rows)
    for feed in feeds:
        name = feed["feed"]
        for failure in feed["failures"]:
            show(f"\nFailed: {name}: {failure['error']}")
            show(
                f"  See its bad rows:  appendload sql \"from {_view(name)} where _delivery = '{failure['delivery']}'\""
            )
            show(f"  Once it is mended: {failure['command']}")
        if feed["pending"]:
            show(f"\n{name}: {counted(feed['pending'], 'delivery')} copied but not loaded. Run: appendload load {name}")


def _view(feed: str) -> str:
    return f'\\"{feed}_rejects\\"' if "-" in feed else f"{feed}_rejects"


def _when(iso: str | None) -> str:
    return times.brief(datetime.fromisoformat(iso)) if iso else ""


@app.command()
def status(context: typer.Context, feeds: Feeds = None, config: ConfigPath = None, json: AsJson = False) -> None:
    """Show each feed at a glance, then what failed and what to do."""
    found = project(context, config).status(feeds)
    if json:
        print(as_json(found, indent=2))
    else:
        show_status(found)


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL.")],
    config: ConfigPath = None,
    form: Annotated[Form, typer.Option("--format", help="How to print the result.")] = Form.table,
    json: AsJson = False,
    raw: Annotated[bool, typer.Option("--raw", help="In CSV, leave text that looks like a formula as it is.")] = False,
) -> None:
    """Query the lake with DuckDB SQL.

    A feed F has the views F (current rows), F_versions and F_rejects. The view deliveries covers all feeds.
    """
    with project(context, config)._session().ready_for(query) as db:
        write_result(db.execute(query), "json" if json else form, sys.stdout, raw)
