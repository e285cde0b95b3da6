"""The `verify` command."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feeds, app, project
from appendload.cli.output import show
from appendload.results import FeedVerification
from appendload.tabular import as_json
from appendload.text import counted, printable, some


def _show(feed: FeedVerification, repair: bool) -> None:
    for damaged in feed["damage"]:
        advice = damaged["advice"] or ("" if repair else "Run `appendload verify --deep --repair`.")
        show(
            printable(
                f"{'Repaired' if damaged['repaired'] else 'Damaged'}: "
                f"{damaged['object']} {damaged['fault']}. {advice}".strip()
            )
        )
    left = sum(not damaged["repaired"] for damaged in feed["damage"])
    show(f"{feed['feed']}: {counted(feed['objects'], 'object')} checked, {left or 'none'} damaged.")
    if feed["unfinished_erasure"]:
        show(f"  An erasure is not finished: {feed['unfinished_erasure']}")
    if leftovers := feed["leftovers"]:
        show(f"  {counted(len(leftovers), 'harmless leftover')}, which no reader uses: {some(leftovers, 3)}")
    if archived := feed["archived"]:
        show(f"  {counted(len(archived), 'archived object')}, of which only the size was checked: {some(archived, 3)}")
    if rebuild := feed["rebuild"]:
        if rebuild["error"]:
            show(printable(f"  It could not be rebuilt: {rebuild['error']}"))
        for file in rebuild["read_differently"]:
            show(printable(f"  {file['file']} was loaded by an earlier release. With this one, {file['difference']}"))
        if rebuild["read_differently"]:
            show(f"  Nothing is damaged. To apply the better reader, run: appendload reprocess {feed['feed']} --all")
        for view in () if rebuild["read_differently"] else rebuild["views"]:
            ours, theirs = (
                f"{counted(side['rows'], 'row')}, {side['fingerprint']}" for side in (view["lake"], view["rebuilt"])
            )
            differs = (
                f"but a rebuild gives {theirs}. Run `appendload verify --deep`, then `appendload reprocess --all`."
            )
            show(f"  {view['view']}: {ours}, {'the same when rebuilt from raw copies.' if ours == theirs else differs}")


@app.command()
def verify(
    context: typer.Context,
    feeds: Feeds = None,
    deep: Annotated[bool, typer.Option("--deep", help="Also check hashes, row counts and checkpoints.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what is found, where that is possible.")] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Replay the raw copies into a scratch lake, and compare the views.")
    ] = False,
    json: AsJson = False,
) -> None:
    """Check that the lake is whole.

    It exits 1 if anything is damaged, and names it. Leftovers of crashes and races are harmless.
    """
    found = project(context).verify(feeds, deep=deep, repair=repair, rebuild=rebuild)
    if json:
        print(as_json(found, indent=2))
    for feed in () if json else found["feeds"]:
        _show(feed, repair)
    raise typer.Exit(0 if found["ok"] else 1)
