"""Tells, among the headers of a table that has a column for each period, those that add up the others."""

import calendar
import re

from appendload.formats.rows.doubts import TOTAL_OF

YEAR = r"(?:19|20)\d\d"
MONTH = "(?:" + "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:], "Sept"]) + r")\.?"
_OF_A_YEAR = rf"(?:FY ?)?(?:{YEAR}|\d\d)"
_TO_DATE = re.compile(r".*\b[YQM]TD\b.*", re.IGNORECASE)


def _in_any_year(period: str) -> str:
    return rf"(?:{_OF_A_YEAR}[-/ ]?)?{period}(?:[-/ ]?{_OF_A_YEAR})?"


_SHORTEST_FIRST = (
    rf"{_in_any_year(MONTH)}|{YEAR}[-/ M]\d\d?",
    _in_any_year("Q[1-4]"),
    _in_any_year("H[12]"),
    rf"FY(?: ?{_OF_A_YEAR})?|{YEAR}",
)


def totals_among(headers: list[str]) -> list[str]:
    """Those that are named like a total, and longer periods beside shorter ones, such as Q1 beside Jan."""
    lengths = {
        header: length
        for header in headers
        for length, pattern in enumerate(_SHORTEST_FIRST)
        if re.fullmatch(pattern, header, re.IGNORECASE)
    }
    shortest = min(lengths.values(), default=0)
    return [
        header
        for header in headers
        if TOTAL_OF.fullmatch(header) or _TO_DATE.fullmatch(header) or lengths.get(header, 0) > shortest
    ]
