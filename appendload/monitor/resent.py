"""Tells from its name that a file is another one sent again."""

import re
from functools import lru_cache

from appendload.ledger import Delivery

_AGAIN = re.compile(
    r"([ _.-]+(v|ver|rev|version)[ _.-]?[0-9]{1,3}| ?\([0-9]{1,2}\)"
    r"|[ _.-]+(resend|resent|revised|corrected|fixed|final))"
    r"(?=(\.[A-Za-z0-9]+)*$)",
    re.IGNORECASE,
)


@lru_cache(maxsize=100_000)
def first_name(path: str) -> str:
    """The path without words such as `_v2` or ` (1)`."""
    return _AGAIN.sub("", path)


def resend_of(one: Delivery, known: list[Delivery]) -> Delivery | None:
    """A file that has loaded since, under a name that says that it takes this one's place."""
    name = first_name(one.path)
    later = (other for other in reversed(known) if other.status == "loaded" and other.modified_at >= one.modified_at)
    return next(
        (other for other in later if other.path not in (one.path, name) and first_name(other.path) == name), None
    )
