"""Commands for database tables."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, app, project
from appendload.cli.output import show, show_each
from appendload.results import Published
from appendload.tabular import as_json
from appendload.text import counted


@app.command()
def audit(context: typer.Context, feed: Feed, json: AsJson = False) -> None:
    """Find out whether a table's watermark can be trusted.

    It reads the whole table, compares it with the view, writes nothing, and exits 1 if it finds anything.
    """
    found = project(context).audit(feed)
    if json:
        print(as_json(found, indent=2))
    else:
        show(f"{feed}: compared {counted(found['rows'], 'row')}. The mark is {found['mark']}.")
        for missed, meaning in (
            (found["changed_silently"], "changed without the watermark moving"),
            (found["behind_lookback"], "behind the lookback, where no ordinary run will look"),
            (found["null_watermark"], "with a null watermark"),
            (found["deleted"], "deleted from the table and still in the view"),
        ):
            examples = f", such as {', '.join(map(as_json, missed['keys']))}" if missed["rows"] else ""
            show(f"  {counted(missed['rows'], 'row')} {meaning}{examples}")
        if found["rejected_rows"]:
            show(f"  {counted(found['rejected_rows'], 'row')} against the contract, which count as deleted above")
        if found["suggested_lookback"]:
            show(f"Set lookback = {as_json(found['suggested_lookback'])}, which is twice what these rows needed.")
        mend = f"`appendload run {feed} --full` catches up now, and reconcile_every does so regularly."
        show("The watermark has missed nothing." if found["ok"] else mend)
    raise typer.Exit(0 if found["ok"] else 1)


def published_line(result: Published) -> str:
    if not result.get("enabled", True):
        return "switched off, so nothing was published."
    if "committed" not in result:
        changes = f"{result['inserted']:,} inserted, {result['updated']:,} updated, {result['deleted']:,} deleted"
    elif result["committed"]:
        changes = f"version {result['version']}, {counted(result['partitions'], 'partition')} changed"
    else:
        changes = f"still version {result['version']}, as nothing changed"
    return f"{result['table']} has {counted(result['rows'], 'row')} ({changes})."


@app.command()
def publish(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Which targets. [default: all]")] = None,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Go on though a feed has never loaded, or a target would be emptied.")
    ] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Replace the rows of a named target that another lake or feed wrote.")
    ] = False,
    json: AsJson = False,
) -> None:
    """Make database, Iceberg and Delta tables equal to their views.

    Each is one commit that writes only the rows or partitions that differ, so it is safe to repeat or to kill.
    """
    published = project(context).publish(names, allow_empty=allow_empty, take_over=take_over)
    show_each(published, json, published_line, "The config has no [publish.NAME].")
