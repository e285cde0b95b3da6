"""Commands for a first look."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, FilesSupplier, app, project
from appendload.cli.output import Advice, say, show, show_table
from appendload.cli.syncing import show_sync
from appendload.project import Project
from appendload.results import Draft, Sync
from appendload.tabular import as_json
from appendload.text import counted, printable


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path("demo"),
) -> None:
    """Write a small made-up project, load it and query it."""
    from appendload import demo as story

    def sync(heading: str) -> Sync:
        show(f"\n{heading}\n$ appendload sync")
        show_sync(result := Project(folder).sync())
        return result

    story.begin(folder)
    sync(story.FIRST)
    story.go_on(folder)
    for command in filter(None, (finding["command"] for finding in sync(story.THEN)["findings"])):
        show(f"\n{story.MENDING}\n$ {command}")
        app(["--config", str(folder), *shlex.split(command)[1:]], standalone_mode=False)
        Advice.config = None  # The commands that follow are for the demo's own folder.
    sync("And with that:")
    for heading, query in story.QUESTIONS:
        show(f'\n{heading}\n$ appendload sql "{query}"')
        answer = Project(folder).sql(query)
        show_table(answer.column_names, [list(row.values()) for row in answer.to_pylist()])
    Project(folder).status(html=folder / "status.html")
    show(f"\nThe status page is in {folder / 'status.html'}.")
    show(f"\nThe project is yours to play with. Read its appendload.toml, then try:\n  cd {shlex.quote(str(folder))}")
    for command in story.NEXT:
        show(f"  {command}")


@app.command()
def init(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, a quoted glob, or a URL.")],
    feed: Annotated[str | None, typer.Option(metavar="NAME", help="The feed's name. [default: from SOURCE]")] = None,
    endpoint_url: Annotated[str | None, typer.Option(metavar="URL", help="For an S3 server other than AWS's.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The AWS profile for the source.")] = None,
    read: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A read setting, such as sheet=Sales. Repeatable.")
    ] = None,
    access: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="NAME=VALUE", help="A setting of the source, or decrypt.key_file. Repeatable."),
    ] = None,
    json: AsJson = False,
) -> None:
    """Draft a feed's config from its real files.

    It writes a new config, or adds the feed to the end of one that exists, and says what it is unsure of. Then it tries
    the draft on the sampled files, and exits 1 if no row would load.
    """
    from appendload.draft.access import from_with_options
    from appendload.draft.given import from_options

    path, given = context.meta.get("config", "appendload.toml"), from_options(read or ())
    draft = Project.init(
        source,
        feed=feed,
        config=path,
        endpoint_url=endpoint_url,
        profile=profile,
        read=given,
        access=from_with_options(access or ()),
    )
    if json:
        print(as_json(draft, indent=2))
    else:
        _show_draft(draft)
    if draft["files_tried"] and not draft["rows_loaded"]:
        say(f"Error: Nothing loads with this draft. Edit it in {draft['config']}, or remove it and run init again.")
        raise typer.Exit(1)
    if 2 * draft["files_failed"] > draft["files_tried"]:
        say(f"Error: Most files fail with this draft. Edit it in {draft['config']}, or remove it and run init again.")
        raise typer.Exit(1)
    if not json:
        show("Then: appendload sync")


def _show_draft(draft: Draft) -> None:
    feeds = f"feed{'s' if len(draft['feeds']) > 1 else ''} {', '.join(draft['feeds'])}"
    show(f"Wrote the {feeds} to {draft['config']}, from {counted(draft['sampled'], 'file')}. Check these:")
    for doubt in draft["unsure"]:
        show(f"- {doubt}")
    if not draft["files_tried"]:
        show("The files are too large to try the draft on. To try one: appendload validate FEED FILE")
        return
    show(
        f"Tried on {counted(draft['files_tried'], 'file')}: {counted(draft['rows_loaded'], 'row')} loaded, "
        f"{counted(draft['rows_refused'], 'row')} refused, {counted(draft['files_failed'], 'file')} failed. "
        "Nothing is in the lake yet."
    )


@app.command()
def validate(
    context: typer.Context,
    feed: Feed,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A local file, or a URL.")],
    supplier: FilesSupplier = None,
    json: AsJson = False,
) -> None:
    """Check one file against a feed's contract, and write nothing.

    It exits 1 if the file would fail.
    """
    found = project(context).validate(feed, file, supplier=supplier)
    for warning in found["warnings"]:
        say(f"Warning: {printable(warning)}")
    if json:
        print(as_json(found, indent=2))
    else:
        rows = f"{counted(found['rows'], 'row')} would load, and {found['rejected_rows']:,} be rejected"
        show(f"Failed: {found['error']}" if found["error"] else f"{printable(file)}: {rows}.")
        if found["rejects"]:
            show_table(["row", "line", "column", "value", "reason"], [list(row.values()) for row in found["rejects"]])
        show(f"Detected: {as_json(found['detected'])}")
    raise typer.Exit(0 if found["valid"] else 1)
