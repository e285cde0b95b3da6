"""Lets a feed's old raw copies and outranked rows go: records the horizon, replaces objects, removes the old ones."""

from datetime import datetime
from typing import Any

from appendload import times
from appendload.config import Config
from appendload.config.keep import horizon_of
from appendload.errors import DataError, StoreError, UsageError
from appendload.expire.leftovers import old_leftovers, remove_leftovers
from appendload.expire.thinning import GroupThinning, ThinnedLoad
from appendload.ledger import Delivery, Ledger
from appendload.ledger.entries import WHOLE_FEED, ExpireEntry, name_of, numbers_of, objects_needed
from appendload.ledger.pack import packs
from appendload.ledger.rewrites import load_id_of, replaced_objects
from appendload.load.stored_objects import FeedObject, Overtaken, objects_by_delivery, raise_if_overtaken, replace
from appendload.parallel import cores, each
from appendload.query import Session, shortcut
from appendload.query.expired_needs import horizon_in
from appendload.report import each_alone
from appendload.results import Expiry
from appendload.run.compact import compact_in
from appendload.store import Lake, StoredObject
from appendload.store.lake import Damaged
from appendload.store.removal import remove
from appendload.text import counted

_MOST_ROUNDS = 20


def expire(config: Config, lake: Lake, names: list[str], at: datetime, dry_run: bool) -> list[Expiry]:
    if at > times.now() and not dry_run:
        raise UsageError("--at is in the future, so data would go before its time. That works only with --dry-run.")
    if not lake.exists():
        raise UsageError(f"There is no lake at {lake.store.url}, so nothing expired. Check `lake` in the config.")
    return each_alone(lambda name: _expire_feed(config, lake, name, at, dry_run), names)


def _expire_feed(config: Config, lake: Lake, name: str, at: datetime, dry_run: bool) -> dict[str, Any]:
    for _ in range(_MOST_ROUNDS):
        listed = lake.store.list(f"{lake.folder_of(name)}/", versions=True)
        ledger = Ledger(lake, name)
        try:
            with Session(config, lake, ledgers=[ledger]) as session, session.errors():
                plan = _Plan(session, ledger, listed, at)
                if dry_run:
                    return plan.summary(plan.estimated_bytes(), dry_run)
                plan.carry_out()
        except Overtaken:
            continue
        except DataError:  # An object that seems lost may just have been replaced.
            if _rewrites(Ledger(lake, name)) <= _rewrites(ledger):
                raise
            continue
        return plan.summary(_clear(config, plan), dry_run)
    raise StoreError(f"Other runs of erase or expire keep replacing the objects of {name}. Run again later.")


def _rewrites(ledger: Ledger) -> set[str]:
    return {name for name, entry in ledger.named_entries().items() if entry["kind"] == "rewrite"}


