"""What is said of a problem to people outside. Its own message may quote cells, so by default another is made."""

from dataclasses import dataclass

from appendload.config import Config
from appendload.monitor.commands import with_config
from appendload.monitor.problem import Problem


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
    message = with_config(config, plain_message or problem.without_values)
    command = problem.command and with_config(config, problem.command)
    return Alert(problem.id, scope, problem.feed, problem.supplier, problem.name, message, command, problem.message)
