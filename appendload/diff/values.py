"""SQL that lets two values of different types be compared by what they mean."""

from appendload.config import Column
from appendload.config.column import NUMBER_KINDS, TIME_KINDS


def comparable(value: str, own: Column, other: Column) -> str:
    """A value of type `own`, in a form that equals that of the same value of type `other`. Nothing is rounded."""
    kinds = {own.kind, other.kind}
    if kinds <= {*TIME_KINDS}:
        return f"{value}::timestamptz"
    if not kinds <= {*NUMBER_KINDS}:
        return f"{value}::varchar"
    if "float" not in kinds:
        # As text without padding zeros, since no one decimal type holds every other.
        return rf"regexp_replace({value}::varchar, '^(-?)0|\.0*$|(\.\d*[1-9])0+$', '\1\2', 'g')"
    if own.kind == "float":
        return f"({value} + 0.0)::varchar"  # The sum turns -0.0 into 0.0.
    as_float = f"{value}::varchar::double::varchar"
    return f"if(try_cast({as_float} as {own.sql_type}) = {value}, {as_float}, 'exactly ' || {value})"
