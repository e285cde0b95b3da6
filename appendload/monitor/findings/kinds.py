"""The two kinds of finding. Each finding is one module that defines one of these as `FINDING`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from appendload.ledger import Delivery
from appendload.query import FeedViews

# What a file did cannot be undone, so some findings last only until the feed has moved on this far.
RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Found:
    message: str
    command: str | None
    """What to run next."""


@dataclass(frozen=True)
class LedgerFinding:
    """One that needs only the ledger. It is worked out when the view `findings` is made."""

    name: str
    find: Callable[[FeedViews, datetime], Iterable[Found]]


@dataclass(frozen=True)
class RowFinding:
    """One that reads rows, so it is SQL, and costs nothing until `findings` is queried."""

    name: str
    query: Callable[[FeedViews, datetime], str | None]
    """A SELECT of `message` and `command`, or None if the feed cannot have this finding."""


def loaded_by(views: FeedViews, at: datetime) -> list[Delivery]:
    return [one for one in views.loaded if one.received_at and one.received_at <= at]


def recent_since(views: FeedViews, at: datetime) -> datetime:
    """Deliveries that were received from this time on are recent."""
    loaded = loaded_by(views, at)
    return ((loaded[-1].received_at if loaded else None) or at) - RECENT
