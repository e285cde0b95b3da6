"""Places a wall-clock time in the feed's zone."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from appendload.load.values.meanings import BadValue, NearMiss

_OTHER_SPELLINGS = {"MEZ": "CET", "MESZ": "CEST"}


def as_instant(moment: datetime, zone: tzinfo) -> datetime:
    """The moment in UTC, taking it to be in `zone` if it has no offset. Raises `BadValue` if that is unclear."""
    if not moment.tzinfo:
        early, late = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for fold in (0, 1))
        if early != late:
            fault = "happens twice" if early > late else "does not exist"
            raise NearMiss(f"{fault} in {zone}, because the clocks change (it needs an offset)")
        moment = moment.replace(tzinfo=zone)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise BadValue("is outside the years 1 to 9999") from None


def with_abbreviation(moment: datetime, abbreviation: str, zone: tzinfo) -> datetime:
    """The moment with the offset that the abbreviation has in `zone` at that time. Raises `BadValue` if it has none.

    No other zone is tried, because abbreviations are not unique: CST is used in Chicago, Havana and Shanghai.
    """
    name = _OTHER_SPELLINGS.get(abbreviation.upper(), abbreviation.upper())
    if name in ("UTC", "GMT"):
        return moment.replace(tzinfo=UTC)
    readings = (moment.replace(fold=fold) for fold in (0, 1))
    offsets = {zone.utcoffset(reading) or timedelta() for reading in readings if name in _names(reading, zone)}
    if offsets:
        return moment.replace(tzinfo=timezone(offsets.pop()) if len(offsets) == 1 else None)
    if any(name in _names(datetime(moment.year, month, 1), zone) for month in (1, 7)):
        raise NearMiss(
            f"says {abbreviation}, but {zone} is on {zone.tzname(moment)} at that time, so it may be an hour out"
        )
    raise NearMiss(
        f"ends in {abbreviation}, which is not an abbreviation of the feed's timezone, {zone} "
        "(set timezone to the zone that it stands for; abbreviations are not unique, so no other is tried)"
    )


def _names(moment: datetime, zone: tzinfo) -> tuple[str, str]:
    """The zone's abbreviation at that time, and its form for all the year: PST and PDT are both PT."""
    name = zone.tzname(moment) or ""
    return name, re.sub("^([ECMP])[SD]T$", r"\1T", name)
