"""The `explain` command."""

from datetime import datetime
from typing import Annotated

import typer

from appendload import times
from appendload.cli.app import AsJson, Feed, app, project
from appendload.cli.output import show, show_table
from appendload.errors import UsageError
from appendload.results import FileExplanation, KeyExplanation
from appendload.tabular import as_json
from appendload.text import printable, shown


def _show_versions(explanation: KeyExplanation) -> None:
    versions = explanation["versions"]
    if versions:
        columns = list(versions[0]["values"])
        supplier = ["supplier"] if versions[0]["supplier"] else []
        rows = [
            [
                version["verdict"],
                *[version["supplier"]] * len(supplier),
                times.brief(version["received_at"]),
                version["file"],
                version["line"],
                *version["values"].values(),
                version["why"],
            ]
            for version in versions
        ]
        show_table(["verdict", *supplier, "received (UTC)", "file", "line", *columns, "why"], rows)
    else:
        show(f"No delivery of {explanation['feed']} has such a row.")
    for note in explanation["notes"]:
        show(printable(note))


def _show_deliveries(explanation: FileExplanation) -> None:
    for delivery in explanation["deliveries"]:
        show(f"{printable(delivery['file'])}: {delivery['status']}: {printable(delivery['why'])}")
        facts = {
            "delivery": delivery["delivery"],
            "supplier": delivery["supplier"],
            "received": times.brief(delivery["received_at"]),
            "modified": times.brief(delivery["modified_at"]),
            "covers": delivery["covers"],
            "raw copy": delivery["raw"] or "none: it has expired, or was dropped by an erasure",
            "parquet": delivery["data"],
            "detected": as_json(delivery["detected"]) if delivery["detected"] else None,
        }
        for label, fact in (*facts.items(), *(("warning", warning) for warning in delivery["warnings"])):
            if fact:
                show(f"  {label:9} {printable(fact)}")
        for event in delivery["events"]:
            show(f"  {times.brief(datetime.fromisoformat(event['at']))}  {printable(event['what'])}")


@app.command()
def explain(
    context: typer.Context,
    feed: Feed,
    values: Annotated[list[str] | None, typer.Argument(metavar="COLUMN=VALUE", help="The key to explain.")] = None,
    file: Annotated[str | None, typer.Option(metavar="NAME", help="Explain this file, or delivery id.")] = None,
    json: AsJson = False,
) -> None:
    """Show why a key has its row, or what became of a file.

    For a key: every version, newest first, with its file and line, and why it won or lost.
    """
    if wrong := next((value for value in values or () if "=" not in value), None):
        raise UsageError(f"{shown(wrong)} is not COLUMN=VALUE. For a file, use --file.")
    explanation = project(context).explain(feed, dict(value.split("=", 1) for value in values or ()), file=file)
    if json:
        print(as_json(explanation, indent=2))
    elif "versions" in explanation:
        _show_versions(explanation)
    else:
        _show_deliveries(explanation)
