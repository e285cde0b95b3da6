"""Sets what was just read from a table beside the feed's current rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from appendload.config import Config
from appendload.extract.tables import Extracted
from appendload.ledger import Ledger
from appendload.load import Lineage, Pipeline
from appendload.load.highest import highest
from appendload.query import Session
from appendload.query.shortcut import shortcut
from appendload.rule import literal, name, names
from appendload.rule.engine import exact_path


class Comparison:
    def __init__(
        self, config: Config, ledger: Ledger, read: Extracted, scratch: Path, pipeline: Pipeline | None
    ) -> None:
        self.config, self.ledger, self.feed = config, ledger, config.feed(ledger.feed_name)
        (folder := scratch / "compared").mkdir()
        reader = pipeline or Pipeline(self.feed.contract, config.folder)
        self.result = reader.convert(read.path, Lineage("", "table.parquet", read.began), folder)

    def highest(self, low: int | None, ceiling: int | None) -> int | None:
        data, column = self.result.data, self.feed.source.watermark
        return highest(data, column, low, ceiling, self.result.notes) if data and column else None

    @contextmanager
    def sides(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection with the views `theirs` and `ours`. Ours has rows marked as deleted too, as the table does."""
        session, columns = Session(self.config, self.ledger.lake), names(self.feed.columns)
        with session.db as db, session.errors(own=False):
            ours = shortcut(session.feed(self.ledger.feed_name, self.ledger)).given(deleted_when=None).select("current")
            theirs = f"read_parquet({literal(exact_path(self.result.data))}, hive_partitioning = false)"
            db.execute(f"create view ours as select {columns} from ({ours})")
            db.execute(f"create view theirs as select {columns} from {theirs}")
            yield db

    def is_known(self, whole: bool) -> bool:
        """Whether loading it would leave the current rows as they are."""
        same = " and ".join(f"ours.{c} is not distinct from theirs.{c}" for c in map(name, self.feed.columns))
        differing = "from theirs except all from ours" if whole else f"from theirs anti join ours on {same}"
        with self.sides() as db:
            if whole and db.execute("select count(*) from ours").fetchall() != [(self.result.rows,)]:
                return False
            return not db.execute(f"from ({differing}) limit 1").fetchall()
