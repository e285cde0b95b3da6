"""Who reads a page, and so what it may show."""

from dataclasses import dataclass, replace

from appendload.config import Config
from appendload.monitor.commands import without_advice
from appendload.monitor.problem import Problem
from appendload.text import of_supplier

_A_SUPPLIERS_BUSINESS = {
    *("failed", "rejected", "missing", "silent", "incomplete", "columns", "key", "future", "hole", "removed"),
    *("deletes", "shrink", "overlap", "twin", "old_file"),
}
"""The other findings are about our own work, or compare one supplier with another."""


@dataclass(frozen=True)
class Audience:
    config: Config
    suppliers: tuple[str, ...] = ()
    """If there are any, the page is a file to send to them."""

    @property
    def is_supplier(self) -> bool:
        return bool(self.suppliers)

    def sees_values(self, feed: str | None) -> bool:
        """Whether the feed's cells may be shown. None is for the user's own SQL, which may read any feed."""
        if self.is_supplier or self.config.api.values:
            return True
        served = set(self.config.api.relations)
        return all(served & {name, f"{name}_rejects"} for name in ([feed] if feed else self.config.feeds))

    def sees(self, problem: Problem) -> bool:
        if not self.is_supplier:
            return True
        is_theirs = any(problem.is_about(supplier, self.config) for supplier in self.suppliers)
        names_others = any(delivery.supplier not in self.suppliers for delivery in problem.deliveries)
        return problem.name in _A_SUPPLIERS_BUSINESS and is_theirs and not names_others

    def as_seen(self, problem: Problem) -> Problem:
        if not self.is_supplier:
            return problem if self.sees_values(problem.feed) else replace(problem, message=problem.without_values)
        if not problem.supplier:  # The feed's silence, whose date may be another supplier's.
            return replace(problem, message="the files have stopped coming.", command=None)
        message = without_advice(problem.message, [delivery.file for delivery in problem.deliveries])
        return replace(problem, message=message.removeprefix(of_supplier(problem.supplier)), command=None)
