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
    rf"{YEAR}[-/ ]?W\d\d?|{YEAR}-\d\d-\d\d",
    rf"{_in_any_year(MONTH)}|{YEAR}[-/ M]\d\d?",
    _in_any_year("Q[1-4]"),
    _in_any_year("H[12]"),
    rf"FY(?: ?{_OF_A_YEAR})?|{YEAR}",
)


def is_named_like_a_total(header: str) -> bool:
    return bool(TOTAL_OF.fullmatch(header) or _TO_DATE.fullmatch(header))


def totals_among(headers: list[str]) -> list[str]:
    """Those that are named so, and periods that may take in shorter ones beside them, such as Q1 beside Jan."""
    lengths = {
        header: length
        for header in headers
        for length, pattern in enumerate(_SHORTEST_FIRST)
        if re.fullmatch(pattern, header, re.IGNORECASE)
    }
    kinds = {(length, _year_of(header)) for header, length in lengths.items()}

    def has_parts(header: str) -> bool:
        own = _year_of(header)
        return any(length < lengths.get(header, 0) and (not own or year in (None, own)) for length, year in kinds)

    return [header for header in headers if is_named_like_a_total(header) or has_parts(header)]


def _year_of(header: str) -> str | None:
    """None if it may be any. A financial year spans two."""
    found = re.search(YEAR, header)
    return found[0] if found and "FY" not in header.upper() else None
