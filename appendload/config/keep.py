"""How long a feed's old data is kept. Only `expire` reads these settings."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

from appendload import times
from appendload.config.base import Settings

_LONG_AGO = datetime(1000, 1, 1, tzinfo=UTC)


def _age(text: str) -> str:
    # To other settings "6m" is minutes. Someone who meant months would lose them for good.
    if not re.fullmatch(r"[0-9]{1,7} ?[shdwy]", text):
        raise ValueError('must be an age such as "12h", "90d", "26w" or "2y". Write months as days')
    return text


Age = Annotated[str, AfterValidator(_age)]


class Keep(Settings):
    raw: Age | None = None
    history: Age | None = None


def horizon_of(age: str | None, at: datetime) -> datetime | None:
    """The moment that is this old at `at`, to the second. None if there is no age."""
    if age is None:
        return None
    at = at.astimezone(UTC).replace(microsecond=0)
    try:
        if age.endswith("y"):
            day = min(at.day, 28) if at.month == 2 else at.day
            return max(at.replace(year=at.year - int(age[:-1]), day=day), _LONG_AGO)
        return max(at - times.duration(age), _LONG_AGO)
    except (OverflowError, ValueError):
        return _LONG_AGO
