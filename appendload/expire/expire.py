"""Carries out each feed's plan: records the horizon, replaces objects, and removes the old ones."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from appendload import times
from appendload.config import Config
from appendload.errors import DataError, StoreError, UsageError
from appendload.expire.clock import refuse_if_ahead_of_store, refuse_if_far_past_ledger
from appendload.expire.leftovers import remove_leftovers
from appendload.expire.plan import ExpiryPlan
from appendload.expire.space import SpaceMaker, list_feed, remove_replaced
from appendload.expire.thinning import GroupThinning, ThinnedLoad
from appendload.ledger import Ledger
from appendload.ledger.entries import WHOLE_FEED, ExpireEntry, name_of, numbers_of, objects_needed
from appendload.load.stored_objects import FeedObject, Overtaken, raise_if_overtaken, replace
from appendload.parallel import cores, each
from appendload.query import Session
from appendload.report import each_alone
from appendload.results import Expiry
from appendload.run.compact import compact_in
from appendload.run.recording import record_config, refuse_if_outdated
from appendload.store import Lake
from appendload.store.base import Full
from appendload.store.lake import Damaged
from appendload.text import counted

_MOST_ROUNDS = 20


def expire(config: Config, lake: Lake, names: list[str], at: datetime | None, dry_run: bool) -> list[Expiry]:
    """Ages are counted back from `at`, or from now."""
    if at and at > times.now() and not dry_run:
        raise UsageError("--at is in the future, so data would go before its time. That works only with --dry-run.")
    if not lake.exists():
        raise UsageError(f"There is no lake at {lake.store.url}, so nothing expired. Check `lake` in the config.")
    found_no_room: list[str] = []

    def expire_feed(name: str) -> dict[str, Any]:
        try:
            return _expire_feed(config, lake, name, at, dry_run)
        except Full:
            found_no_room.append(name)
            raise

    results = dict(zip(names, each_alone(expire_feed, names), strict=True))
    # A later feed may have freed the room that an earlier one lacked.
    again = [name for name in found_no_room if name != names[-1]]
    results |= zip(again, each_alone(expire_feed, again), strict=True)
    return list(results.values())


def _expire_feed(config: Config, lake: Lake, name: str, at: datetime | None, dry_run: bool) -> dict[str, Any]:
    for _ in range(_MOST_ROUNDS):
        listed, ledger, now = list_feed(lake, name), Ledger(lake, name), times.now()
        try:
            with Session(config, lake, ledgers=[ledger]) as session, session.errors():
                plan = ExpiryPlan(session, ledger, listed, at or now, is_clock_time=not at)
                if dry_run:
                    return _summary(plan, plan.estimated_bytes(), dry_run)
                if plan.has_work:
                    refuse_if_ahead_of_store(ledger)
                    if not at:
                        refuse_if_far_past_ledger(ledger, config.feeds[name].keep, now)
                    _Recorder(config, plan).record_all()
        except Overtaken:
            continue
        except DataError:  # An object that seems lost may just have been replaced.
            if _rewrites(Ledger(lake, name)) <= _rewrites(ledger):
                raise
            continue
        return _summary(plan, _clear(config, plan), dry_run)
    raise StoreError(f"Other runs of erase or expire keep replacing the objects of {name}. Run again later.")


def _rewrites(ledger: Ledger) -> set[str]:
    return {name for name, entry in ledger.named_entries().items() if entry["kind"] == "rewrite"}


def _summary(plan: ExpiryPlan, bytes_freed: int, dry_run: bool) -> dict[str, Any]:
    horizon = plan.horizon_afterwards
    return {
        "dry_run": dry_run,
        "horizon": times.iso(horizon) if horizon else None,
        "raw_copies": len(plan.raws),
        "rows": sum(thinned.rows for _, thinned, _ in plan.thinned),
        "reject_files": len(plan.rejects),
        "leftovers": len({stored_object.key for stored_object in plan.leftovers}),
        "unsettled": len(plan.old_but_unsettled),
        "bytes_freed": bytes_freed,
    }


class _Recorder:
    """Writes a plan's entries, and the thinned data that they name."""

    def __init__(self, config: Config, plan: ExpiryPlan) -> None:
        self._config, self._plan, self._ledger, self._lake = config, plan, plan.ledger, plan.ledger.lake

    def record_all(self) -> None:
        plan, workers = self._plan, cores() + (1 if self._lake.store.root else 4)
        list(each(self._check_data_of, plan.raws, workers))
        space = SpaceMaker(plan, self._check_config)
        space.write(partial(record_config, self._config, self._lake))
        space.write(self._record_horizon)
        # What takes the least room to write goes first, and frees room for the rest.
        space.write_all([partial(self._drop, stored) for stored in (*plan.raws, *plan.rejects)], workers)
        emptiest_first = sorted(plan.thinned, key=lambda work: work[1].rows_left)
        space.write_all([partial(self._thin, *work) for work in emptiest_first], workers)

    def _check_config(self) -> None:
        """A config that was recorded since the plan was made may need what the plan drops."""
        refuse_if_outdated(self._config, self._lake)

    def _check_data_of(self, raw: FeedObject) -> None:
        """Damaged data can be made again only from its raw copy."""
        assert raw.entry
        objects = self._plan.objects[raw.entry["delivery"]]
        needed = objects_needed(stored.entry for stored in objects if stored.entry)
        for stored in objects:
            if stored.part == "data" and stored.key in needed:
                with self._lake.scratch(beside_lake=False) as scratch:
                    self._lake.fetch(stored.key, scratch)

    def _record_horizon(self) -> None:
        horizon = self._plan.horizon_afterwards
        rules = {
            f"{group.steps.values['status_rule']} {supplier or ''}"
            for group in self._plan.views.groups
            for supplier in group.by_supplier
        }
        number = max(numbers_of(self._ledger.names, "expire"), default=0) + 1
        entry = ExpireEntry(
            kind="expire", number=number, horizon=times.iso(horizon) if horizon else None, rules=sorted(rules)
        )
        self._check_config()
        written = self._ledger.append(name_of(WHOLE_FEED, "expire", number), entry)
        if (written["horizon"], written["rules"]) != (entry["horizon"], entry["rules"]):
            raise Overtaken(self._ledger.feed_name)

    def _drop(self, stored: FeedObject) -> None:
        self._check_config()
        replace(self._ledger, stored, None, "expire")

    def _thin(self, thinning: GroupThinning, thinned: ThinnedLoad, stored: FeedObject) -> None:
        with self._lake.scratch() as scratch:
            try:
                data = self._lake.fetch(stored.key, scratch)
                old_spans = self._lake.fetch(stored.spans, scratch) if stored.spans else None
            except Damaged as error:
                raise_if_overtaken(self._ledger, stored)
                if error.fault == "is missing" and stored.key not in objects_needed(self._plan.views.entries):
                    return  # A repair has removed it.
                raise
            new, spans = thinning.write(thinned, data, old_spans, scratch)
            self._check_config()
            replace(
                self._ledger, stored, new, "expire", stored_rows=thinned.rows_left, spans=spans, thinning=thinned.why
            )


def _clear(config: Config, plan: ExpiryPlan) -> int:
    """Remove what is no longer named, and rebuild the caches. Returns how many bytes fewer the feed has."""
    lake, name = plan.ledger.lake, plan.ledger.feed_name
    removal = remove_replaced(lake, name)
    if not removal.objects and not removal.refused and not plan.has_work:
        return 0
    refused = removal.refused | remove_leftovers(plan.ledger, plan.leftovers).refused
    lake.sweep_scratch()
    if refused:
        raise StoreError(
            f"It has expired, but {counted(len(refused), 'object')} could not be removed. {min(refused.values())}"
        )
    ledger = Ledger(lake, name)
    with suppress(Full), Session(config, lake, ledgers=[ledger]) as session:
        compact_in(session, ledger, only_if_it_pays=True)
    before, after = (
        sum(stored_object.size for stored_object in listing) for listing in (plan.listed, list_feed(lake, name))
    )
    return max(before - after, 0)
