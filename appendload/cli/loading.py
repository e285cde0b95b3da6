"""Commands that add to the lake."""

import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

from appendload.cli.app import AsJson, ConfigPath, Feeds, Suppliers, app, project
from appendload.cli.progress import Logs, show_report, showing_progress
from appendload.errors import UsageError
from appendload.report import Report

Workers = Annotated[int | None, typer.Option(metavar="N", help="How many files at once. [default: by the cores]")]
Only = Annotated[str | None, typer.Option(metavar="GLOB", help="Only files whose _file matches.")]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only from this ISO time on; for a table, this watermark.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only up to this time, day or watermark.")]
Shard = Annotated[str | None, typer.Option(metavar="I/N", help="Only this share of the paths; I counts from 0.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the work and write nothing.")]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first failure.")]
Full = Annotated[bool, typer.Option("--full", help="Read database tables whole, which finds deletes.")]
Compact = Annotated[bool, typer.Option(help="Afterwards, compact where that pays.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the files on this Dask scheduler's workers.")]
LogFormat = Annotated[Logs, typer.Option(help="json: a line per delivery, warning and error on standard error.")]
_NOT_FOR_METHODS = ("context", "config", "json", "log_format")


def _shard(text: str | None) -> tuple[int, int] | None:
    if text and not re.fullmatch("[0-9]+/[0-9]+", text):
        raise UsageError("--shard takes I/N with I from 0 to N-1, such as 0/4.")
    return (int(text.split("/")[0]), int(text.split("/")[1])) if text else None


def call(method: Callable[..., Report], given: dict[str, Any]) -> None:
    """Each option goes to the method's argument of the same name."""
    options = {name: value for name, value in given.items() if name not in _NOT_FOR_METHODS}
    with showing_progress(given["log_format"]) as progress:
        report = method(**options | {"shard": _shard(given["shard"])}, progress=progress)
    show_report(report, given["json"], given["dry_run"], given["log_format"])
    raise typer.Exit(report.exit_code)


@app.command()
def run(
    context: typer.Context,
    feeds: Feeds = None,
    config: ConfigPath = None,
    full: Full = False,
    workers: Workers = None,
    supplier: Suppliers = None,
    only: Only = None,
    since: Since = None,
    until: Until = None,
    shard: Shard = None,
    dry_run: DryRun = False,
    fail_fast: FailFast = False,
    compact: Compact = True,
    dask: Dask = None,
    log_format: LogFormat = Logs.text,
    json: AsJson = False,
) -> None:
    """Copy new files from the suppliers and load them.

    It is safe to run again, and to run many at once. A bad file fails alone and is retried by the next run.
    """
    call(project(context, config).run, locals())


@app.command()
def extract(
    context: typer.Context,
    feeds: Feeds = None,
    config: ConfigPath = None,
    full: Full = False,
    workers: Workers = None,
    supplier: Suppliers = None,
    only: Only = None,
    since: Since = None,
    until: Until = None,
    shard: Shard = None,
    dry_run: DryRun = False,
    fail_fast: FailFast = False,
    log_format: LogFormat = Logs.text,
    json: AsJson = False,
) -> None:
    """Copy new files into the lake, without loading them."""
    call(project(context, config).extract, locals())


@app.command()
def load(
    context: typer.Context,
    feeds: Feeds = None,
    config: ConfigPath = None,
    workers: Workers = None,
    supplier: Suppliers = None,
    only: Only = None,
    since: Since = None,
    until: Until = None,
    shard: Shard = None,
    dry_run: DryRun = False,
    fail_fast: FailFast = False,
    compact: Compact = True,
    dask: Dask = None,
    log_format: LogFormat = Logs.text,
    json: AsJson = False,
) -> None:
    """Load what was copied, and retry what failed.

    It reads the lake's raw copies and never touches the supplier.
    """
    call(project(context, config).load, locals())


@app.command()
def plan(
    context: typer.Context, feeds: Feeds = None, config: ConfigPath = None, shard: Shard = None, json: AsJson = False
) -> None:
    """List the work that a run would do, and write nothing."""
    report = project(context, config).plan(feeds, shard=_shard(shard))
    show_report(report, json, dry_run=True)
    raise typer.Exit(report.exit_code)
