"""What a run tells its caller."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from appendload.errors import BUG_EXIT_CODE, AppendloadError, memory_errors

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of one delivery. `status` is a delivery status, or `to copy` or `to load` for work not done."""

    feed: str
    file: str
    delivery: str
    status: str
    rows: int | None = None
    rejected_rows: int | None = None
    seconds: float = 0.0
    error: str | None = None
    warnings: tuple[str, ...] = ()
    supplier: str | None = None


@dataclass(kw_only=True)
class Report:
    """The deliveries that a run worked on.

    `errors` are faults of a store or database, not of the data. `bugs` are appendload's own faults; their
    tracebacks are logged.
    """

    outcomes: list[Outcome] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    bugs: list[str] = field(default_factory=list)

    @property
    def failed(self) -> list[Outcome]:
        """The outcomes whose status is `failed`."""
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def exit_code(self) -> int:
        """4 after a bug, else 3 if a retry may help, else 1 if a delivery failed, else 0."""
        if self.bugs:
            return BUG_EXIT_CODE
        return 3 if self.errors else 1 if self.failed else 0


def each_alone(work: Callable[[str], Mapping[str, Any]], names: Iterable[str]) -> list[Any]:
    """Each name's result, with `name`, `error` and `exit_code`. A fault stops only the work that it touches."""
    results = []
    for name in names:
        try:
            with memory_errors():
                result = work(name)
            log.info("%s: %s", name, result)
            results.append({"name": name, **result, "error": None, "exit_code": 0})
        except AppendloadError as error:
            log.error("%s: %s", name, error)
            results.append({"name": name, "error": str(error), "exit_code": error.exit_code})
    return results
