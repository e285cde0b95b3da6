"""A finding, or something like one, with all that the page and the alerts need."""

from dataclasses import dataclass

from appendload import hashes
from appendload.config import Config
from appendload.ledger import Delivery
from appendload.monitor.harm import Harm
from appendload.refusal import Refusal
from appendload.results import Finding
from appendload.text import of_supplier, some


@dataclass(frozen=True)
class Problem:
    id: str
    name: str
    message: str
    command: str | None
    feed: str | None = None
    supplier: str | None = None
    deliveries: tuple[Delivery, ...] = ()
    harm: Harm = Harm.WRONG
    wakes: bool = True
    """Whether it fails a sync, and is sent as an alert."""
    meaning: str | None = None
    """What to say in place of a message that may quote a cell. None if it quotes none."""
    can_be_accepted: bool = False
    refusal: Refusal | None = None
    """If it is about a file that failed."""

    @property
    def rank(self) -> tuple[Harm, bool]:
        """The least is the worst."""
        return self.harm, not self.wakes

    @property
    def is_urgent(self) -> bool:
        return self.harm <= Harm.STALE

    @property
    def is_history(self) -> bool:
        return self.harm == Harm.HISTORY

    def is_about(self, supplier: str, config: Config) -> bool:
        """When a whole feed is silent, so is each of its suppliers that has no schedule."""
        if self.feed and not self.supplier and self.name in ("missing", "silent"):
            return not config.feeds[self.feed].of(supplier).expect.schedule
        return self.supplier == supplier

    @property
    def without_values(self) -> str:
        if not self.meaning:
            return self.message
        whose, files = of_supplier(self.supplier), some((delivery.file for delivery in self.deliveries), 3)
        if self.name == "failed" and files:
            line = self.refusal and self.refusal["line"]
            return f"{whose}{files} could not be loaded{f' (line {line})' if line else ''}."
        return f"{whose}{self.meaning}{f' ({files})' if files else ''}."

    def as_finding(self) -> Finding:
        return Finding(
            feed=self.feed,
            check_name=self.name,
            message=self.message,
            command=self.command,
            id=self.id,
            supplier=self.supplier,
        )


def id_of(*facts: object) -> str:
    return hashes.of_value(list(facts), 10)
