"""The `diff` command."""

from pathlib import Path
from typing import Annotated

import typer

from appendload import times
from appendload.cli.app import AsJson, Feed, FilesSupplier, app, project
from appendload.cli.output import show, show_table
from appendload.results import Diff, TriedFile
from appendload.tabular import as_json
from appendload.text import counted, of_supplier, printable

_FAILURES_SHOWN = 20
_HOW_NAMED = {
    "source": "its path in the source",
    "known file": "a new version of the file of that name",
    "bare name": "a new file",
}


def _show_file(file: TriedFile) -> None:
    received = f"received at {times.brief(file['received_at'])} UTC" if file["received_at"] else "with no received_at"
    whose = f" from supplier {file['supplier']}" if file["supplier"] else ""
    show(printable(f"Taken as {file['file']} ({_HOW_NAMED[file['named_by']]}){whose}, {received}."))
    rows = f": {counted(file['rows'], 'row')}, and {file['rejected_rows'] or 0:,} rejected" if file["rows"] else ""
    show(f"Its status would be {file['status']}{rows}.")
    for warning in file["warnings"]:
        show(f"Warning: {printable(warning)}")


def _show_counts(found: Diff) -> None:
    show(
        f"{found['feed']}: {found['inserted']:,} inserted, {found['updated']:,} updated, {found['deleted']:,} deleted, "
        f"{found['unchanged']:,} unchanged. Rows are paired by {', '.join(found['paired_by'])}."
    )
    for label, columns in (
        ("Added columns", found["added_columns"]),
        ("Dropped columns", found["dropped_columns"]),
        ("Columns with a new type", found["retyped_columns"]),
    ):
        if columns:
            show(f"{label}: {', '.join(columns)}.")
    if suppliers := found["suppliers"]:
        show()
        show_table(list(suppliers[0]), [list(supplier.values()) for supplier in suppliers])
    if found["columns"]:
        show()
        show_table(["column", "rows updated"], list(found["columns"].items()))


def _show_samples(found: Diff, change: str, total: int) -> None:
    samples = [row for row in found["samples"] if row["change"] == change]
    if not samples:
        return
    show(f"\n{change.capitalize()}" + (f", {len(samples)} of {total:,}:" if len(samples) < total else ":"))
    supplier = ["_supplier"] if found["suppliers"] else []
    key = [column for column in found["paired_by"] if not column.startswith("_")]
    columns = key if change == "updated" else list(samples[0]["new"] or samples[0]["old"] or {})
    lines: list[list[object]] = []
    for row in samples:
        old, new = row["old"] or {}, row["new"] or {}
        start = [*[row["supplier"]] * len(supplier), *((new or old)[c] for c in columns), row["file"], row["row"]]
        # An updated row gets a line for each column that differs.
        lines += [[*start, column, old.get(column), new.get(column)] for column in row["changed"]] or [start]
    show_table(
        [*supplier, *columns, "_file", "_row", *(["column", "old", "new"] if change == "updated" else [])], lines
    )


def _show_failures(found: Diff) -> None:
    failures = found["failures"]
    show(f"\n{counted(len(failures), 'file')} would fail:")
    for failure in failures[:_FAILURES_SHOWN]:
        too = " It fails today too." if failure["fails_today"] else ""
        show(f"  {of_supplier(failure['supplier'])}{printable(failure['error'])}{too}")
    if len(failures) > _FAILURES_SHOWN:
        show("  --json lists them all.")


def _show_diff(found: Diff) -> None:
    if found["file"]:
        _show_file(found["file"])
    if found["reloaded"]:
        show(f"Tried the new config on the raw copies of {counted(found['reloaded'], 'file')}.")
    _show_counts(found)
    _show_samples(found, "inserted", found["inserted"])
    _show_samples(found, "updated", found["updated"])
    _show_samples(found, "deleted", found["deleted"])
    if found["failures"]:
        _show_failures(found)
    show()
    for note in found["notes"]:
        show(printable(note))
    show("Nothing was written to the lake.")


@app.command()
def diff(
    context: typer.Context,
    feed: Feed,
    with_config: Annotated[Path | None, typer.Option(metavar="FILE", help="A config to try on today's lake.")] = None,
    with_file: Annotated[str | None, typer.Option(metavar="FILE", help="A local file or an s3:// URL to try.")] = None,
    supplier: FilesSupplier = None,
    json: AsJson = False,
) -> None:
    """Show what a config or a file would do to a feed's rows, and write nothing.

    A changed contract is tried on the raw copies, in scratch space. It exits 1 if a file would fail.
    """
    found = project(context).diff(feed, with_config=with_config, with_file=with_file, supplier=supplier)
    if json:
        print(as_json(found, indent=2))
    else:
        _show_diff(found)
    raise typer.Exit(1 if found["failures"] else 0)
