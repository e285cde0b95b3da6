"""The jobs that may read the view `findings`. It comes from `monitor/`, which `export/` does not know of."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from appendload.config import Config
from appendload.errors import UsageError
from appendload.ledger import Ledgers
from appendload.query import Session
from appendload.report import each_alone
from appendload.results import Materialized, Published
from appendload.store import Lake
from appendload.text import chosen

Names = str | Iterable[str] | None


def _findings_view(session: Session) -> str:
    """Most queries do not read it, and are spared its imports."""
    from appendload.monitor.check import findings_view

    return findings_view(session)


def open_session(
    config: Config,
    lake: Lake,
    feeds: Names = None,
    known_at: datetime | None = None,
    is_lasting: bool = False,
    ledgers: Ledgers | None = None,
) -> Session:
    if known_at:
        from appendload.lake_config import config_known_at

        config = config_known_at(config, lake, known_at)
    return Session(
        config,
        lake,
        known_at=known_at,
        feeds=feeds,
        findings=_findings_view,
        is_lasting=is_lasting,
        ledger_of=ledgers.known if ledgers else None,
    )


def materialize(config: Config, lake: Lake, names: Names) -> list[Materialized]:
    from appendload.sync.writing import writing

    wanted = chosen(names, config.tables, "table")
    with writing(config, lake):
        return materialize_tables(config, lake, wanted, Ledgers(lake))


def materialize_tables(config: Config, lake: Lake, names: list[str], ledgers: Ledgers) -> list[Materialized]:
    from appendload.export import tables

    return tables.materialize(config, lake, names, _findings_view, ledgers)


def publish(
    config: Config, lake: Lake, names: Names, allow_empty: bool = False, take_over: bool = False
) -> list[Published]:
    from appendload.sync.writing import writing

    if take_over and not names:
        raise UsageError(f"Name the target to take over: {config.command('publish NAME --take-over')}")
    wanted = chosen(names, config.publish, "publish target")
    with writing(config, lake):
        return publish_targets(config, lake, wanted, Ledgers(lake), allow_empty, take_over)


def publish_targets(
    config: Config, lake: Lake, names: list[str], ledgers: Ledgers, allow_empty: bool = False, take_over: bool = False
) -> list[Published]:
    from appendload.export.targets import Request, publish_to
    from appendload.monitor.hold_on import refuse_if_found

    def publish_one(name: str) -> dict[str, Any]:
        request = Request(config, lake, name, _findings_view, ledgers, allow_empty, take_over)
        if not request.wanted.enabled:
            return {"enabled": False}
        if request.wanted.hold_on:
            with request.open_session() as session:
                refuse_if_found(session, session.own.feeds_read_by(request.query), request.wanted.hold_on)
        return publish_to(request)

    return each_alone(publish_one, names)


def views(config: Config, lake: Lake, dialect: str, out: Path | None) -> str:
    from appendload.export.views import export_views

    return export_views(config, lake, _findings_view, dialect, out)
