"""Shows a run as it goes, and its report at the end."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum

from appendload.cli.output import say, show
from appendload.report import Outcome, Progress, Report
from appendload.tabular import as_json
from appendload.text import counted, of_supplier, printable


class Logs(StrEnum):
    text = "text"
    json = "json"


def _json_line(outcome: Outcome, done: int, total: int) -> None:
    say(as_json(asdict(outcome) | {"seconds": round(outcome.seconds, 3)}))


def _line(outcome: Outcome, done: int, total: int) -> None:
    rows = f", {counted(outcome.rows or 0, 'row')}" if outcome.status == "loaded" else ""
    rejected = f", {outcome.rejected_rows:,} rejected" if rows and outcome.rejected_rows else ""
    name = of_supplier(outcome.supplier) + printable(outcome.file)
    say(f"[{done}/{total}] {outcome.feed} {name}: {outcome.status}{rows}{rejected} ({outcome.seconds:.1f}s)")


@contextmanager
def showing_progress(logs: Logs) -> Iterator[Progress]:
    """A bar on a terminal, and a line per delivery anywhere else."""
    if logs == Logs.json or not sys.stderr.isatty():
        yield _json_line if logs == Logs.json else _line
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    name = progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, name, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda outcome, done, total: bar.update(
            task, completed=done, total=total, description=printable(f"{outcome.feed} {outcome.file}")[:60]
        )


def _warnings(report: Report) -> Iterator[str]:
    """One line for a warning that many files share."""
    files: dict[tuple[str, str], list[str]] = {}
    for outcome in report.outcomes:
        for warning in outcome.warnings:
            files.setdefault((outcome.feed, warning), []).append(of_supplier(outcome.supplier) + outcome.file)
    for (feed, warning), names in files.items():
        others = f" and {counted(len(names) - 1, 'other file')}" if len(names) > 1 else ""
        yield f"{feed}: {names[0]}{others}: {warning}"
    yield from report.warnings


def show_messages(level: str, messages: Iterable[str], logs: Logs) -> None:
    for text in messages:
        say(as_json({"level": level, "message": text}) if logs == Logs.json else f"{level.title()}: {printable(text)}")


def show_report(report: Report, json: bool = False, dry_run: bool = False, logs: Logs = Logs.text) -> None:
    show_messages("warning", _warnings(report), logs)
    show_messages("error", [*report.errors, *report.bugs], logs)
    if json:
        print(as_json(asdict(report) | {"exit_code": report.exit_code}, indent=2))
        return
    for outcome in report.outcomes if dry_run else ():
        show(f"{outcome.status}  {outcome.feed}  {of_supplier(outcome.supplier)}{printable(outcome.file)}")
    for outcome in report.failed:
        show(f"Failed: {outcome.feed}: {of_supplier(outcome.supplier)}{outcome.error}")
    for finding in report.held:
        show(f"Held: {finding['feed']}: {printable(finding['message'])} [{finding['id']}]")
    for feed in dict.fromkeys(outcome.feed for outcome in report.outcomes):
        outcomes = [outcome for outcome in report.outcomes if outcome.feed == feed]
        statuses = Counter(sorted(outcome.status for outcome in outcomes))
        counts = ", ".join(f"{n:,} {status}" for status, n in statuses.most_common())
        rows = sum(outcome.rows or 0 for outcome in outcomes)
        rejected = sum(outcome.rejected_rows or 0 for outcome in outcomes if not outcome.error)
        totals = f" ({counted(rows, 'row')}{f', {rejected:,} rejected' if rejected else ''})" if rows else ""
        show(f"{feed}: {counts}{totals}.")
    if not report.outcomes and not report.errors and not report.bugs and not report.held:
        show("Nothing to do.")
