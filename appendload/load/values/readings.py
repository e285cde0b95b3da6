"""What a cell can mean."""

from typing import Any

EITHER = ""


class Refused(ValueError):
    """The value does not convert. The message completes a sentence that starts with the value."""


Readings = dict[str, Any]
"""A value, or a `Refused`, for each convention (decimal mark or date order) under which the text is well formed.

Text whose meaning depends on no convention has the one key `EITHER`.
"""


def attempt(convert: Any, *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except Refused as refusal:
        return refusal
