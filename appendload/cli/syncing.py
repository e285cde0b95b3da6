"""The command for a scheduler."""

import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Annotated

import typer

from appendload import times
from appendload.cli.app import AsJson, Feeds, app, project
from appendload.cli.databases import published_line
from appendload.cli.downstream import built_line, show_findings
from appendload.cli.loading import LogFormat, Workers
from appendload.cli.output import show, show_lines
from appendload.cli.progress import Logs, show_messages, show_report, showing_progress
from appendload.errors import AppendloadError, UsageError
from appendload.project import Project
from appendload.results import Sync
from appendload.tabular import as_json
from appendload.text import counted


@app.command()
def sync(
    context: typer.Context,
    feeds: Feeds = None,
    every: Annotated[str | None, typer.Option(metavar="DURATION", help="Go on at this pace, such as 5m.")] = None,
    workers: Workers = None,
    log_format: LogFormat = Logs.text,
    json: AsJson = False,
) -> None:
    """Run, materialize, check, publish and alert.

    It is the one line that a scheduler needs. A fault stops only what it touches, and the exit code is the worst.
    """
    seconds, opened = _seconds(every) if every else 0, project(context)

    def once() -> int:
        with showing_progress(log_format) as progress:
            result = opened.sync(feeds, workers=workers, progress=progress)
        show_sync(result, json, log_format, indent=None if every else 2)
        sys.stdout.flush()
        return result["exit_code"]

    if not every:
        raise typer.Exit(once())
    try:
        while True:
            due = time.monotonic() + seconds
            once()
            time.sleep(max(due - time.monotonic(), 0))
            opened = _read_again(opened, feeds, log_format)
    except SystemExit as stop:  # A signal is how it is meant to end.
        if stop.code not in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            raise


def _seconds(every: str) -> float:
    with suppress(ValueError):
        if seconds := times.duration(every).total_seconds():
            return seconds
    raise UsageError('--every must be a duration such as "30s", "5m" or "1h".')


def _read_again(opened: Project, feeds: list[str] | None, logs: Logs) -> Project:
    try:
        newer = Project(opened._config.path)
        newer._config.chosen(feeds)
    except AppendloadError as error:
        show_messages("error", [f"{error} The config that was read before stays in force."], logs)
        return opened
    return newer


def show_sync(result: Sync, json: bool = False, logs: Logs = Logs.text, indent: int | None = None) -> None:
    if json:
        report = result["run"]
        print(as_json({**result, "run": asdict(report) | {"exit_code": report.exit_code}}, indent))
    else:
        said_later = tuple(f"[{finding['id']}]" for finding in result["findings"])
        warnings = [warning for warning in result["run"].warnings if not warning.endswith(said_later)]
        show_report(replace(result["run"], warnings=warnings, held=[]), logs=logs)
        show_lines(result["tables"], built_line)
        if result["findings"] or not result["exit_code"]:
            show_findings(result["findings"], is_well=not warnings)
        show_lines(result["published"], published_line)
        if result["alerts"]:
            show(f"Sent {counted(result['alerts'], 'alert')}.")
    show_messages("error", result["errors"], logs)
