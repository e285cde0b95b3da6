"""Gathers the findings. A check that cannot run is a finding itself."""

from typing import Any

from appendload.errors import DataError, UsageError
from appendload.query import Session


def check(session: Session, feeds: list[str]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    with session.errors(own=False):
        parts = session.finding_parts(feeds)
    for part, query in parts.items():
        try:
            with session.errors(own=False):
                found += session.db.sql(query).to_arrow_table().to_pylist()
        except (DataError, UsageError) as error:
            found.append(
                {"feed": part if part in feeds else None, "check_name": "broken", "message": f"{part}: {error}"}
            )
    return found
