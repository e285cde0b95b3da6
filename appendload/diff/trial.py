"""Loads what a change calls for into an overlay of the lake."""

from pathlib import Path
from typing import NoReturn

from appendload.config import Config
from appendload.diff.given_file import RecordedFile
from appendload.ledger import Delivery, Ledger, deliveries, deliveries_and_warnings, record_batches
from appendload.parallel import each
from appendload.query import Session
from appendload.results import TriedFailure, TriedFile
from appendload.run.loader import DeliveryLoader
from appendload.run.pipelines import Pipelines
from appendload.run.restated import record_restated
from appendload.run.runner import default_workers
from appendload.store.overlay import OverlayLake
from appendload.text import counted, some


def _no_source(owner: str | None) -> NoReturn:
    raise AssertionError("A trial loads only from raw copies.")


class Trial:
    """Its `ledger` starts with exactly today's entries, so a run at the same time changes neither side."""

    def __init__(self, config: Config, new_config: Config, today: Ledger, scratch: Path) -> None:
        name = today.feed_name
        self._config, self._old, self._new = new_config, config.feed(name), new_config.feed(name)
        self._today = {one.delivery: one for one in deliveries(today, self._old)}
        self._tried: set[str] = set()
        self._incomplete: dict[str | None, str] = {}
        self.ledger = Ledger(OverlayLake(today.lake, scratch), name, listed=False)
        self.ledger.take_in(today.named_entries())
        self.ledger.names = list(today.names)
        self.deliveries: list[Delivery] = []
        """As they stand once `load` is done."""

    def load(self) -> None:
        pipelines = Pipelines(self._new, self._config.folder)
        if self._new.contract_hashes != self._old.contract_hashes:
            pipelines.check({None, *self._new.suppliers})
        self._read_statuses()
        # A load can change the status of other deliveries, so look again after each round.
        while wanted := [one for one in self.deliveries if one.delivery not in self._tried and self._is_wanted(one)]:
            self._load(wanted, pipelines)
            self._read_statuses()
        if any(own.rule.when_removed == "withdraw" for own in self._new.with_suppliers) and self._record_restated():
            self._read_statuses()

    def _read_statuses(self) -> None:
        self.deliveries, self._incomplete = deliveries_and_warnings(self.ledger, self._new)

    def _is_wanted(self, one: Delivery) -> bool:
        """Whether the change is a reason to load it. Work that is due with or without the change is left undone."""
        was = self._today.get(one.delivery)
        if was is None:
            return one.needs_load
        if (one.needs_load and not was.needs_load) or (one.stale and not was.stale):
            return True
        old, new = self._old.of(was.supplier).contract, self._new.of(one.supplier).contract
        return (old.hash, old.snapshots) != (new.hash, new.snapshots) and (one.stale or one.status == "failed")

    def _load(self, wanted: list[Delivery], pipelines: Pipelines) -> None:
        pipelines.check({one.supplier for one in wanted})
        batch_sizes = record_batches(self.ledger, self._new, ())
        loader = DeliveryLoader(self._config, self.ledger, _no_source, pipelines, batch_sizes)
        workers = default_workers(self._config)
        list(each(lambda one: loader.load(one.delivery, one.supplier, one.last_load), wanted, workers))
        self._tried.update(one.delivery for one in wanted)

    def _record_restated(self) -> bool:
        name = self.ledger.feed_name
        with Session(self._config, self.ledger.lake, feeds=[name], ledgers=[self.ledger]) as session, session.errors():
            recorded = [record_restated(group) for group in session.feed(name).groups]
        return any(recorded)

    @property
    def reloaded(self) -> int:
        """How many of the lake's raw copies were read."""
        return len(self._tried & self._today.keys())

    def outcome_of(self, given: RecordedFile) -> TriedFile:
        one = next(one for one in self.deliveries if one.delivery == given.delivery)
        return TriedFile(
            file=one.file,
            supplier=one.supplier,
            named_by=given.named_by,
            received_at=one.received_at,
            status=one.status,
            rows=one.rows,
            rejected_rows=one.rejected_rows,
            warnings=one.warnings.split("\n") if one.warnings else [],
        )

    def failures(self) -> list[TriedFailure]:
        """The files that the trial failed to load, and those that only the new rule refuses."""
        failing_today = {delivery for delivery, one in self._today.items() if _is_failing(one)}
        return [
            TriedFailure(
                file=one.file, supplier=one.supplier, error=str(one.error), fails_today=one.delivery in failing_today
            )
            for one in self.deliveries
            if _is_failing(one) and (one.delivery in self._tried or one.delivery not in failing_today)
        ]

    def notes(self) -> list[str]:
        """What the counts include or leave out, beside the change itself."""
        known = [(self._today[one.delivery], one) for one in self.deliveries if one.delivery in self._today]
        untried = [one for was, one in known if one.delivery not in self._tried and was.status == one.status]
        groups = {
            "Left out, as they are pending with or without the change": [
                one for one in untried if one.status == "pending"
            ],
            "Left out, as they have failed and the change does not touch their contract": [
                one for one in untried if one.status == "failed"
            ],
            "Not loaded again, as they are stale with or without the change": [one for one in untried if one.stale],
            "Not loaded again, as their raw copies have expired": [
                one
                for one in untried
                if one.data and not one.raw and one.contract != self._new.of(one.supplier).contract.hash
            ],
            "Already stale today, so the counts include what earlier changes to the contract do to them": [
                one for was, one in known if was.stale and one.delivery in self._tried
            ],
            "Held after the change, so the counts leave them out until someone accepts them": [
                one for one in self.deliveries if one.status == "held"
            ],
            "More of their rows would be rejected": [
                one for was, one in known if not one.error and (one.rejected_rows or 0) > (was.rejected_rows or 0)
            ],
        }
        return [
            f"{what}: {counted(len(found), 'file')} ({some(one.path for one in found)})."
            for what, found in groups.items()
            if found
        ] + [f"After the change, {warning}" for warning in self._incomplete.values()]


def _is_failing(one: Delivery) -> bool:
    """It has failed, or its reprocess has. A bad file that a later version replaces does not count."""
    return bool(one.error and (one.status == "failed" or one.data))
