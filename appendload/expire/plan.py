"""Works out what one feed may lose. It only reads."""

from datetime import datetime

from appendload.config.keep import horizon_of
from appendload.errors import UsageError
from appendload.expire.leftovers import old_leftovers
from appendload.expire.thinning import GroupThinning, ThinnedLoad
from appendload.ledger import Delivery, Ledger
from appendload.ledger.rewrites import load_id_of, replaced_objects
from appendload.load.stored_objects import FeedObject, objects_by_delivery
from appendload.query import Session, shortcut
from appendload.query.expired_needs import horizon_in
from appendload.query.holds import with_held_deletes
from appendload.store import StoredObject


class ExpiryPlan:
    """Ages are counted back from `at`. `is_clock_time` says that it was read from the clock, not given by a person."""

    def __init__(
        self, session: Session, ledger: Ledger, listed: list[StoredObject], at: datetime, is_clock_time: bool
    ) -> None:
        self.ledger, self.listed, self.views = ledger, listed, session.feed(ledger.feed_name)
        self.objects = objects_by_delivery(ledger)
        self.recorded_horizon = horizon_in(self.views)
        raw_horizon, self.horizon = horizon_of(self.views.feed.keep.raw, at), self._horizon(at, is_clock_time)
        self._unsettled = self._find_unsettled(session) if raw_horizon or self.horizon else set()
        self.raws = self._objects_older_than(raw_horizon, "raw")
        self.rejects = self._objects_older_than(self.horizon, "rejects")
        old = (*self._older_than(raw_horizon), *self._older_than(self.horizon))
        self.old_but_unsettled = {delivery.delivery for delivery in old} & self._unsettled
        self.leftovers = old_leftovers(ledger, listed)
        if self.raws or self.horizon:
            self._check_views(session)
        self.thinned = self._find_thinned(self.horizon) if self.horizon else []

    def _horizon(self, at: datetime, is_clock_time: bool) -> datetime | None:
        """It stops at the newest delivery. The same rows go, and a wrong clock cannot close the history to come."""
        asked = horizon_of(self.views.feed.keep.history, at)
        if not asked or not is_clock_time:
            return asked
        return min(asked, max(map(_time_of, self.views.deliveries), default=asked))

    def _find_unsettled(self, session: Session) -> set[str]:
        queries = (group.steps.select("unsettled") for group in self.views.groups)
        by_status = {delivery for query in queries for (delivery,) in session.db.execute(query).fetchall()}
        with session.errors():
            return by_status.union(*map(with_held_deletes, self.views.groups))

    def _older_than(self, horizon: datetime | None) -> list[Delivery]:
        return [delivery for delivery in self.views.deliveries if horizon and _time_of(delivery) <= horizon]

    def _objects_older_than(self, horizon: datetime | None, part: str) -> list[FeedObject]:
        return [
            stored
            for delivery in self._older_than(horizon)
            if delivery.delivery not in self._unsettled
            for stored in self.objects.get(delivery.delivery, ())
            if stored.part == part
        ]

    def _find_thinned(self, horizon: datetime) -> list[tuple[GroupThinning, ThinnedLoad, FeedObject]]:
        thinnings = [GroupThinning(group, horizon, self._unsettled) for group in self.views.groups]
        return [
            (thinning, thinned, stored)
            for thinning in thinnings
            for thinned in thinning.loads
            for stored in self.objects[thinned.load.delivery]
            if stored.key == thinned.load.data and stored.entry and load_id_of(stored.entry) == thinned.load.load_id
        ]

    def _check_views(self, session: Session) -> None:
        """If the rows cannot be read under this config, the raw copies may be the only way to mend that."""
        try:
            with session.errors():
                for group in self.views.groups:
                    session.db.execute(f"select max(columns(*)) from ({shortcut(group).select('current')})").fetchall()
        except UsageError as error:
            raise UsageError(f"{error} Nothing expired.") from None

    @property
    def has_work(self) -> bool:
        return bool(self.raws or self.rejects or self.thinned or self.leftovers or self._moves_horizon)

    @property
    def _moves_horizon(self) -> bool:
        """Whether a delivery lies between the recorded horizon and the new one."""
        since = self.recorded_horizon
        moments = (delivery.received_at for delivery in self._older_than(self.horizon))
        return any(moment and (not since or moment > since) for moment in moments)

    @property
    def horizon_afterwards(self) -> datetime | None:
        """It never moves back, because what an earlier run dropped is gone."""
        horizons = [self.recorded_horizon, self.horizon if self.has_work else None]
        return max(filter(None, horizons), default=None)

    def estimated_bytes(self) -> int:
        shares = {stored.key: thinned.rows / thinned.load.stored_rows for _, thinned, stored in self.thinned}
        whole = [
            *(stored.key for stored in (*self.raws, *self.rejects)),
            *(stored_object.key for stored_object in self.leftovers),
        ]
        shares |= dict.fromkeys([*whole, *replaced_objects(list(self.ledger.named_entries().values()))], 1)
        return round(sum(stored_object.size * shares.get(stored_object.key, 0) for stored_object in self.listed))


def _time_of(delivery: Delivery) -> datetime:
    return delivery.received_at or delivery.modified_at
