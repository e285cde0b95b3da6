"""The command `expire`."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feeds, app, project
from appendload.cli.output import show_each
from appendload.results import Expiry
from appendload.text import counted, in_bytes


def _line(done: Expiry) -> str:
    counts = {
        "raw copy": done["raw_copies"],
        "outranked row": done["rows"],
        "reject file": done["reject_files"],
        "leftover": done["leftovers"],
    }
    what = ", ".join(counted(number, noun) for noun, number in counts.items() if number) or "nothing"
    history = f" History starts at {done['horizon'][:19].replace('T', ' ')} UTC." if done["horizon"] else ""
    notes = history + (_unsettled_note(done["unsettled"]) if done["unsettled"] else "")
    if done["dry_run"]:
        return f"would drop {what}, and free about {in_bytes(done['bytes_freed'])}.{notes} Nothing was written."
    return f"dropped {what}, and freed {in_bytes(done['bytes_freed'])}.{notes}"


def _unsettled_note(deliveries: int) -> str:
    return (
        f" It keeps {counted(deliveries, 'old delivery')} whose file or batch is pending, failed or stale. "
        "Settle those with `run`, `reprocess` or `retract`."
    )


@app.command()
def expire(
    context: typer.Context,
    feeds: Feeds = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Work out ages at this time. [default: now]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and write nothing.")] = False,
    json: AsJson = False,
) -> None:
    """Drop what is older than a feed's `keep` says. It cannot be undone.

    No current row changes. It also clears what crashes left behind more than a day ago.
    """
    show_each(project(context).expire(feeds, at=at, dry_run=dry_run), json, _line, "No feed is configured.")
