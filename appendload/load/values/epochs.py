"""Times written as a count: days or seconds since 1970, or a spreadsheet's serial number."""

import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.load.values.arrow import arrow_type, cast_plain
from appendload.load.values.meanings import BadValue

_DAY = 86_400_000_000
_MICROSECONDS = {"epoch_days": _DAY, "epoch_s": 1_000_000, "epoch_ms": 1_000, "epoch_us": 1, "excel": _DAY}
_START = datetime(1970, 1, 1)
_FIRST, _LAST = ((moment - _START) // timedelta(microseconds=1) for moment in (datetime.min, datetime.max))
_EXCEL_1970 = 25_569
_EXCEL_LEAP_DAY = 60  # Excel counts a 29 February 1900, which never was.
_COUNT = re.compile(r"[+-]?(?=\.?[0-9])[0-9]{0,40}(?:\.(?P<part>[0-9]{0,40}))?(?:[eE](?P<power>[+-]?[0-9]{1,3}))?")
_INT = Column(type="int")

FINER_THAN_A_MICROSECOND = "is finer than a microsecond (truncate = true on the column drops the further digits)"


def count_in(text: str, decimal: str | None) -> re.Match[str] | None:
    """The parts of the text, if it is a plain number. `decimal` is the decimal mark, if that is known."""
    if decimal == "," and "." in text:
        return None
    if decimal == "," or (not decimal and not re.fullmatch("[+-]?[0-9]{1,3},[0-9]{3}", text)):
        text = text.replace(",", ".")
    return _COUNT.fullmatch(text)


def counted_moment(count: re.Match[str], column: Column, native: bool) -> datetime:
    """The time that a count stands for, or `BadValue`. Counts since 1970 are in UTC; serial numbers have no zone."""
    spelling = column.epoch_format or ""
    if not native and count["part"] and int(count["power"] or 0) > len(count["part"]):
        raise BadValue("looks like a long number that a spreadsheet has rounded")
    exact = Fraction(count[0]) * _MICROSECONDS[spelling]
    microseconds = _from_excel(exact) if spelling == "excel" else math.floor(exact)
    if not _FIRST <= microseconds <= _LAST:
        raise BadValue(f"is outside the years 1 to 9999 as {spelling} (is that the right unit?)")
    if spelling != "excel" and microseconds != exact and not column.truncate:
        raise BadValue("is not a whole day" if column.kind == "date" else FINER_THAN_A_MICROSECOND)
    moment = _START + timedelta(microseconds=microseconds)
    return moment.replace(tzinfo=UTC) if column.kind == "timestamptz" and spelling != "excel" else moment


def _from_excel(exact: Fraction) -> int:
    # A third of a day has no exact decimal. Excel keeps milliseconds, so the nearest one is what was meant.
    microseconds = round(exact / 1000) * 1000
    day = microseconds // _DAY
    if day < 1:
        raise BadValue("is before 1, the first day that Excel counts")
    if day == _EXCEL_LEAP_DAY:
        raise BadValue("is Excel's 29 February 1900, a day that does not exist")
    return microseconds + ((day < _EXCEL_LEAP_DAY) - _EXCEL_1970) * _DAY


def cast_counts(texts: pa.Array, column: Column) -> pa.Array | None:
    """All the texts in one step, if they are whole counts that are in range. Else None."""
    spelling = column.formats[0]
    if spelling not in _MICROSECONDS or (spelling == "excel" and column.kind == "timestamptz"):
        return None
    counts = cast_plain(texts, _INT)
    if counts is None or counts.null_count == len(counts):
        return None
    unit, shift = _MICROSECONDS[spelling], _EXCEL_1970 if spelling == "excel" else 0
    least, greatest = pc.min_max(counts).as_py().values()
    if (shift and least <= _EXCEL_LEAP_DAY) or (least - shift) * unit < _FIRST or (greatest - shift) * unit > _LAST:
        return None
    microseconds = pc.multiply(pc.subtract(counts, shift), unit)
    if column.kind != "date":
        return microseconds.view(arrow_type(column))
    days = pc.divide(microseconds, _DAY)
    return days.cast(pa.int32()).view(pa.date32()) if pc.multiply(days, _DAY).equals(microseconds) else None
