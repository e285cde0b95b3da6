"""Commands that add to the lake."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from appendload.cli.app import AsJson, Feeds, Suppliers, app, project
from appendload.cli.progress import Logs, show_report, showing_progress
from appendload.errors import UsageError

Workers = Annotated[int | None, typer.Option(metavar="N", help="How many files at once. [default: by the cores]")]
LogFormat = Annotated[Logs, typer.Option(help="json: a line per delivery, warning and error on standard error.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only this share of the paths; I counts from 0.")]


def _shard(text: str | None) -> tuple[int, int] | None:
    if text and not re.fullmatch("[0-9]+/[0-9]+", text):
        raise UsageError("--shard takes I/N with I from 0 to N-1, such as 0/4.")
    return (int(text.split("/")[0]), int(text.split("/")[1])) if text else None


def _work(
    context: typer.Context,
    feeds: Feeds = None,
    full: Annotated[bool, typer.Option("--full", help="Read database tables whole, which finds deletes.")] = False,
    all: Annotated[bool, typer.Option("--all", help="Every delivery, not only stale and failed ones.")] = False,
    workers: Workers = None,
    supplier: Suppliers = None,
    only: Annotated[str | None, typer.Option(metavar="GLOB", help="Only files whose _file matches.")] = None,
    mended: Annotated[
        str | None, typer.Option(metavar="ID", help="Retract this failed file, if another has come in its place.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only from this ISO time on; for a table, this watermark.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only up to this time, day or watermark.")] = None,
    shard: Shard = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the work and write nothing.")] = False,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failure.")] = False,
    compact: Annotated[bool, typer.Option(help="Afterwards, compact where that pays.")] = True,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Do the files on this Dask scheduler's workers.")
    ] = None,
    log_format: LogFormat = Logs.text,
    json: AsJson = False,
) -> None:
    """Calls the method that has the command's name. Each option goes to the argument of the same name."""
    method = getattr(project(context), str(context.command.name))
    options = {name: value for name, value in context.params.items() if name not in ("json", "log_format")}
    with showing_progress(log_format) as progress:
        report = method(**options | {"shard": _shard(shard)}, progress=progress)
    show_report(report, json, dry_run, log_format)
    raise typer.Exit(report.exit_code)


def _add_command(name: str, summary: str, details: str, without: tuple[str, ...]) -> None:
    class Command(TyperCommand):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self.params = [option for option in self.params if option.name not in without]

    app.command(name, help=f"{summary}\n\n{details}", cls=Command)(_work)


_add_command(
    "run",
    "Copy new files from the suppliers and load them.",
    "It is safe to run again, and to run many at once. A bad file fails alone and is retried by the next run.",
    without=("all",),
)
_add_command(
    "extract",
    "Copy new files into the lake, without loading them.",
    "They stay pending until `load` or `run`.",
    without=("all", "compact", "dask", "mended"),
)
_add_command(
    "load",
    "Load what was copied, and retry what failed.",
    "It reads the lake's raw copies and never touches the supplier.",
    without=("all", "full", "mended"),
)
_add_command(
    "reprocess",
    "Load raw copies again under the current config.",
    "Use it after changing columns or checks. Where it fails, the older load goes on serving.",
    without=("full", "mended"),
)


@app.command()
def plan(context: typer.Context, feeds: Feeds = None, shard: Shard = None, json: AsJson = False) -> None:
    """List the work that a run would do, and write nothing."""
    report = project(context).plan(feeds, shard=_shard(shard))
    show_report(report, json, dry_run=True)
    raise typer.Exit(report.exit_code)
