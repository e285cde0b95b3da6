"""The two kinds of finding. Each finding is one module that defines one of these as `FINDING`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.monitor.harm import Harm
from appendload.query import Group

# What a file did cannot be undone, so some findings last only until the supplier has moved on this far.
RECENT = timedelta(days=7)
_LATE = timedelta(hours=1)


@dataclass(frozen=True)
class CheckContext:
    """What is looked at, and as of when."""

    group: Group
    at: datetime
    only: frozenset[str] | None = None
    """In a run: the deliveries that it worked on. Findings about others are dropped, so need not be looked for."""

    @property
    def is_first_group(self) -> bool:
        """A finding about the whole feed is looked for only there."""
        return not self.group.steps.values["members"]

    def has_snapshot_after(self, supplier: str | None, moment: datetime) -> bool:
        """Whether a later batch has stated all of that supplier's rows afresh."""
        return self._last_snapshots.get(supplier, moment) > moment

    @lazy
    def _last_snapshots(self) -> dict[str | None, datetime]:
        if not self.group.feed.rule.has_snapshots:
            return {}
        complete = self.group.steps.select("complete_batches")
        query = f"""
            select supplier, max(received_at) from ({complete})
            where covers_every_row and received_at <= $1 group by all"""
        return dict(self.group.db.execute(query, [self.at]).fetchall())

    def wants(self, delivery: Delivery) -> bool:
        return self.only is None or delivery.delivery in self.only

    def each_supplier(self) -> Iterator[tuple[str | None, list[Delivery]]]:
        """With its loaded deliveries that had been received by `at`, in order. It has at least one."""
        for supplier, known in self.group.by_supplier.items():
            if loaded := [
                delivery for delivery in known if delivery.status == "loaded" and received(delivery) <= self.at
            ]:
                yield supplier, loaded

    def recent(self) -> list[Delivery]:
        """The loaded deliveries that are among their supplier's newest, or that have lately come out of order."""
        found = []
        for _, loaded in self.each_supplier():
            newest, last_written = received(loaded[-1]), max(delivery.modified_at for delivery in loaded)
            next_written = last_written
            for delivery in reversed(loaded):
                is_late = delivery.modified_at > next_written + _LATE and delivery.modified_at >= last_written - RECENT
                if received(delivery) >= newest - RECENT or is_late:
                    found.append(delivery)
                next_written = min(next_written, delivery.modified_at)
        return sorted(found, key=lambda delivery: delivery.position)


def received(delivery: Delivery) -> datetime:
    return delivery.received_at or delivery.modified_at


@dataclass(frozen=True)
class Found:
    supplier: str | None
    subject: str
    """With the feed, the finding's name and the supplier, it makes the id. Keep out what changes while it lasts."""
    message: str
    command: str | None
    """What to run next."""
    deliveries: tuple[str, ...] = ()
    """A run that works on one of these warns of it."""
    harm: Harm | None = None
    """If it differs from that of its kind."""


@dataclass(frozen=True)
class LedgerFinding:
    """One that needs only the ledger. It is worked out when the view `findings` is made."""

    name: str
    find: Callable[[CheckContext], Iterable[Found]]
    harm: Harm
    meaning: str | None
    """What an alert or a page says in place of a message that may quote a cell. None if it quotes none."""
    in_runs: bool = False


@dataclass(frozen=True)
class RowFinding:
    """One that reads rows, so it is SQL, and costs nothing until `findings` is queried."""

    name: str
    query: Callable[[CheckContext], str | None]
    """A SELECT of the fields of `Found` but `harm`, or None if there can be no such finding."""
    harm: Harm
    meaning: str | None
    in_runs: bool = False
    is_hold: bool = False
    """Whether it says that something is held. Every run then reports it, and exits 1."""
