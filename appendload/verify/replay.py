"""Converts a raw copy again, just as one of its outcomes did."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from appendload.config import Config, Contract
from appendload.config.contract import READER_VERSION
from appendload.errors import DataError
from appendload.ledger import Ledger, OutcomeEntry
from appendload.ledger.suppliers import suppliers_of
from appendload.load import Pipeline
from appendload.load.delivery import lineage_of
from appendload.redact.copy_conversion import convert_raw_copy
from appendload.text import counted


class OtherRows(DataError):
    """A raw copy no longer gives what its outcome says."""

    def __init__(self, file: str, difference: str, advice: str) -> None:
        cause = "The reader, or your schema's code, has changed since."
        super().__init__(f"When {file} is read again, {difference} {cause} {advice}")
        self.difference = difference


def replayer(config: Config, ledger: Ledger) -> Callable[[OutcomeEntry, Path], dict[str, Path]]:
    """A function from an outcome and a scratch folder to its objects as new files, by the fields that name them."""
    reprocess = f"Run `appendload reprocess {ledger.feed_name} --all`."

    @cache
    def pipeline(contract: str, supplier: str | None) -> Pipeline:
        settings = ledger.contract(contract)["settings"]
        if settings["reader"] != READER_VERSION:
            raise DataError(f"Contract {contract} is that of another release's reader. {reprocess}")
        decrypt = config.feed(ledger.feed_name).of(supplier).contract.decrypt
        return Pipeline(Contract.from_stored(settings, decrypt), config.folder)

    def replay(outcome: OutcomeEntry, scratch: Path) -> dict[str, Path]:
        copied = ledger.delivery(outcome["delivery"])
        if not copied["raw"] or outcome.get("expired"):
            raise DataError(
                f"{copied['file']} has expired in part, so it cannot be made again. Restore it from a backup."
            )
        [supplier] = suppliers_of(config.feed(ledger.feed_name), [(copied.get("supplier"), copied["source_key"])])
        reader, raw = pipeline(outcome["contract"], supplier), ledger.lake.fetch(copied["raw"], scratch)
        result = convert_raw_copy(reader, raw, lineage_of(reader.contract, copied, outcome.get("supplier")), scratch)
        then = (outcome["rows"] if outcome["kind"] == "load" else result.rows, outcome["rejected_rows"])
        if outcome["kind"] == "load" and result.error:
            raise OtherRows(copied["file"], f"it is refused: {result.error}", reprocess)
        if (result.rows, result.rejected_rows) != then:
            rejects = f"{counted(result.rejected_rows, 'reject')}, not {then[1]:,}"
            raise OtherRows(
                copied["file"], f"it gives {counted(result.rows, 'row')}, not {then[0]:,}, and {rejects}.", reprocess
            )
        made = {"data": result.data, "spans": result.spans} if outcome["kind"] == "load" else {}
        return {part: path for part, path in (made | {"rejects": result.rejects}).items() if path}

    return replay
