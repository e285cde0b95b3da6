"""Commands about the lake's own record of the config."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, app, project
from appendload.cli.output import show
from appendload.tabular import as_json
from appendload.text import counted, in_bytes


@app.command("config")
def compare_config(
    context: typer.Context,
    adopt: Annotated[bool, typer.Option("--adopt", help="Make it the lake's config, even if it is outdated.")] = False,
    json: AsJson = False,
) -> None:
    """Show how this config differs from the lake's.

    It exits 2 if commands that write would refuse this config.
    """
    found = project(context).config(adopt=adopt)
    if json:
        print(as_json(found, indent=2))
    elif found["refusal"]:
        show(found["refusal"])
    elif not found["lake"]:
        show("The lake has no config yet. The next run records this one.")
    else:
        for line in found["changes"]:
            show(line)
        in_force = f"number {found['number']} of the lake {found['lake']}"
        is_in_force = adopt or not found["changes"]
        show(
            f"This config is in force, as {in_force}." if is_in_force else f"The next run records it after {in_force}."
        )
    raise typer.Exit(2 if found["refusal"] else 0)


@app.command()
def drop(
    context: typer.Context,
    feed: Feed,
    confirm: Annotated[bool, typer.Option("--confirm", help="Remove it. Without this, nothing is written.")] = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why; it is kept in the lake.")] = None,
    json: AsJson = False,
) -> None:
    """Remove a feed that is no longer in the config. It cannot be undone.

    Its raw copies, rows, ledger and erasures all go. Published targets stay as they are.
    """
    done = project(context).drop(feed, reason=reason, confirm=confirm)
    what = f"{counted(done['deliveries'], 'delivery')} and {counted(done['erasures'], 'erasure')}"
    size = f"{counted(done['objects'], 'object')}, {in_bytes(done['bytes'])}"
    if json:
        print(as_json(done, indent=2))
    elif done["dropped"]:
        show(f"{feed}: removed {what} ({size}).")
    else:
        show(f"{feed}: would remove {what} ({size}), for good. Nothing was written.")
        show("Make sure that no other config uses it. Then add: --confirm --reason TEXT")
