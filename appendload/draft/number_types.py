"""Chooses between int, decimal and float, and leaves room for later files."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from appendload.draft.meaning import LIKE_A_COORDINATE, LIKE_A_QUANTITY, LIKE_A_TIME, LIKE_MONEY

WIDEST = "decimal(38,18)"
FINEST = "decimal(38,28)"
"""For money that was computed in floating point, such as 1.2345678901234567E-9."""

# The range of each from the year 2000 to 2060.
_EPOCHS = {
    "epoch_days": (10_957, 32_872),
    "excel": (36_526, 58_441),
    **{
        f"epoch_{unit}": (946_684_800 * per, 2_840_140_800 * per)
        for unit, per in (("s", 1), ("ms", 10**3), ("us", 10**6))
    },
}


def _any(texts: pa.Array, regex: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, regex)).as_py())


def _places(values: pa.Array) -> int:
    """How many decimal places the values need."""
    rounded = (pc.round(values, places, "towards_zero") for places in range(values.type.scale + 1))
    return next(places for places, short in enumerate(rounded) if short.equals(values))


def _fixed_places(texts: pa.Array, least: int) -> int | None:
    """The number of decimal places, if every text is written with the same."""
    for places in range(max(least, 1), 19):
        if pc.all(pc.match_substring_regex(texts, f"[.,][0-9]{{{places}}}[^0-9]*$")).as_py():
            return places
    return None


def number_type(values: pa.ChunkedArray, texts: pa.Array, name: str) -> str:
    """The type for `values`, which are decimals. `texts` has the distinct ways in which they were written."""
    distinct = pc.unique(values.drop_null())
    if not len(distinct):
        return "int"
    places, digits = _places(distinct), len(str(int(pc.max(pc.abs(distinct)).as_py())))
    is_money = bool(LIKE_MONEY.match(name)) or _any(texts, r"\p{Sc}")
    if not places and not is_money and not _any(texts, "[.,]([0-9]{2}|[0-9]{4,})$"):
        return "int" if digits <= 18 else "decimal(38,0)"
    fixed = _fixed_places(texts, places)
    is_computed = places > 6 and _any(texts, r"[1-9](\.?[0-9]){14}")
    is_measured = LIKE_A_COORDINATE.search(name) or (is_computed and not fixed and not LIKE_A_QUANTITY.search(name))
    if is_measured and not is_money:
        return "float"
    if places > 18 or (is_computed and not fixed and digits <= 7):
        return FINEST
    if not fixed and places > 2:  # The places vary, so a later file may well have more.
        places = 6 if places <= 4 else 18
    places = max(fixed or places, 2)
    return f"decimal({18 if digits + places <= 14 and places <= 6 else 38},{places})"


def finest_money_type(types: dict[str, str]) -> str | None:
    """The type of the money column with the most places, if it has many. `types` are by column name."""
    places = {
        kind: int(found[1])
        for name, kind in types.items()
        if LIKE_MONEY.match(name) and (found := re.fullmatch(r"decimal\(38,([0-9]+)\)", kind))
    }
    if max(places.values(), default=0) <= 6:
        return None
    return FINEST if FINEST in places else WIDEST


def epoch_format(values: pa.ChunkedArray, name: str) -> str | None:
    """The `formats` item under which these numbers would be recent times. Small ones need a name that says so."""
    low, high = pc.min_max(values).as_py().values()
    if low is None or not (LIKE_A_TIME.search(name) or (low > 10**9 and not LIKE_MONEY.match(name))):
        return None
    return next((text for text, (start, end) in _EPOCHS.items() if start <= low and high <= end), None)
