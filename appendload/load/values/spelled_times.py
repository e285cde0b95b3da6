"""Converts many timestamps whose clocks are written alike, such as 01/31/2026 10:00:00 AM, with Arrow's kernels.

Only the clock is parsed here. One cell of each day takes the careful path, and the others are counted from that one. So
the day may be written in any way that the careful path knows.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.formats.cells import exactly, sliced
from appendload.load.values.arrow import arrow_type

_DAY = "[^:]{6,60}"
_DAY_AND_CLOCK = re.compile(
    _DAY + r"([ T])([0-9]{1,2}):[0-9]{2}(:[0-9]{2}(?:\.[0-9]{1,6})?)?"
    r"(( ?[AP]M| ?[ap]m)?(?: ?(?:Z|UTC|GMT|[+-][0-9]{2}:?[0-9]{2}))?)"
)
_ORDINARY_FORMAT = re.compile(r"([^%:]|%[YymdbB])+([ T](%H:%M(:%S(\.%f)?)?|%I:%M(:%S)? ?%p)( ?%z|Z)?)?")
_HALF_A_DAY = 12 * 3600 * 10**6


@dataclass(frozen=True)
class ClockSpelling:
    gap: str
    hour_digits: int
    seconds_length: int
    """With their colon and any fraction."""
    suffix: str
    has_twelve_hours: bool

    @classmethod
    def of(cls, text: str, column: Column) -> "ClockSpelling | None":
        parts = _DAY_AND_CLOCK.fullmatch(text)
        if not parts or not all(map(_ORDINARY_FORMAT.fullmatch, column.formats)):
            return None
        return cls(parts[1], len(parts[2]), len(parts[3] or ""), parts[4], bool(parts[5]))

    def pattern(self, column: Column) -> str:
        hours = ("[1-9]", "(0[1-9]|1[0-2])") if self.has_twelve_hours else ("[0-9]", "([01][0-9]|2[0-3])")
        seconds = ":[0-5][0-9]" if self.seconds_length else ""
        fraction = rf"\.[0-9]{{{self.seconds_length - 4}}}" if self.seconds_length > 3 else ""
        return f"^{_DAY}{self.gap}{hours[self.hour_digits - 1]}:[0-5][0-9]{seconds}{fraction}{exactly(self.suffix)}$"

    def days(self, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
        """For texts that fit `pattern`: a number for the day of each, and the place of each day's first text."""
        days = sliced(texts, 0, -self._length).dictionary_encode()
        numbers = pa.arange(0, len(days.dictionary)).cast(days.indices.type)
        return days.indices, pc.index_in(numbers, days.indices)

    def convert(
        self, texts: pa.Array, column: Column, zone: tzinfo, careful: Callable[[pa.Array], list[Any]]
    ) -> pa.Array:
        """`careful` converts the texts at some places. A day that does not convert, or changes the clocks, is null."""
        day_numbers, firsts = self.days(texts)
        clocks = self._microseconds(texts)
        known = [day if _is_on_an_ordinary_day(day, zone) else None for day in careful(firsts)]
        starts = pc.subtract(pa.array(known, arrow_type(column)).view(pa.int64()), clocks.take(firsts))
        return pc.add(starts.take(day_numbers), clocks).view(arrow_type(column))

    @property
    def _length(self) -> int:
        return self.hour_digits + len(":00") + self.seconds_length + len(self.suffix)

    def _microseconds(self, texts: pa.Array) -> pa.Array:
        """Since midnight, or on a 12-hour clock since the half of the day began."""
        clocks = sliced(texts, -self._length, -len(self.suffix) or None)
        on_first_day = pc.binary_replace_slice(clocks, 0, 0, "1970-01-01 " + "0" * (2 - self.hour_digits))
        counted = on_first_day.cast(pa.timestamp("us")).view(pa.int64())
        if not self.has_twelve_hours:
            return counted
        return pc.if_else(pc.less(counted, _HALF_A_DAY), counted, pc.subtract(counted, _HALF_A_DAY))


def _is_on_an_ordinary_day(moment: object, zone: tzinfo) -> bool:
    if not isinstance(moment, datetime) or not 1 < moment.year < 9999:
        return False
    around = (moment + timedelta(days) for days in range(-2, 3))
    return not moment.tzinfo or len({moment.astimezone(zone).utcoffset() for moment in around}) == 1
