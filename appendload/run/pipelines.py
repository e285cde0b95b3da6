"""The pipeline that reads each supplier's files."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from appendload.config import Feed
from appendload.errors import UsageError

if TYPE_CHECKING:
    from appendload.load import Pipeline
    from appendload.load.checks import Checks


class Pipelines:
    """Each is made when first needed, and shared by the suppliers that have the same contract."""

    def __init__(self, feed: Feed, folder: Path) -> None:
        self._feed, self._folder, self._lock = feed, folder, threading.Lock()
        self._made: dict[tuple[object, ...], Pipeline] = {}
        self._checks: dict[str, Checks] = {}

    def of(self, supplier: str | None) -> "Pipeline":
        """Raises `UsageError` for a mistake in the config's SQL or schema."""
        from appendload.load import Pipeline

        contract = self._feed.of(supplier).contract
        with self._lock:
            if (identity := (contract.hash, contract.snapshots, contract.decrypt)) not in self._made:
                pipeline = Pipeline(contract, self._folder, self._checks.get(contract.hash_of_checks))
                self._checks[contract.hash_of_checks] = pipeline.checks
                if "_supplier" in pipeline.unstored and not self._feed.has_suppliers:
                    raise UsageError("An expr or a check uses _supplier, but the feed has no suppliers.")
                self._made[identity] = pipeline
            return self._made[identity]

    def check(self, suppliers: set[str | None]) -> None:
        """Raise `UsageError` now for any mistake that would stop these suppliers' files."""
        for supplier in suppliers:
            self.of(supplier).decryption.keyring()


def check_sql_of(feed: Feed, folder: Path) -> None:
    """Raises `UsageError` for a mistake in a feed's SQL. It needs neither the user's schema nor their keys."""
    with_sql = {
        (own.contract.hash, own.rule.deleted_when): own.contract
        for own in feed.with_suppliers
        if own.rule.deleted_when or own.contract.expressions
    }
    for (_, condition), contract in with_sql.items():
        import pyarrow as pa

        from appendload.load import Pipeline
        from appendload.load.expressions import check_sql

        schema = Pipeline(contract.changed(own_schema=None), folder).schema
        if condition:
            whole = pa.schema([*schema, *((column, pa.string()) for column in feed.supplier_column)])
            check_sql("deleted_when", condition, whole.empty_table(), predicate=True)
