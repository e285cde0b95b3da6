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
        self._today = {delivery.delivery: delivery for delivery in deliveries(today, self._old)}
        self._tried: set[str] = set()
        self._incomplete: dict[str | None, str] = {}
        self.ledger = Ledger(OverlayLake(today.lake, scratch), name, today.named_entries())
        self.deliveries: list[Delivery] = []
        """As they stand once `load` is done."""

    def load(self) -> None:
        pipelines = Pipelines(self._new, self._config.folder)
        if self._new.contract_hashes != self._old.contract_hashes:
            pipelines.check({None, *self._new.suppliers})
        self._read_statuses()
        # A load can change the status of other deliveries, so look again after each round.
        while wanted := [
            delivery
            for delivery in self.deliveries
            if delivery.delivery not in self._tried and self._is_wanted(delivery)
        ]:
            self._load(wanted, pipelines)
            self._read_statuses()
        if any(own.rule.when_removed == "withdraw" for own in self._new.with_suppliers) and self._record_restated():
            self._read_statuses()

    def _read_statuses(self) -> None:
        self.deliveries, self._incomplete = deliveries_and_warnings(self.ledger, self._new)

    def _is_wanted(self, delivery: Delivery) -> bool:
        """Whether the change is a reason to load it. Work that is due with or without the change is left undone."""
        was = self._today.get(delivery.delivery)
        if was is None:
            return delivery.needs_load
        if (delivery.needs_load and not was.needs_load) or (delivery.stale and not was.stale):
            return True
        old, new = self._old.of(was.supplier).contract, self._new.of(delivery.supplier).contract
        return (old.hash, old.snapshots) != (new.hash, new.snapshots) and (
            delivery.stale or delivery.status == "failed"
        )

    def _load(self, wanted: list[Delivery], pipelines: Pipelines) -> None:
        pipelines.check({delivery.supplier for delivery in wanted})
        batch_sizes = record_batches(self.ledger, self._new, ())
        loader = DeliveryLoader(self._config, self.ledger, _no_source, pipelines, batch_sizes)
        workers = default_workers(self._config)
        list(
            each(
                lambda delivery: loader.load(delivery.delivery, delivery.supplier, delivery.last_load), wanted, workers
            )
        )
        self.ledger.commit()
        self._tried.update(delivery.delivery for delivery in wanted)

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
        delivery = next(known for known in self.deliveries if known.delivery == given.delivery)
        return TriedFile(
            file=delivery.file,
            supplier=delivery.supplier,
            named_by=given.named_by,
            received_at=delivery.received_at,
            status=delivery.status,
            rows=delivery.rows,
            rejected_rows=delivery.rejected_rows,
            warnings=delivery.warnings.split("\n") if delivery.warnings else [],
        )

    def failures(self) -> list[TriedFailure]:
        """The files that the trial failed to load, and those that only the new rule refuses."""
        failing_today = {delivery for delivery, known in self._today.items() if _is_failing(known)}
        return [
            TriedFailure(
                file=delivery.file,
                supplier=delivery.supplier,
                error=str(delivery.error),
                fails_today=delivery.delivery in failing_today,
            )
            for delivery in self.deliveries
            if _is_failing(delivery) and (delivery.delivery in self._tried or delivery.delivery not in failing_today)
        ]

    def notes(self) -> list[str]:
        """What the counts include or leave out, beside the change itself."""
        known = [
            (self._today[delivery.delivery], delivery)
            for delivery in self.deliveries
            if delivery.delivery in self._today
        ]
        untried = [
            delivery
            for was, delivery in known
            if delivery.delivery not in self._tried and was.status == delivery.status
        ]
        groups = {
            "Left out, as they are pending with or without the change": [
                delivery for delivery in untried if delivery.status == "pending"
            ],
            "Left out, as they have failed and the change does not touch their contract": [
                delivery for delivery in untried if delivery.status == "failed"
            ],
            "Not loaded again, as they are stale with or without the change": [
                delivery for delivery in untried if delivery.stale
            ],
            "Not loaded again, as their raw copies have expired": [
                delivery
                for delivery in untried
                if delivery.data
                and not delivery.raw
                and delivery.contract != self._new.of(delivery.supplier).contract.hash
            ],
            "Already stale today, so the counts include what earlier changes to the contract do to them": [
                delivery for was, delivery in known if was.stale and delivery.delivery in self._tried
            ],
            "Held after the change, so the counts leave them out until someone accepts them": [
                delivery for delivery in self.deliveries if delivery.status == "held"
            ],
            "More of their rows would be rejected": [
                delivery
                for was, delivery in known
                if not delivery.error and (delivery.rejected_rows or 0) > (was.rejected_rows or 0)
            ],
        }
        return [
            f"{what}: {counted(len(found), 'file')} ({some(delivery.path for delivery in found)})."
            for what, found in groups.items()
            if found
        ] + [f"After the change, {warning}" for warning in self._incomplete.values()]


def _is_failing(delivery: Delivery) -> bool:
    """It has failed, or its reprocess has. A bad file that a later version replaces does not count."""
    return bool(delivery.error and (delivery.status == "failed" or delivery.data))
