"""Vectorised conversion of plainly written values.

Arrow's casts accept too much: hexadecimal, numbers that wrap, an hour with no minutes. So each is
used only after a look at the bytes has ruled those out. A result of None means that the values must be
converted one by one.
"""

from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.config.column import NUMBER_KINDS
from appendload.formats.cells import bytes_of

_TYPES = {
    "string": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_DAY, _CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\\.[0-9]{1,6})?)?"
PLAIN_PATTERNS = {
    "int": "^-?[0-9]{1,18}$",
    "float": r"^-?[0-9]{1,15}(\.[0-9]+)?$",
    "decimal": r"^-?[0-9]+(\.[0-9]+)?$",
    "bool": "^(true|false|1|0)$",
    "date": f"^{_DAY}$",
    "timestamp": f"^{_DAY}({_CLOCK})?$",
    "timestamptz": f"^{_DAY}{_CLOCK}(Z|[+-][01][0-9](:?[0-5][0-9])?)$",
}
_FLOAT_DIGITS = 15
_DAY_RANGE = [(day - date(1970, 1, 1)).days for day in (date.min, date.max)]


def arrow_type(column: Column) -> pa.DataType:
    return pa.decimal128(*column.digits) if column.kind == "decimal" else _TYPES[column.kind]


def non_digit_bytes(texts: pa.Array) -> bytes:
    """Every byte of the texts but for digits and minus signs. A null can hide bytes, which must not count."""
    return bytes(bytes_of(texts.drop_null())).translate(None, b"0123456789-")


def in_range(values: pa.Array, column: Column) -> bool:
    """Whether all the values would also be accepted if they were converted one by one."""
    if values.null_count == len(values) or column.kind in ("string", "int", "decimal", "bool"):
        return True
    if column.kind == "float":
        return bool(pc.all(pc.is_finite(values)).as_py())
    per_day = 1 if column.kind == "date" else 86_400_000_000
    bounds = pc.min_max(values.view(pa.int32() if column.kind == "date" else pa.int64())).as_py()
    return bool(_DAY_RANGE[0] <= bounds["min"] // per_day and bounds["max"] // per_day <= _DAY_RANGE[1])


def _short_decimals(texts: pa.Array, column: Column) -> pa.Array | None:
    """Parses decimals as floats, which is faster. It is exact: no two numbers of up to 15 digits share a float."""
    precision, scale = column.digits
    with suppress(pa.ArrowInvalid):
        floats = texts.cast(pa.float64())
        half = pc.if_else(pc.less(floats, 0.0), -0.5, 0.5)
        units = pc.add(pc.multiply(floats, 10.0**scale), half).cast(pa.int64(), safe=False)
        bounds, limit = pc.min_max(units).as_py(), 10 ** min(precision, _FLOAT_DIGITS)
        if scale <= _FLOAT_DIGITS and -limit < bounds["min"] and bounds["max"] < limit:
            exact = pc.all(pc.equal(pc.divide(units.cast(pa.float64()), 10.0**scale), floats)).as_py()
            return units.cast(pa.decimal128(38, 0)).view(arrow_type(column)) if exact else None
    return None


def _max_length(column: Column) -> int:
    """The longest text of a number that is left to Arrow's cast."""
    if column.kind == "decimal":
        return 38 - column.digits[1]
    return 19 if column.kind == "int" else 40


def cast_plain(texts: pa.Array, column: Column) -> pa.Array | None:
    """All of the texts as the column's type, taking `.` for the decimal mark."""
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), arrow_type(column))
    if column.kind in NUMBER_KINDS:
        if non_digit_bytes(texts).strip(b"."):
            return None
        longest = pc.max(pc.binary_length(texts)).as_py()
        if longest > _max_length(column):
            return None
        if column.kind == "decimal" and longest <= _FLOAT_DIGITS:
            decimals = _short_decimals(texts, column)
            if decimals is not None:
                return decimals
    elif column.kind not in ("date", "bool"):
        all_plain = pc.all(pc.match_substring_regex(texts, PLAIN_PATTERNS[column.kind])).as_py()
        if not all_plain:
            return None
    with suppress(pa.ArrowInvalid):
        values = texts.cast(arrow_type(column))
        if in_range(values, column) and (column.kind != "float" or pc.max(pc.abs(values)).as_py() < 2**53):
            return values
    return None


def without_nanoseconds(values: pa.Array) -> pa.Array:
    """Times, or ISO text, without the digits past the microsecond. Other values stay as they are."""
    if values.type == pa.string():
        return pc.replace_substring_regex(values, r"(:[0-9]{2}\.[0-9]{6})[0-9]+", r"\1", max_replacements=1)
    if not pa.types.is_timestamp(values.type) or values.type.unit != "ns":
        return values
    nanoseconds = values.view(pa.int64())
    whole = pc.divide(nanoseconds, 1000)
    # Division rounds towards 1970, but dropping digits always gives the earlier time.
    rounded_up = pc.greater(pc.multiply(whole, 1000), nanoseconds).cast(pa.int64())
    return pc.subtract(whole, rounded_up).view(pa.timestamp("us", values.type.tz))


def cast_typed(values: pa.Array, column: Column) -> pa.Array | None:
    """Casts values that already have a type, if the cast can only be exact or fail."""
    have, want = values.type, arrow_type(column)
    if (
        have == want
        or pa.types.is_null(have)
        or (pa.types.is_integer(have) and column.kind in ("int", "float"))
        or (pa.types.is_decimal(have) and column.kind == "decimal" and have.precision - have.scale + want.scale <= 38)
        or (pa.types.is_timestamp(have) and pa.types.is_timestamp(want) and bool(have.tz) == bool(want.tz))
    ):
        with suppress(pa.ArrowInvalid):
            if in_range(cast := values.cast(want), column):
                return cast
    return None
