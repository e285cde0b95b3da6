"""Tells from its name that a file is another one sent again."""

from functools import lru_cache

from appendload.config.resend_names import RESEND_MARK
from appendload.ledger import Delivery


@lru_cache(maxsize=100_000)
def first_name(path: str) -> str:
    """The path without words such as `_v2` or ` (1)`."""
    return RESEND_MARK.sub(r"\1", path)


def resend_of(delivery: Delivery, known: list[Delivery]) -> Delivery | None:
    """A file that has loaded since, under a name that says that it takes this one's place."""
    name = first_name(delivery.path)
    later = (
        other for other in reversed(known) if other.status == "loaded" and other.modified_at >= delivery.modified_at
    )
    return next(
        (other for other in later if other.path not in (delivery.path, name) and first_name(other.path) == name), None
    )
