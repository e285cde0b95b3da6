"""The interface of a target."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from appendload.errors import UsageError
from appendload.sources.database.address import Address
from appendload.text import shown

WAIT_SECONDS = 600


class Target(Protocol):
    def execute(self, sql: str) -> None: ...
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    def stage(self, rows: pa.RecordBatchReader) -> None:
        """Load them into the temporary table `_arrived`."""

    def columns(self, table: str) -> dict[str, str]:
        """Names and types; none if there is no such table."""

    def type_for(self, duckdb_type: str) -> str: ...

    def same(self, left: str, right: str) -> str:
        """Equality in which null equals null, in a form that can be hashed."""

    def read_as(self, column: str, ours: str, theirs: str) -> str:
        """The type to cast a staged column to, where the table has another type than ours. It may refuse by name."""

    def set_key(self, table: str, key: list[str], created: bool) -> None:
        """Make the table's constraints fit its key and the staged rows."""


@dataclass(frozen=True)
class TargetKind:
    url_form: str
    """How its URL is written, for messages. One with `:///` is a file."""
    open: Callable[[Address, str], AbstractContextManager[Target]]
    """Opens one transaction, which no other publisher of the named table overlaps."""


def cannot_hold(column: str, kind: str, what: str) -> UsageError:
    return UsageError(
        f"The target's column {shown(column)} is {kind}, which cannot hold {what}, so nothing was published. "
        "Change the column's type, or publish a view that converts it."
    )
