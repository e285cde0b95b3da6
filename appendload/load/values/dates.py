"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from appendload.config import Column
from appendload.load.values.epochs import FINER_THAN_A_MICROSECOND, count_in, counted_moment
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue, Meanings, NearMiss
from appendload.load.values.zones import as_instant, with_abbreviation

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
    r"(?:\s*(?P<half>[AP])\.?M\.?)?\s*"
    r"(?:(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-5][0-9])?)|\(?(?P<abbreviation>[A-Z]{2,5})\)?)?$",
    re.I,
)
_ABBREVIATION = re.compile(r"\s+([A-Z]{2,5})$")
_YEAR_LAST = re.compile(r"(.*?)( [0-9]{1,2}:[0-9]{2}:[0-9]{2}(?: \S+){0,2})( [0-9]{4})")  # Jan 5 01:02:03 PST 2026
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
_HAS_A_TIME = "has a time of day, which a date would lose (declare the column timestamp)"


def date_meanings(text: str, column: Column, zone: tzinfo, native: bool, decimal: str | None = None) -> Meanings:
    """What the text can mean, by the column's `formats` if it has any, and else by the usual ways to write a date.

    `decimal` is the declared decimal mark, for a time that is written as a number.
    """
    count = count_in(text, "." if native else decimal) if column.epoch_format else None
    if (native and not count) or not column.formats:
        found = _detect_meanings(text, column, zone)
        if not column.formats or not isinstance(found.get(UNAMBIGUOUS), BadValue):
            return found
    for spelling in column.formats:
        try:
            if spelling != column.epoch_format:
                moment = _by_format(text, spelling, column, zone)
            else:
                moment = counted_moment(count, column, native) if count else None
            if moment:
                return {UNAMBIGUOUS: _as_declared(moment, column, zone)}
        except BadValue as error:
            return {UNAMBIGUOUS: error}
    found = _detect_meanings(text, column, zone)
    day_before_month = any(re.match("%Y.?%d", spelling) for spelling in column.formats)
    if UNAMBIGUOUS in found and not day_before_month:
        value = found[UNAMBIGUOUS]
        if not isinstance(value, BadValue) or isinstance(value, NearMiss):
            return found
    return {UNAMBIGUOUS: BadValue(f"is not a {column.kind} in the declared formats")}


def _by_format(text: str, spelling: str, column: Column, zone: tzinfo) -> datetime | None:
    """None if the text is not in this format. It may have a longer fraction than `%f`, and a zone's abbreviation."""
    if moment := _parsed(text, spelling):
        return moment
    if "%f" in spelling:
        for run in re.finditer("[0-9]{7,}", text[:100]):
            for cut in reversed(range(run.start() + 6, run.end())):
                if moment := _parsed(text[:cut] + text[run.end() :], spelling):
                    _check_dropped_digits(text[cut : run.end()], column)
                    return moment
    if "%z" not in spelling and (named := _ABBREVIATION.search(text[:100])) and named[1] not in ("AM", "PM"):
        moment = _by_format(text[: named.start()], spelling, column, zone) if named.end() == len(text) else None
        return moment and _in_named_zone(moment, named[1], column, zone)
    return None


def _parsed(text: str, spelling: str) -> datetime | None:
    with suppress(ValueError, re.error):
        moment = datetime.strptime(text, spelling)
        # With no separators, strptime would take 2026115 for January or November.
        if not re.search("%[YymdHM]%[YymdHMS]", spelling) or len(text) >= len(_without_offset(moment, spelling)):
            return moment
    return None


def _check_dropped_digits(digits: str, column: Column) -> None:
    if digits.strip("0") and not column.truncate:
        raise BadValue(_HAS_A_TIME) if column.kind == "date" else NearMiss(FINER_THAN_A_MICROSECOND)


def _in_named_zone(moment: datetime, abbreviation: str, column: Column, zone: tzinfo) -> datetime:
    if column.kind == "timestamp":
        raise NearMiss(
            f"ends in {abbreviation}, a zone that a timestamp would lose (declare the column timestamptz, "
            "and set timezone)"
        )
    return with_abbreviation(moment, abbreviation, zone)


def _without_offset(moment: datetime, spelling: str) -> str:
    return moment.strftime(re.sub("%[zf]", "", spelling))


def _detect_meanings(text: str, column: Column, zone: tzinfo) -> Meanings:
    text = _COMPACT.sub(r"\1T\2:\3:\4", text[:100])
    clock = _TIME.search(text)
    if not clock and (parts := _YEAR_LAST.fullmatch(text)):
        text = parts.expand(r"\1\3\2")
        clock = _TIME.search(text)
    day = text[: clock.start()] if clock else text
    if weekday := _WEEKDAY.match(day):
        day = day[weekday.end() :]

    def meaning(year: str, month: str, day: str) -> object:
        try:
            moment = _moment(year, month, day, clock, column)
            if clock and clock["abbreviation"]:
                moment = _in_named_zone(moment, clock["abbreviation"], column, zone)
            return _as_declared(moment, column, zone)
        except BadValue as error:
            return error

    if parts := _AMBIGUOUS_DATE.fullmatch(day):
        first, _, second, year = parts.groups()
        if int(first) == int(second) or min(int(first), int(second)) > 12:
            return {UNAMBIGUOUS: meaning(year, second, first)}
        orders = {"dmy": (second, first), "mdy": (first, second)}
        return {order: meaning(year, month, day) for order, (month, day) in orders.items() if int(month) <= 12}
    for pattern in _UNAMBIGUOUS_DATES:
        if parts := pattern.fullmatch(day):
            return {UNAMBIGUOUS: meaning(parts["year"], parts["month"], parts["day"])}
    if count_in(text, "."):
        advice = 'if it counts days or seconds, declare formats for the column, such as ["epoch_s"] or ["excel"]'
        return {UNAMBIGUOUS: BadValue(f"is not a {column.kind} ({advice})")}
    if _SHORT_YEAR.fullmatch(day):
        return {UNAMBIGUOUS: BadValue('has a two-digit year (declare formats for the column, such as ["%d/%m/%y"])')}
    return {UNAMBIGUOUS: BadValue(f"is not a {column.kind} (if it is one, declare formats for the column)")}


def _moment(year: str, month: str, day: str, clock: re.Match[str] | None, column: Column) -> datetime:
    try:
        start = date(int(year), int(month) if month.isascii() and month.isdigit() else _MONTHS[month.lower()], int(day))
    except (ValueError, KeyError):
        raise BadValue("is not a day that exists") from None
    if not clock:
        return datetime.combine(start, time.min)
    hour, part = int(clock["hour"]), clock["part"] or ""
    _check_dropped_digits(part[6:], column)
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
            raise BadValue(_HAS_A_TIME)
        return moment.date()
    if column.kind == "timestamp":
        if moment.tzinfo:
            raise BadValue("has an offset, which a timestamp would lose (declare the column timestamptz)")
        return moment
    return as_instant(moment, zone)
