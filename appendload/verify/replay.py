"""Converts a raw copy again, just as one of its outcomes did."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from appendload.config import Config, Contract
from appendload.config.contract import READER_VERSION
from appendload.errors import DataError
from appendload.ledger import Ledger, OutcomeEntry
from appendload.load import Pipeline
from appendload.load.delivery import lineage_of


def replayer(config: Config, ledger: Ledger) -> Callable[[OutcomeEntry, Path], tuple[Path | None, Path | None]]:
    """A function from an outcome and a scratch folder to its data and its rejects, as new files."""
    reprocess = f"Run `appendload reprocess {ledger.feed_name} --all`."

    @cache
    def pipeline(contract: str) -> Pipeline:
        settings = ledger.contract(contract)["settings"]
        if settings["reader"] != READER_VERSION:
            raise DataError(f"Contract {contract} is that of another release's reader. {reprocess}")
        return Pipeline(Contract.from_stored(settings), config.folder)

    def replay(outcome: OutcomeEntry, scratch: Path) -> tuple[Path | None, Path | None]:
        copied = ledger.delivery(outcome["delivery"])
        reader, raw = pipeline(outcome["contract"]), ledger.lake.fetch(copied["raw"], scratch)
        result = reader.convert(raw, lineage_of(reader.contract, copied, outcome.get("supplier")), scratch)
        then = (outcome["rows"] if outcome["kind"] == "load" else result.rows, outcome["rejected_rows"])
        if (result.rows, result.rejected_rows) != then or (outcome["kind"] == "load" and result.error):
            raise DataError(
                f"{copied['file']} now gives {result.rows:,} rows and {result.rejected_rows:,} rejects, "
                f"not {then[0]:,} and {then[1]:,}. Your schema's code may have changed. {reprocess}"
            )
        return result.data if outcome["kind"] == "load" else None, result.rejects

    return replay
