"""What one command has worked out from a ledger's entries, so that its later steps need not do so again."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast

Result = TypeVar("Result")


class WorkedOut:
    """It is for exactly these entries. One that is made without any is for a single use."""

    def __init__(self, entries: Sequence[object] | None = None) -> None:
        self.entries = entries
        self._results: dict[Hashable, object] = {}

    def once(self, question: Hashable, work: Callable[[], Result]) -> Result:
        if question not in self._results:
            self._results[question] = work()
        return cast(Result, self._results[question])
