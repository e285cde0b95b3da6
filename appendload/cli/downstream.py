"""Commands for what comes after the views."""

from typing import Annotated

import typer

from appendload.cli.app import AsJson, Feed, Feeds, app, project
from appendload.cli.output import say, show, show_each, show_next_command
from appendload.results import Finding, Materialized
from appendload.tabular import as_json
from appendload.text import counted, printable


def built_line(table: Materialized) -> str:
    return (
        f"skipped, as {table['why']}." if table["built"] == "no" else f"built; it has {counted(table['rows'], 'row')}."
    )


def show_findings(findings: list[Finding], is_well: bool) -> None:
    for finding in findings:
        show(
            printable(": ".join(filter(None, (finding["feed"], finding["check_name"], finding["message"]))))
            + f" [{finding['id']}]"
        )
        if finding["command"] and finding["command"] not in finding["message"]:
            show_next_command(finding["command"])
    advice = "If the data is right all the same: appendload accept FEED ID --reason TEXT"
    show(
        f"{counted(len(findings), 'finding')}. {advice}" if findings else "All is well." if is_well else "No findings."
    )


@app.command()
def materialize(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Which tables. [default: all]")] = None,
    json: AsJson = False,
) -> None:
    """Build aggregate tables into the lake.

    It skips those that are up to date. Readers see the last whole build.
    """
    show_each(project(context).materialize(names), json, built_line, "The config has no [tables.NAME].")


@app.command()
def check(
    context: typer.Context,
    feeds: Feeds = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Judge schedules as of this time.")] = None,
    json: AsJson = False,
) -> None:
    """Look for missing deliveries and bad data.

    It runs the built-in checks and those in checks/, and exits 1 on a finding.
    """
    findings = project(context).check(feeds, at=at)
    if json:
        print(as_json(findings, indent=2))
    else:
        others = [] if findings else project(context)._problems(feeds, at)
        unwell = [problem for problem in others if problem.is_urgent or problem.name == "source"]
        for problem in unwell:
            say("Warning: " + printable(": ".join(filter(None, (problem.feed, problem.message)))))
        show_findings(findings, is_well=not unwell)
    raise typer.Exit(int(bool(findings)))


@app.command()
def accept(
    context: typer.Context,
    feed: Feed,
    finding_id: Annotated[str, typer.Argument(metavar="ID", help="The finding's id, which `check` shows in brackets.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is all right; it is kept in the ledger.")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The time that `check` was given.")] = None,
    json: AsJson = False,
) -> None:
    """Record that you have looked at a finding.

    It is not reported again. What it held then counts.
    """
    finding = project(context).accept(feed, finding_id, reason=reason, at=at)
    if json:
        print(as_json(finding, indent=2))
    else:
        show(printable(f"Accepted {finding['check_name']}: {finding['message']}"))


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any other needs APPENDLOAD_API_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any that is free.")] = 8000,
) -> None:
    """Serve a read-only API and the status page."""
    project(context).serve(host=host, port=port, ready=lambda url: say(f"Serving {url} until Ctrl-C."))
