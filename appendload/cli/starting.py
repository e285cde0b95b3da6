"""Commands for a first look."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from appendload.cli.app import app
from appendload.cli.output import show, show_table
from appendload.cli.progress import show_report
from appendload.project import Project


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path("demo"),
) -> None:
    """Write a small project with made-up files, load it and query it."""
    from appendload import demo as story

    for heading in story.deliver(folder):
        show(f"\n{heading}\n$ appendload run")
        show_report(Project(folder).run())
    for heading, query in story.QUESTIONS:
        show(f'\n{heading}\n$ appendload sql "{query}"')
        answer = Project(folder).sql(query)
        show_table(answer.column_names, [list(row.values()) for row in answer.to_pylist()])
    show(f"\nThe project is yours to play with. Read its appendload.toml, then try:\n  cd {shlex.quote(str(folder))}")
    for command in story.NEXT:
        show(f"  {command}")
