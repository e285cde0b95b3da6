"""A cursor: which ledger entries a feed had, and enough of its config to tell whether they still give the same rows."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from appendload import hashes
from appendload.config import Feed
from appendload.errors import DataError, UsageError
from appendload.ledger.entry_set import EntrySet
from appendload.query import FeedQueries
from appendload.query.older_contracts import source_column, stored_columns
from appendload.rule.settings import settings_of


class StartAgain(DataError):
    """The changes since a cursor cannot be given exactly."""

    def __init__(self, feed_name: str, reason: str) -> None:
        super().__init__(
            f"The changes to {feed_name} since this cursor cannot be given exactly, because {reason}. "
            "Start again: ask without --since, and replace your whole copy with those rows."
        )


class Contracts(BaseModel, frozen=True):
    """The contracts in force, which decide the load that serves each delivery. The names are those in `views/`."""

    contract: str
    own_contracts: dict[str, str]
    timing: str
    own_timings: dict[str, str]

    @classmethod
    def of(cls, feed: Feed) -> Self:
        return cls.model_validate(settings_of("", feed))


class Cursor(BaseModel, frozen=True):
    appendload_cursor: Literal[1]
    feed: str
    contracts: Contracts
    rule: str
    columns: dict[str, str]
    entries: EntrySet

    @classmethod
    def of(cls, queries: FeedQueries) -> Self:
        return cls(
            appendload_cursor=1,
            feed=queries.name,
            contracts=Contracts.of(queries.feed),
            rule=rule_digest(queries),
            columns=column_digests(queries),
            entries=EntrySet.of(list(queries.ledger.named_entries())),
        )

    @classmethod
    def read(cls, text: str, feed_name: str, former_names: Collection[str]) -> Self:
        try:
            cursor = cls.model_validate_json(text)
        except ValidationError:
            raise UsageError("That is not a cursor. Give one that `changes --next` wrote, unchanged.") from None
        if cursor.feed not in (feed_name, *former_names):
            raise StartAgain(feed_name, "it was made for another feed")
        return cursor


def rule_digest(queries: FeedQueries) -> str:
    """Of each supplier's rule, and of what it made of that supplier's deliveries. A supplier with none is left out."""
    parts: dict[str, object] = {"": [queries.feed.row_key]}
    for group in queries.groups:
        for supplier, deliveries in group.by_supplier.items():
            own = queries.feed.of(supplier)
            settings = [own.rule.settings, own.contract.order_by, own.contract.max_window, own.contract.min_rows == 0]
            outcomes = [
                (
                    delivery.delivery,
                    delivery.status,
                    delivery.data and delivery.load_id,
                    delivery.batch,
                    delivery.file_id,
                )
                for delivery in deliveries
            ]
            parts[f"of {supplier}"] = [settings, outcomes]
    return hashes.of_value(parts)


def column_digests(queries: FeedQueries) -> dict[str, str]:
    """Of each column's type, and of the stored column from which each load gives it."""
    feed = queries.feed
    contracts = sorted(
        {delivery.contract for group in queries.groups for delivery in group.loaded if delivery.contract}
    )
    stored = [stored_columns(queries.ledger, feed, contract) for contract in contracts]
    return {
        column: hashes.of_value([declared.type, *(source_column(column, feed, contract) for contract in stored)], 8)
        for column, declared in feed.columns.items()
    }