class _Plan:
    """Making it only reads."""

    def __init__(self, session: Session, ledger: Ledger, listed: list[StoredObject], at: datetime) -> None:
        self.ledger, self.listed, self._views = ledger, listed, session.feed(ledger.feed_name)
        keep, self._objects = self._views.feed.keep, objects_by_delivery(ledger)
        self._recorded, asked = horizon_in(self._views), horizon_of(keep.history, at)
        self.horizon = max(asked, self._recorded or asked) if asked else None
        self.raws = self._older_than(horizon_of(keep.raw, at), "raw")
        self.rejects = self._older_than(self.horizon, "rejects")
        self.leftovers = old_leftovers(ledger, listed)
        self.thinned: list[tuple[GroupThinning, ThinnedLoad, FeedObject]] = []
        if self.raws or self.horizon:
            self._check_views(session)
        for group in self._views.groups if self.horizon else ():
            assert self.horizon
            thinning = GroupThinning(group, self.horizon)
            self.thinned += [(thinning, one, stored) for one in thinning.loads for stored in self._objects_of(one)]

    def _older_than(self, horizon: datetime | None, part: str) -> list[FeedObject]:
        def is_waiting(one: Delivery) -> bool:
            return one.needs_load and one.status != "failed"

        return [
            stored
            for one in self._views.deliveries
            if horizon and (one.received_at or one.modified_at) <= horizon and not is_waiting(one)
            for stored in self._objects.get(one.delivery, ())
            if stored.part == part
        ]

    def _objects_of(self, one: ThinnedLoad) -> list[FeedObject]:
        return [
            stored
            for stored in self._objects[one.load.delivery]
            if stored.key == one.load.data and stored.entry and load_id_of(stored.entry) == one.load.load_id
        ]

    def _check_views(self, session: Session) -> None:
        """If the rows cannot be read under this config, the raw copies may be the only way to mend that."""
        try:
            with session.errors():
                for group in self._views.groups:
                    session.db.execute(f"select max(columns(*)) from ({shortcut(group).select('current')})").fetchall()
        except UsageError as error:
            raise UsageError(f"{error} Nothing expired.") from None

    @property
    def _moves_horizon(self) -> bool:
        """Whether a delivery lies between the recorded horizon and the new one."""
        moments = (one.received_at for one in self._views.deliveries if one.received_at)
        since = self._recorded
        return any(self.horizon and moment <= self.horizon and (not since or moment > since) for moment in moments)

    @property
    def has_work(self) -> bool:
        return bool(self.raws or self.rejects or self.thinned or self.leftovers or self._moves_horizon)

    def carry_out(self) -> None:
        if not self.has_work:
            return
        workers = cores() + (1 if self.ledger.lake.store.root else 4)
        list(each(self._check_data_of, self.raws, workers))
        self._record()
        list(each(self._thin, self.thinned, workers))
        list(each(lambda one: replace(self.ledger, one, None, "expire"), [*self.rejects, *self.raws], workers))

    def _check_data_of(self, raw: FeedObject) -> None:
        """Damaged data can be made again only from its raw copy."""
        assert raw.entry
        objects = self._objects[raw.entry["delivery"]]
        needed = objects_needed(one.entry for one in objects if one.entry)
        for stored in (one for one in objects if one.part == "data" and one.key in needed):
            with self.ledger.lake.scratch(beside_lake=False) as scratch:
                self.ledger.lake.fetch(stored.key, scratch)

    def _record(self) -> None:
        horizon = self.horizon or self._recorded
        rules = {
            f"{group.steps.values['status_rule']} {supplier or ''}"
            for group in self._views.groups
            for supplier in group.by_supplier
        }
        number = max(numbers_of(self.ledger.names, "expire"), default=0) + 1
        entry = ExpireEntry(
            kind="expire", number=number, horizon=times.iso(horizon) if horizon else None, rules=sorted(rules)
        )
        written = self.ledger.append(name_of(WHOLE_FEED, "expire", number), entry)
        if (written["horizon"], written["rules"]) != (entry["horizon"], entry["rules"]):
            raise Overtaken(self.ledger.feed_name)

    def _thin(self, work: tuple[GroupThinning, ThinnedLoad, FeedObject]) -> None:
        thinning, one, stored = work
        lake = self.ledger.lake
        with lake.scratch() as scratch:
            try:
                data = lake.fetch(stored.key, scratch)
                old_spans = lake.fetch(stored.spans, scratch) if stored.spans else None
            except Damaged as error:
                raise_if_overtaken(self.ledger, stored)
                if error.fault == "is missing" and stored.key not in objects_needed(self._views.entries):
                    return  # A repair has removed it.
                raise
            new, spans = thinning.write(one, data, old_spans, scratch)
            left = one.load.stored_rows - one.rows
            replace(self.ledger, stored, new, "expire", stored_rows=left, spans=spans, thinning=one.why)

    def estimated_bytes(self) -> int:
        shares = {stored.key: one.rows / one.load.stored_rows for _, one, stored in self.thinned}
        whole = [*(one.key for one in (*self.raws, *self.rejects)), *(item.key for item in self.leftovers)]
        shares |= dict.fromkeys([*whole, *replaced_objects(list(self.ledger.named_entries().values()))], 1)
        return round(sum(item.size * shares.get(item.key, 0) for item in self.listed))

    def summary(self, bytes_freed: int, dry_run: bool) -> dict[str, Any]:
        horizon = self.horizon if self.horizon and self.has_work else self._recorded
        return {
            "dry_run": dry_run,
            "horizon": times.iso(horizon) if horizon else None,
            "raw_copies": len(self.raws),
            "rows": sum(one.rows for _, one, _ in self.thinned),
            "reject_files": len(self.rejects),
            "leftovers": len({item.key for item in self.leftovers}),
            "bytes_freed": bytes_freed,
        }


def _clear(config: Config, plan: _Plan) -> int:
    """Remove what has been replaced, now or by a run that was killed. Returns how many bytes fewer the feed has."""
    lake, name = plan.ledger.lake, plan.ledger.feed_name
    listed, ledger = lake.store.list(f"{lake.folder_of(name)}/", versions=True), Ledger(lake, name)
    replaced = replaced_objects(list(ledger.named_entries().values()))
    doomed = [item for item in listed if item.key in replaced]
    if not doomed and not plan.has_work:
        return 0
    # Checkpoints go first, so that a killed run still finds a reason to remove them.
    has_lost_rows = any(item.key.startswith(f"{lake.folder_of(name)}/data/") for item in doomed)
    kept = set(packs(ledger.cache))
    caches = [item for item in listed if has_lost_rows and item.key.startswith(f"{lake.folder_of(name)}/cache/")]
    refused = remove(lake, (item for item in caches if item.key not in kept)).refused
    refused |= remove(lake, doomed).refused | remove_leftovers(ledger, plan.leftovers).refused
    lake.sweep_scratch()
    if refused:
        raise StoreError(
            f"It has expired, but {counted(len(refused), 'object')} could not be removed. {min(refused.values())}"
        )
    ledger = Ledger(lake, name)
    with Session(config, lake, ledgers=[ledger]) as session:
        compact_in(session, ledger, only_if_it_pays=True)
    sizes = (
        sum(item.size for item in some)
        for some in (plan.listed, lake.store.list(f"{lake.folder_of(name)}/", versions=True))
    )
    return max(next(sizes) - next(sizes), 0)
