"""Compares what was just read from a database with the feed's current rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from appendload.config import Config
from appendload.ledger import Ledger
from appendload.load import Lineage, Pipeline
from appendload.load.watermark import highest_watermark
from appendload.query import Session, shortcut
from appendload.redact.copy_conversion import convert_raw_copy
from appendload.rule import name, names
from appendload.rule.engine import parquet_file

if TYPE_CHECKING:
    from appendload.redact.erasures import Erasures


class Comparison:
    """Making it loads the extraction into scratch space."""

    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        extraction: Path,
        began: datetime,
        scratch: Path,
        pipeline: Pipeline,
        erasures: "Erasures | None",
    ) -> None:
        self._config, self._ledger, self._feed = config, ledger, config.feed(ledger.feed_name)
        (folder := scratch / "compared").mkdir()
        lineage = Lineage("", "table.parquet", began)
        if erasures:  # The table may still have erased rows, which are no difference.
            extraction = erasures.redact(pipeline, extraction, lineage, "", folder).path or extraction
        self.result = convert_raw_copy(pipeline, extraction, lineage, folder)

    @property
    def is_clean(self) -> bool:
        return not self.result.error and not self.result.rejected_rows

    @property
    def warnings(self) -> list[str]:
        return self.result.notes.warnings

    def highest_watermark(self, low: int | None, ceiling: int | None) -> int | None:
        data, column = self.result.data, self._feed.source.watermark
        return highest_watermark(data, column, low, ceiling, self.result.notes) if data and column else None

    @contextmanager
    def both_sides(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection with the views `theirs` and `ours`. Ours has rows marked as deleted too, as the table does."""
        columns, ledger = names(self._feed.columns), self._ledger
        with Session(self._config, ledger.lake, ledgers=[ledger]) as session, session.errors():
            ours = shortcut(session.feed(ledger.feed_name).groups[0]).given(deleted_when=None).select("current")
            session.db.execute(f"create view ours as select {columns} from ({ours})")
            session.db.execute(f"create view theirs as select {columns} from {parquet_file(self.result.data)}")
            yield session.db

    def is_already_current(self, whole_table: bool) -> bool:
        same = " and ".join(f"ours.{c} is not distinct from theirs.{c}" for c in map(name, self._feed.columns))
        differing = "from theirs except all from ours" if whole_table else f"from theirs anti join ours on {same}"
        with self.both_sides() as db:
            if whole_table and db.execute("select count(*) from ours").fetchall() != [(self.result.stored_rows,)]:
                return False
            return not db.execute(f"from ({differing}) limit 1").fetchall()
