"""Drafts `formats` for dates with a two-digit year, which the loader does not read unasked."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_DATE = re.compile(
    r"(?P<first>[0-9]{1,2})(?P<gap>[-/. ])(?P<second>[0-9]{1,2}|[A-Za-z]{3})(?P=gap)(?P<year>[0-9]{4}|[0-9]{2})"
    r"(?P<clock>(?P<before>,? |T)[0-9]{1,2}:[0-9]{2}(?P<seconds>:[0-9]{2})?(?P<half> ?[APap][Mm])?)?"
)
_SHORT_YEAR = r"^([0-9]{1,2}[-/][0-9]{1,2}[-/]|[0-9]{2}\.[0-9]{2}\.|[0-9]{1,2}[- ][A-Za-z]{3}[- ])[0-9]{2}($|[ ,T])"


def _formats(parts: re.Match[str], order: str) -> list[str]:
    """With either length of year, as a declared format stops the loader from finding the order for itself."""
    codes = ["%d", "%b"] if parts["second"].isalpha() else ["%d", "%m"] if order == "dmy" else ["%m", "%d"]
    half, clock = parts["half"][:-2] + "%p" if parts["half"] else "", ""
    if parts["clock"]:
        clock = f"{parts['before']}{'%I' if half else '%H'}:%M{':%S' if parts['seconds'] else ''}{half}"
    return [parts["gap"].join([*codes, year]) + clock for year in ("%y", "%Y")]


def short_year_formats(texts: pa.Array, given_order: str | None) -> list[list[str]]:
    """The lists of formats that could read `texts`: none, one, or two if day and month could be in either order."""
    if not pc.any(pc.match_substring_regex(texts, _SHORT_YEAR)).as_py():
        return []
    dates = [parts for text in texts[:: len(texts) // 20_000 + 1].to_pylist() if (parts := _DATE.fullmatch(text))]
    figures = [(int(parts["first"]), int(parts["second"])) for parts in dates if parts["second"].isdigit()]
    dmy, mdy = sum(one > 12 >= two for one, two in figures), sum(two > 12 >= one for one, two in figures)
    orders = [given_order] if given_order else (["dmy"] if dmy >= mdy else []) + (["mdy"] if mdy >= dmy else [])
    choices = dict.fromkeys(
        tuple(sorted({text for parts in dates for text in _formats(parts, order)})) for order in orders
    )
    return [list(choice) for choice in choices if choice]
