"""The interface of a target."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from appendload.errors import UsageError
from appendload.sources.database.address import DatabaseAddress
from appendload.text import shown

WAIT_SECONDS = 600


class Target(Protocol):
    """One transaction. A rollback must undo its ALTER TABLE and COMMENT too, as it does in PostgreSQL and DuckDB."""

    def execute(self, sql: str) -> None: ...
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...
    def stream(self, sql: str) -> pa.RecordBatchReader: ...

    def stage(self, rows: pa.RecordBatchReader) -> None:
        """Load them into the temporary table `_arrived`."""

    def columns(self, table: str) -> dict[str, str]:
        """Names and types; none if there is no such table."""

    def type_for(self, duckdb_type: str) -> str: ...

    def same(self, left: str, right: str) -> str:
        """Equality in which null equals null, in a form that can be hashed."""

    def read_as(self, column: str, ours: str, theirs: str) -> str:
        """The type to cast a staged column to, where the table has another type than ours. It may refuse by name."""

    def comment(self, table: str) -> str: ...
    def may_alter(self, table: str) -> bool: ...

    def seems_ours(self, table: str) -> bool:
        """Whether it has the constraints that we give a table, and no others that would say who made it."""

    def retype(self, table: str, column: str, kind: str) -> None:
        """Values that cannot be converted may become null, since the merge fills them in."""

    def key_of(self, table: str) -> list[str]:
        """The columns of the constraint that `add_key` made. None if there is no such constraint."""

    def add_key(self, table: str, key: list[str]) -> None: ...
    def drop_key(self, table: str) -> None: ...

    def keep_key_usable(self, table: str) -> None:
        """Make the constraints of an unchanged key fit the staged rows."""


@dataclass(frozen=True)
class TargetKind:
    url_form: str
    """How its URL is written, for messages. One with `:///` is a file."""
    open: Callable[[DatabaseAddress, str], AbstractContextManager[Target]]
    """Opens one transaction, which no other publisher of the named table overlaps."""


def cannot_hold(column: str, kind: str, what: str) -> UsageError:
    return UsageError(
        f"The target's column {shown(column)} is {kind}, which cannot hold {what}, so nothing was published. "
        "Change the column's type, or publish a view that converts it."
    )
