"""Instants and durations as people write them, and as the ledger stores them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from appendload.errors import UsageError
from appendload.text import shown

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def now() -> datetime:
    return datetime.now(UTC)


def iso(moment: datetime) -> str:
    """UTC with microseconds, so that the texts sort as the instants do."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def brief(moment: datetime | None) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S") if moment else ""


def duration(text: str) -> timedelta:
    found = re.fullmatch(r"([0-9]{1,7}) ?([smhdw])", text.strip())
    if not found:
        raise ValueError('must be a duration such as "90s", "15m", "6h", "31d" or "2w"')
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def instant(value: str | date | int, zone: tzinfo = UTC, *, end_of_day: bool = False) -> datetime:
    """An ISO date or time, in `zone` unless it has an offset. A bare date is its first moment, or its last."""
    if not isinstance(value, date):
        try:
            value = (date if len(str(value)) <= 10 else datetime).fromisoformat(str(value))
        except ValueError:
            raise UsageError(f"{shown(value)} is not a time. Write 2026-01-31 or 2026-01-31T06:00:00Z.") from None
    if not isinstance(value, datetime):
        value = datetime.combine(value, time.max if end_of_day else time.min)
    return value if value.tzinfo else value.replace(tzinfo=zone)
