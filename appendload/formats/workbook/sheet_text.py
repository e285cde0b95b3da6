"""A workbook's cells as the text that the typing step takes."""

from datetime import date, datetime, time
from typing import Any

from appendload.formats.workbook.cell_values import UnusableCell, ZeroPaddedInt

UNUSABLE_PREFIX = "\0"  # Starts the text of an unusable cell. XML cannot hold it.
_DAYS_1900_TO_1904 = 1462
_EXACT_BELOW = 10**15
_WITH_EVERY_DIGIT = frozenset(["float", "epoch", "excel1904"])


class NativeText(str):
    """Text that stands for a real number or date."""

    __slots__ = ()


def cell_text(value: Any, kind: str = "string") -> str:
    """`kind` is the column's, or "epoch" if it counts from 1970, or "excel1904" if it has that calendar's numbers."""
    given = type(value)
    if given is str or value is None:
        return value or ""
    if (given is int or given is float) and abs(value) < _EXACT_BELOW and kind not in _WITH_EVERY_DIGIT:
        # A spreadsheet shows 15 digits. The rest of 0.1 + 0.2 is noise of its arithmetic.
        return NativeText(value if given is int else f"{value:.15g}")
    if given is datetime:
        return NativeText(value.isoformat(" ").removesuffix(" 00:00:00"))
    if given is bool:
        return str(value).lower()
    if isinstance(value, (date, time)):
        return NativeText(value)
    if isinstance(value, (int, float)) and kind != "float":
        if kind == "epoch" and abs(value) < 2**53:  # Microseconds since 1970 take 16 digits.
            return NativeText(value + 0)
        if kind == "excel1904" and value >= 0:
            return NativeText(value + _DAYS_1900_TO_1904)
        if abs(value) >= _EXACT_BELOW and (isinstance(value, float) or value % 10 == 0):
            value = UnusableCell(str(value), "has lost digits, since a spreadsheet keeps 15 (it must be sent as text)")
        else:
            digits = f"{value:.15g}" if isinstance(value, float) else str(int(value))
            return NativeText(digits.zfill(value.digits) if isinstance(value, ZeroPaddedInt) else digits)
    return (
        f"{UNUSABLE_PREFIX}{value.shows}{UNUSABLE_PREFIX}{value.reason}"
        if isinstance(value, UnusableCell)
        else NativeText(value)
    )
