"""The interface of a target."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from appendload.sources.database.address import Address

WAIT_SECONDS = 600


class Target(Protocol):
    def execute(self, sql: str) -> None: ...
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...
    def stage(self, table: str, rows: pa.RecordBatchReader) -> None: ...

    def columns(self, table: str) -> dict[str, str]:
        """Names and types; none if there is no such table."""

    def type_for(self, duckdb_type: str) -> str: ...

    def same(self, left: str, right: str) -> str:
        """Equality in which null equals null, in a form that can be hashed."""

    def constraint(self, key: str) -> str: ...


@dataclass(frozen=True)
class TargetKind:
    url_form: str
    """How its URL is written, for messages. One with `:///` is a file."""
    open: Callable[[Address, str], AbstractContextManager[Target]]
    """Opens one transaction, which no other publisher of the named table overlaps."""
