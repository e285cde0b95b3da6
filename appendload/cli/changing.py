"""The command `changes`."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from appendload.cli.app import Feed, app, project
from appendload.cli.results import warn_if_guarded
from appendload.errors import UsageError
from appendload.tabular import replacing, write_csv, write_json


class ChangesForm(StrEnum):
    json = "json"
    csv = "csv"


def _read_cursor(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. For a first cursor, leave out --since.") from None


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    """A file that appears only once it is whole, or else standard output. Either is on disk when the block ends."""
    with ExitStack() as stack:
        file = sys.stdout
        if path:
            draft = stack.enter_context(replacing(path))
            file = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
        yield file
        file.flush()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())


@app.command()
def changes(
    context: typer.Context,
    feed: Feed,
    next_cursor: Annotated[
        Path, typer.Option("--next", metavar="FILE", help="Where to write the next cursor, once the rows are written.")
    ],
    since: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The last cursor. Without it, every row is an insert.")
    ] = None,
    form: Annotated[ChangesForm | None, typer.Option("--format", help="[default: json; csv for a .csv file]")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the rows here.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="In CSV, leave text that looks like a formula as it is.")] = False,
) -> None:
    """Give the rows that have changed since a cursor.

    Applied in turn, they always give the feed's current rows. If they cannot, it exits 1 and says to start again.
    """
    from appendload.export.changes import FeedChanges
    from appendload.query.results import streamed

    if out and out.resolve() in (path.resolve() for path in (next_cursor, since) if path):
        raise UsageError("--out must not be the file of a cursor.")
    as_csv = form == ChangesForm.csv or (form is None and out is not None and out.suffix.lower() == ".csv")
    last = _read_cursor(since) if since else None
    with replacing(next_cursor) as cursor_draft, project(context)._session() as session:
        found = FeedChanges(session, feed)
        query = found.rows_since(last)
        with session.errors(), _opened(out) as file:
            if as_csv:
                warn_if_guarded(write_csv(file, *streamed(session.db, query), raw))
            else:
                write_json(file, *streamed(session.db, query))
        with _opened(cursor_draft) as file:
            file.write(found.cursor)
