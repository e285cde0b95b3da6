"""Commands that only read the lake."""

import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final

import typer

from appendload import times
from appendload.cli.app import AsJson, Feeds, Suppliers, app, project
from appendload.cli.output import say, show, show_next_command, show_table, warnings_said
from appendload.cli.results import print_result, prompt, warn_if_guarded
from appendload.results import DeliveryCounts, Status
from appendload.tabular import as_json
from appendload.text import counted, in_bytes, of_supplier, printable

_GLANCE: Final = (
    "loaded",
    "failed",
    "pending",
    "held",
    "stale",
    "superseded",
    "repeat",
    "retracted",
    "withdrawn",
    "rows",
    "rejected_rows",
)


class Form(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def show_status(status: Status) -> None:
    feeds = status["feeds"]
    counts = [name for name in _GLANCE if name in ("loaded", "failed", "rows") or any(feed[name] for feed in feeds)]
    marks = ["mark"] if any(feed["mark"] is not None for feed in feeds) else []

    def row(label: str, mode: str, item: DeliveryCounts, mark: object = None) -> list[object]:
        figures = [*(dict(item)[name] for name in counts), _when(item["newest"]) or "nothing yet"]
        return [label, mode, *figures, *["" if mark is None else str(mark)] * len(marks)]

    rows = []
    for feed in feeds:
        rows.append(row(feed["feed"], feed["mode"], feed, feed["mark"]))
        rows += [row(f"  {supplier['supplier']}", supplier["mode"], supplier) for supplier in feed["suppliers"]]
    show_table(["feed", "mode", *counts, "newest (UTC)", *marks], rows)
    if sizes := [[feed["feed"], *map(in_bytes, feed["bytes"].values())] for feed in feeds]:
        show("")
        show_table(["stored", *feeds[0]["bytes"]], sizes)
    for feed in feeds:
        name = feed["feed"]
        for failure in feed["failures"]:
            show(f"\nFailed: {name}: {of_supplier(failure['supplier'])}{failure['error']}")
            if failure["rejected_rows"]:
                query = f"from {_view(name)} where _delivery = '{failure['delivery']}'"
                show(f'  See its bad rows:  appendload sql "{query}"')
            show_next_command(failure["command"])
        if feed["held_back"]:
            show(f"\n{name}: {printable(feed['held_back'])}")
        if feed["stale"]:
            show(f"\n{name}: {counted(feed['stale'], 'delivery')} stale. Run: appendload reprocess {name}")
        if feed["pending"]:
            show(f"\n{name}: {counted(feed['pending'], 'delivery')} copied but not loaded. Run: appendload load {name}")
    if unwatched := [feed["feed"] for feed in feeds if not feed["is_watched"]]:
        show(f"\nNot watched for silence: {', '.join(unwatched)}. expect.schedule says when files are due.")
    for table in status["tables"]:
        built = f"built {_when(table['built_at'])}" if table["built_at"] else "never built"
        state = f"out of date. Run: appendload materialize {table['name']}" if table["out_of_date"] else "up to date."
        show(f"\nTable {table['name']}: {built}, {state}")
    for problem in status["broken_views"]:
        show(f"\n{problem}")
    for name in status["other_feeds"]:
        show(f"\nThe feed {name} is in the lake and not in this config.")
        show(f'  If it was renamed, give its new table formerly = ["{name}"]. To remove it: appendload drop {name}')


def _view(feed: str) -> str:
    return f'\\"{feed}_rejects\\"' if "-" in feed else f"{feed}_rejects"


def _when(iso: str | None) -> str:
    return times.brief(datetime.fromisoformat(iso)) if iso else ""


@app.command()
def status(
    context: typer.Context,
    feeds: Feeds = None,
    supplier: Suppliers = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the status page.")] = None,
    json: AsJson = False,
) -> None:
    """Show each feed at a glance, then what failed and what to do."""
    found = project(context).status(feeds, supplier=supplier, html=html)
    if json:
        print(as_json(found, indent=2))
    else:
        show_status(found)


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[
        str | None, typer.Argument(metavar="QUERY", help="DuckDB SQL. Without it, a prompt opens.")
    ] = None,
    form: Annotated[Form, typer.Option("--format", help="How to print the result.")] = Form.table,
    json: AsJson = False,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write .csv, .json or .parquet.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="In CSV, leave text that looks like a formula as it is.")] = False,
    known_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Query the lake as it stood at this time.")
    ] = None,
) -> None:
    """Query the lake with DuckDB SQL.

    A feed F has F (current rows), F_as_of(t), F_versions, F_history, F_changes(t1, t2), F_rejects and F_restatements.
    The views deliveries and findings cover all feeds, and each file in views/ is a view too.
    """
    from appendload.query.session import view_problems

    opened = project(context)
    for problem in view_problems(opened._config):
        say(f"Warning: {problem}")
    if out:
        warn_if_guarded(opened.save(query or sys.stdin.read(), out, known_at=known_at, raw=raw))
        return
    with opened._session(known_at) as session:
        if query:
            print_result(session, query, "json" if json else form, raw)
        else:
            prompt(session, "json" if json else form, raw)


@app.command()
def views(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="A .duckdb or .sql file.")] = None,
    dialect: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="duckdb; spark for just the current rows; or athena, snowflake, trino or bigquery to attach the "
            "published Iceberg and Delta tables.",
        ),
    ] = "duckdb",
) -> None:
    """Write live views for plain DuckDB, or SQL for another engine.

    They are for BI tools, dbt and analysts without Python, and hold no credentials. Without --out, the SQL is printed.
    """
    with warnings_said():
        script = project(context).views(out, dialect=dialect)
    print(f"Wrote {out}. Write it again when the config changes." if out else script)
