"""Prints the result of a query, and runs the SQL prompt."""

import signal
import sys
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from appendload.cli.output import say, show, show_table
from appendload.errors import AppendloadError
from appendload.tabular import write_csv, write_json
from appendload.text import counted

if TYPE_CHECKING:
    from appendload.query import Session

_TABLE_ROWS = 1000


def warn_if_guarded(cells: int) -> None:
    if cells:
        say(f"Warning: {counted(cells, 'cell')} got a leading ' to stay text in a spreadsheet. --raw omits it.")


def print_result(session: "Session", query: str, form: str, raw: bool) -> None:
    from appendload.query.results import streamed

    with session.ready_for(query) as db:
        columns, rows = streamed(db, query)
        if form == "json":
            write_json(sys.stdout, columns, rows)
        elif form == "csv":
            warn_if_guarded(write_csv(sys.stdout, columns, rows, raw))
        elif columns:
            first = list(islice(rows, _TABLE_ROWS + 1))
            show_table(columns, first[:_TABLE_ROWS])
            if len(first) > _TABLE_ROWS:
                show(f"... These are the first {_TABLE_ROWS:,} rows. --format csv gives them all.")


def prompt(session: "Session", form: str, raw: bool) -> None:
    """Read statements until the end of input. From a pipe, there is no prompt, and an error sets the exit code."""
    from appendload.rule.parsing import ends_with_semicolon

    typing, pending, worst = sys.stdin.isatty(), "", 0
    if typing:
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` line editing)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say("End a query with ; or type .views or .quit. Each feed is shown as it was when you first used it.")
    while True:
        try:
            try:
                line = input(("   ...> " if pending else "appendload> ") if typing else "")
            except EOFError:
                line = ".quit" if not pending.strip() else "\n;"
            if not pending.strip() and line.strip().rstrip(";") in (".quit", ".exit", "quit", "exit", r"\q"):
                break
            if not pending.strip() and line.strip() in (".views", ".tables", ".help"):
                show("\n".join([*session.config.built_in_views, *session.own.paths]))
                continue
            pending += line + "\n"
            if ends_with_semicolon(pending) or line == "\n;":
                query, pending = pending, ""
                print_result(session, query, form, raw)
        except KeyboardInterrupt:
            pending = ""
            say("")
        except AppendloadError as error:
            say(f"Error: {error}")
            worst = max(worst, 0 if typing else error.exit_code)
    sys.exit(worst)
