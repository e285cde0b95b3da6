"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from appendload.config import Column
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue, Meanings, value_or_error

_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, 12)
    if name[:length] != "jui"  # juin or juillet
}
_TIME = re.compile(
    r"(?:T|,?\s+(?:at\s+)?)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<part>[0-9]+))?)?"
    r"(?:\s*(?P<half>[AP])\.?M\.?)?\s*(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-5][0-9])?)?$",
    re.I,
)
_COMPACT = re.compile(r"([0-9]{8})T([0-9]{2})([0-9]{2})([0-9]{2})")
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)(day|s|sday|nesday|rs|rsday|urday)?\.?,?\s+", re.I)
_YEAR, _DAY, _NAME = "(?P<year>[0-9]{4})", r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er)?", r"(?P<month>[^\W\d_]{3,10})"
_GAP = r"(?:[\s,./-]+|\sde\s|\sof\s|)"
_UNAMBIGUOUS_DATES = [
    re.compile(pattern, re.I)
    for pattern in (
        _YEAR + r"([-/.])(?P<month>[0-9]{1,2})\2(?P<day>[0-9]{1,2})",
        "(?P<year>(?:19|2[01])[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
        _YEAR + "年(?P<month>[0-9]{1,2})月(?P<day>[0-9]{1,2})日",
        _DAY + _GAP + _NAME + _GAP + _YEAR,
        _NAME + _GAP + _DAY + r"[\s,./-]+" + _YEAR,
        _YEAR + _GAP + _NAME + _GAP + _DAY,
    )
]
_AMBIGUOUS_DATE = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_SHORT_YEAR = re.compile(r"\w{1,9}[-/. ]+\w{1,9}[-/., ]+[0-9]{2}")


def date_meanings(text: str, column: Column, zone: tzinfo, native: bool) -> Meanings:
    """What the text can mean, by the column's `formats` if it has any, and else by the usual ways to write a date."""
    if native or not column.formats:
        found = _detect_meanings(text, column, zone)
        if not column.formats or not isinstance(found.get(UNAMBIGUOUS), BadValue):
            return found
    for spelling in column.formats:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, spelling)
            # With no separators, strptime would take 2026115 for January or November.
            if not re.search("%[YymdHM]%[YymdHMS]", spelling) or len(text) >= len(_without_offset(moment, spelling)):
                return {UNAMBIGUOUS: value_or_error(_as_declared, moment, column, zone)}
    found = _detect_meanings(text, column, zone)
    day_before_month = any(re.match("%Y.?%d", spelling) for spelling in column.formats)
    if UNAMBIGUOUS in found and not isinstance(found[UNAMBIGUOUS], BadValue) and not day_before_month:
        return found
    return {UNAMBIGUOUS: BadValue(f"is not a {column.kind} in the declared formats")}


def _without_offset(moment: datetime, spelling: str) -> str:
    return moment.strftime(re.sub("%[zf]", "", spelling))


def _detect_meanings(text: str, column: Column, zone: tzinfo) -> Meanings:
    text = _COMPACT.sub(r"\1T\2:\3:\4", text[:100])
    clock = _TIME.search(text)
    day = text[: clock.start()] if clock else text
    if weekday := _WEEKDAY.match(day):
        day = day[weekday.end() :]

    def meaning(year: str, month: str, day: str) -> object:
        return value_or_error(lambda: _as_declared(_moment(year, month, day, clock), column, zone))

    if parts := _AMBIGUOUS_DATE.fullmatch(day):
        first, _, second, year = parts.groups()
        if int(first) == int(second) or min(int(first), int(second)) > 12:
            return {UNAMBIGUOUS: meaning(year, second, first)}
        orders = {"dmy": (second, first), "mdy": (first, second)}
        return {order: meaning(year, month, day) for order, (month, day) in orders.items() if int(month) <= 12}
    for pattern in _UNAMBIGUOUS_DATES:
        if parts := pattern.fullmatch(day):
            return {UNAMBIGUOUS: meaning(parts["year"], parts["month"], parts["day"])}
    if _SHORT_YEAR.fullmatch(day):
        return {UNAMBIGUOUS: BadValue('has a two-digit year (declare formats for the column, such as ["%d/%m/%y"])')}
    return {UNAMBIGUOUS: BadValue(f"is not a {column.kind} (if it is one, declare formats for the column)")}


def _moment(year: str, month: str, day: str, clock: re.Match[str] | None) -> datetime:
    try:
        start = date(int(year), int(month) if month.isascii() and month.isdigit() else _MONTHS[month.lower()], int(day))
    except (ValueError, KeyError):
        raise BadValue("is not a day that exists") from None
    if not clock:
        return datetime.combine(start, time.min)
    hour, part = int(clock["hour"]), clock["part"] or ""
    if part[6:].strip("0"):
        raise BadValue("is finer than a microsecond")
    try:
        if clock["half"]:
            if not 1 <= hour <= 12:
                raise ValueError("not an hour of the 12-hour clock")
            hour = hour % 12 + (12 if clock["half"].upper() == "P" else 0)
        second, micro = int(clock["second"] or 0), int(part[:6].ljust(6, "0"))
        return datetime.combine(start, time(hour, int(clock["minute"]), second, micro), _offset(clock["zone"]))
    except ValueError:
        raise BadValue("is not a time of day") from None


def _offset(text: str | None) -> tzinfo | None:
    if not text:
        return None
    digits = re.sub("[^0-9]", "", text).ljust(4, "0")
    return timezone(timedelta(hours=int(digits[:2]), minutes=int(digits[2:])) * (-1 if "-" in text else 1))


def _as_declared(moment: datetime, column: Column, zone: tzinfo) -> date:
    if column.kind == "date":
        if moment.time() != time.min:
            raise BadValue("has a time of day, which a date would lose (declare the column timestamp)")
        return moment.date()
    if column.kind == "timestamp":
        if moment.tzinfo:
            raise BadValue("has an offset, which a timestamp would lose (declare the column timestamptz)")
        return moment
    return as_instant(moment, zone)


def as_instant(moment: datetime, zone: tzinfo) -> datetime:
    """The moment in UTC, taking it to be in `zone` if it has no offset. Raises `BadValue` if that is unclear."""
    if not moment.tzinfo:
        early, late = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for fold in (0, 1))
        if early != late:
            fault = "happens twice" if early > late else "does not exist"
            raise BadValue(f"{fault} in {zone}, because the clocks change (it needs an offset)")
        moment = moment.replace(tzinfo=zone)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise BadValue("is outside the years 1 to 9999") from None
