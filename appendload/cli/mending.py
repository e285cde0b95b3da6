"""Commands that put things right."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, Feeds, app, project
from appendload.cli.output import show, warnings_said
from appendload.cli.progress import show_report
from appendload.tabular import as_json
from appendload.text import counted

Target = Annotated[
    str, typer.Argument(metavar="FILE_OR_ID", help="The file as `deliveries` names it, or a delivery id.")
]
AllVersions = Annotated[bool, typer.Option("--all", help="Every version of the file.")]


@app.command()
def retract(
    context: typer.Context,
    feed: Feed,
    target: Target,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept in the ledger.")],
    all: AllVersions = False,
    replaced: Annotated[
        bool, typer.Option("--replaced", help="Another file replaces it, so its batch stays complete.")
    ] = False,
    json: AsJson = False,
) -> None:
    """Withdraw a delivery that should not count.

    Its keys fall back to their earlier versions, and later files stay in force. Nothing is deleted.
    """
    show_report(project(context).retract(feed, target, reason=reason, all=all, replaced=replaced), json)


@app.command()
def restore(
    context: typer.Context,
    feed: Feed,
    target: Target,
    all: AllVersions = False,
    json: AsJson = False,
) -> None:
    """Take back a retraction."""
    show_report(project(context).restore(feed, target, all=all), json)


@app.command()
def compact(
    context: typer.Context,
    feeds: Feeds = None,
    history: Annotated[bool, typer.Option(help="Also store the past, which reads every load.")] = True,
    json: AsJson = False,
) -> None:
    """Make queries fast by caching each key's winner, and its past.

    It changes no answer, and is safe beside loads and queries. A run caches the winners by itself when it pays.
    """
    with warnings_said():
        done = project(context).compact(feeds, history=history)
    if json:
        print(as_json(done, indent=2))
    for compaction in () if json else done:
        size = f"{counted(compaction['rows'], 'row')} from {counted(compaction['loads'], 'load')}"
        said = f"wrote a checkpoint of {size}." if compaction["built"] else "needs no new checkpoint."
        show(f"{compaction['feed']}: {said}" + (" Its past is stored." if compaction["history"] else ""))
