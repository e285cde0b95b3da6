"""The possible meanings of a cell. For example, 1,500 has one for each decimal mark."""

from typing import Any

UNAMBIGUOUS = ""


class BadValue(ValueError):
    """The value does not convert. The message completes a sentence that starts with the value."""


class NearMiss(BadValue):
    """The value is clearly of the type, but cannot be read exactly under the present settings."""


Meanings = dict[str, Any]
"""A value, or a `BadValue`, for each convention (decimal mark or date order) under which the text is well formed.

Text whose meaning depends on no convention has the one key `UNAMBIGUOUS`.
"""


def value_or_error(convert: Any, *arguments: Any) -> Any:
    """Returns the result of `convert(*arguments)`, or the `BadValue` that it raises."""
    try:
        return convert(*arguments)
    except BadValue as error:
        return error
