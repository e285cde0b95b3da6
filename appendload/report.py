"""What a run tells its caller."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from appendload.errors import AppendloadError


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one delivery. `status` is a delivery status, or in a dry run `to copy` or `to load`."""

    feed: str
    file: str
    delivery: str
    status: str
    rows: int | None = None
    rejected_rows: int | None = None
    seconds: float = 0.0
    error: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Report:
    """The deliveries that a run worked on. `errors` are faults of a store or database, not of the data."""

    outcomes: list[Outcome] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def exit_code(self) -> int:
        """3 if a retry may help, else 1 if a delivery failed, else 0."""
        return 3 if self.errors else 1 if self.failed else 0


def each_alone(work: Callable[[str], dict[str, Any]], names: Iterable[str]) -> list[dict[str, Any]]:
    """Each name's result, with `error` and `exit_code`. A fault stops only the work that it touches."""
    results = []
    for name in names:
        try:
            results.append({"name": name, **work(name), "error": None, "exit_code": 0})
        except AppendloadError as error:
            results.append({"name": name, "error": str(error), "exit_code": error.exit_code})
    return results
