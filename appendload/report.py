"""What a caller tells a run, and what it is told."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypedDict

from appendload.errors import BUG_EXIT_CODE, AppendloadError, memory_errors
from appendload.refusal import Refusal
from appendload.text import of_supplier, printable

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
    refusal: Refusal | None = None
    """For a file that could not be read: a code, and the settings that would settle it."""


Progress = Callable[[Outcome, int, int], None]


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run`, `extract`, `load` and `reprocess`. Each ignores those that it has no use for."""

    full: bool
    """Read database tables whole, which finds deletes."""
    workers: int | None
    """How many files to work on at once. By default it depends on the cores."""
    supplier: str | Iterable[str] | None
    """Only these suppliers' files. Feeds without suppliers are then left out."""
    only: str | None
    """Only files whose `_file` matches this glob."""
    mended: str | None
    """A failed delivery that the supplier has mended. If a file has come in its place, it is retracted."""
    since: str | date | int | None
    """Only files received from this time on. For a database table, from this watermark on."""
    until: str | date | int | None
    """Only up to and including this time, day or watermark."""
    shard: tuple[int, int] | None
    """`(i, n)` takes one of n shares of the paths. i counts from 0."""
    dry_run: bool
    """Report the work, and write nothing."""
    fail_fast: bool
    """Stop at the first failure."""
    compact: bool
    """Afterwards, compact where that pays. It is true by default."""
    dask: str | None
    """The address of a Dask scheduler whose workers do the files."""
    progress: Progress | None
    """Called with each outcome, how many are done, and how many there are."""


class Finding(TypedDict):
    """Something that a person should look at, and the command to run next. `feed` is None for your own checks."""

    feed: str | None
    check_name: str
    message: str
    command: str | None
    id: str
    supplier: str | None


@dataclass(frozen=True)
class Outage:
    """A store or a database failed. `feed` is None if it was the lake itself."""

    feed: str | None
    supplier: str | None
    message: str


@dataclass(kw_only=True)
class Report:
    """The deliveries that a run worked on.

    `held` has a finding for each hold that waits for a person, whichever run met it.
    `errors` are faults of a store or database, not of the data, and `outages` has the same in parts. `bugs` are
    appendload's own faults; their tracebacks are logged.
    """

    outcomes: list[Outcome] = field(default_factory=list)
    held: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    bugs: list[str] = field(default_factory=list)

    def add_outage(self, feed: str | None, supplier: str | None, message: str) -> None:
        self.outages.append(Outage(feed, supplier, printable(of_supplier(supplier) + message)))
        self.errors.append(f"{feed or 'the lake'}: {self.outages[-1].message}")

    @property
    def failed(self) -> list[Outcome]:
        """The outcomes whose status is `failed`."""
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def exit_code(self) -> int:
        """4 after a bug, else 3 if a retry may help, else 1 if a delivery failed or is held, else 0."""
        if self.bugs:
            return BUG_EXIT_CODE
        return 3 if self.errors else 1 if self.failed or self.held else 0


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
