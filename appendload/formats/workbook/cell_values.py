"""The values of cells that plain Python has no type for."""

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class UnusableCell:
    """A cell that has no value to load."""

    shows: str
    reason: str


class ZeroPaddedInt(int):
    """A number that the sheet shows with leading zeros."""

    digits = 0


def error_cell(text: str) -> Any:
    return text if text == "#N/A" else UnusableCell(text, "is a spreadsheet error")


def pads_with_zeros(number_format: str) -> bool:
    return bool(re.fullmatch("00+", number_format))


def shown_with_zeros(value: Any, number_format: str) -> Any:
    if type(value) in (int, float) and pads_with_zeros(number_format) and value == int(value) >= 0:
        value = ZeroPaddedInt(value)
        value.digits = len(number_format)
    return value
