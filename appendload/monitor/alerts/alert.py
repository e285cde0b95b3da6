"""What is said of a problem to people outside. Its own message may quote cells, so by default another is made."""

from dataclasses import dataclass

from appendload.config import Config
from appendload.monitor.commands import with_config
from appendload.monitor.problems import Problem
from appendload.text import of_supplier, some

_QUOTING_NO_CELL = ("missing", "pending", "archived", "stale", "lost", "lake")
_MEANINGS = {
    "broken": "a view or a check cannot run",
    "columns": "a column came or went",
    "deletes": "a file would delete many rows, and is held",
    "erasure": "an erasure is not finished",
    "expired": "rows that are needed again have expired",
    "erased_value": "rows of other keys were left out, because they have an erased value",
    "future": "a date lies far ahead",
    "hole": "no file has a range of values",
    "incomplete": "a batch deletes nothing, as it is not complete",
    "key": "the key may not identify a record",
    "old_file": "an old file has come back, and is held",
    "overlap": "a file looks like a resend, and is held",
    "removed": "a file that still counts has gone from the supplier",
    "shrink": "a snapshot has shrunk, and is held",
    "strays": "a few rows lie apart from a file's others, and do not widen what it covers",
    "supplier": "files may be read as the wrong supplier's, or with the wrong settings",
    "twin": "a file repeats another, and is held",
}


@dataclass(frozen=True)
class Alert:
    """`message` quotes no cell, and is what the lake keeps. `scope` names the work that can tell if it has cleared."""

    id: str
    scope: str
    feed: str | None
    supplier: str | None
    check_name: str
    message: str
    command: str | None
    full_message: str = ""


@dataclass(frozen=True)
class Observed:
    """What one sync found, and for each scope that it looked at in full, the ISO time at which it began to."""

    alerts: list[Alert]
    began: dict[str, str]


def alert_for(config: Config, problem: Problem, scope: str, plain_message: str | None = None) -> Alert:
    message = plain_message or _without_values(problem)
    command = problem.command and with_config(config, problem.command)
    return Alert(problem.id, scope, problem.feed, problem.supplier, problem.name, message, command, problem.message)


def _without_values(problem: Problem) -> str:
    if problem.feed and problem.name in _QUOTING_NO_CELL:
        return problem.message
    whose, files = of_supplier(problem.supplier), some((delivery.file for delivery in problem.deliveries), 3)
    if problem.name == "failed" and files:
        line = problem.refusal and problem.refusal["line"]
        return f"{whose}{files} could not be loaded{f' (line {line})' if line else ''}."
    meaning = _MEANINGS.get(problem.name) if problem.feed or problem.name == "broken" else None
    return f"{whose}{meaning or 'the check returns rows, or cannot run'}{f' ({files})' if files else ''}."
