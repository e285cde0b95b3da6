"""The command `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, app, project
from appendload.cli.output import show, show_table
from appendload.errors import UsageError
from appendload.results import Erasure, LiftedErasure
from appendload.tabular import as_json
from appendload.text import counted, printable, some


def _show(done: Erasure) -> None:
    feed, files = done["feed"], done["rewritten"]
    resume = f"appendload erase {feed} --resume"
    if files:
        columns = [
            "file",
            "rows",
            "rejected rows",
            "raw records",
            "would be rewritten" if done["dry_run"] else "rewritten",
        ]
        show_table(
            columns,
            [
                [file["file"], file["rows"], file["rejected_rows"], file["raw_records"], ", ".join(file["parts"])]
                for file in files
            ],
        )
        show()
    if done["unmatched"]:
        which = "The request" if done["requests"] == 1 else f"Request {some(map(str, done['unmatched']), 20)}"
        show(f"{which} matched no row. Check its spelling. Later files lose such rows all the same.")
    for mention in done["mentions"]:
        show(
            printable(
                f"Stays: {mention['file']} line {mention['line']} is someone else's record, and has an erased value."
            )
        )
    show("Beyond our reach:")
    for line in done["beyond_reach"]:
        show(printable(f"  - {line}"))
    for url, why in done["not_removed"].items():
        show(printable(f"Not removed: {url}: {why}"))
    for file in done["unreadable"]:
        show(printable(f"Cannot be read, and may hold erased records: {file['file']}: {file['reason']}"))
    if done["unreadable"]:
        show(f"To drop such files whole, other people's records included: {resume} --drop-unreadable")
    summary = counted(len(files), "delivery")
    if done["dry_run"]:
        show(f"{feed}: {summary} would be rewritten. This was a dry run: nothing was written.")
    elif done["finished"]:
        show(f"{feed}: erased. {summary} rewritten, {counted(done['removed_objects'], 'object')} removed.")
    else:
        show(f"{feed}: the erasure is recorded, but not finished. When the above is mended: {resume}")


def _show_lifted(done: LiftedErasure) -> None:
    if numbers := done["not_erased"]:
        show(f"Request {some(map(str, numbers), 20)} is not erased. Check its spelling.")
    if numbers := done["keys_unknown"]:
        show(
            f"Request {some(map(str, numbers), 20)} was erased in a list, so its keys cannot be told from the others'. "
            "Rows that have those keys are still left out. Lift them too: "
            f"appendload erase {done['feed']} --lift KEY=VALUE"
        )
    what = f"{counted(done['requests'] - len(done['not_erased']), 'request')} and {counted(done['keys'], 'key')}"
    if done["dry_run"]:
        show(f"{done['feed']}: {what} would be lifted. This was a dry run: nothing was written.")
    else:
        show(f"{done['feed']}: {what} lifted, for the files that are copied from now on.")


@app.command()
def erase(
    context: typer.Context,
    feed: Feed,
    values: Annotated[list[str] | None, typer.Argument(metavar="COLUMN=VALUE", help="Whose records.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why; it is kept in the ledger.")] = None,
    from_file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A CSV of requests, whose header names the columns.")
    ] = None,
    keys_in: Annotated[
        str | None, typer.Option(metavar="FILE", help="The keys whose rows this file lost for an erased value.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let the person into later files again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go, and write nothing.")] = False,
    allow_large: Annotated[
        bool, typer.Option("--allow-large", help="Even if it is a large share of the feed.")
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the erasures that are recorded.")] = False,
    drop_unreadable: Annotated[
        bool, typer.Option("--drop-unreadable", help="Drop files that cannot be read and may hold the records.")
    ] = False,
    json: AsJson = False,
) -> None:
    """Erase a person's records for good. It cannot be undone.

    It takes every version of each key that ever had these values, from raw copies too, and from later files.
    """
    from appendload.erase import requests

    if [bool(values), bool(from_file), bool(keys_in), resume].count(True) != 1:
        raise UsageError("Give one of COLUMN=VALUE, --from FILE, --keys-in FILE and --resume.")
    given = requests.from_file(from_file) if from_file else requests.from_pairs(values) if values else None
    if lift:
        lifted = project(context).lift_erasure(feed, given or [], reason=reason or "", dry_run=dry_run)
        if json:
            print(as_json(lifted, indent=2))
        else:
            _show_lifted(lifted)
        return
    options = {"dry_run": dry_run, "allow_large": allow_large, "drop_unreadable": drop_unreadable}
    done = project(context).erase(feed, given, keys_in=keys_in, reason=reason, **options)
    if json:
        print(as_json(done, indent=2))
    else:
        _show(done)
    raise typer.Exit(0 if done["finished"] or dry_run else 1)
