"""The stages that span a whole delivery: unpack it, write its rows, and judge it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.formats import Cells, Member, members
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.load.checks import Checks
from appendload.load.dictionaries import DictionaryEncoder, constant
from appendload.load.duplicates import DuplicateKeyCheck
from appendload.load.parquet import RowGroupWriter, data_schema
from appendload.load.rejects import REJECTS_SCHEMA, Rejects
from appendload.refusal import Fix, Refusal
from appendload.text import counted, printable


@dataclass(frozen=True)
class Lineage:
    """Where a delivery's rows came from. It fills their `_delivery`, `_file` and `_received_at` columns."""

    delivery: str
    file: str
    received_at: datetime | None
    supplier: str | None = None


@dataclass
class Converted:
    """The result of converting one delivery.

    With an `error`, there is no `data`, and `rejected_rows` counts only the rows rejected before the error.
    """

    data: Path | None = None
    rejects: Path | None = None
    rows: int = 0
    """The good rows that the supplier sent."""
    stored_rows: int = 0
    """Those of them that are in `data`."""
    spans: Path | None = None
    """For the others, the values that tell what the file covers."""
    rejected_rows: int = 0
    error: str | None = None
    refusal: Refusal | None = None
    """The data from which `error` was made."""
    notes: Notes = field(default_factory=Notes)


class Conversion:
    """One delivery on its way to `data.parquet` and `rejects.parquet` in `scratch`.

    Use it in a `with` block. A `BadFile` ends the block and becomes the `error` of `result`.
    """

    def __init__(
        self,
        contract: Contract,
        checks: Checks,
        unstored: list[str],
        lineage: Lineage,
        scratch: Path,
        keeps_all_rejects: bool,
    ) -> None:
        self.contract, self.checks, self.lineage, self.scratch = contract, checks, lineage, scratch
        self.schema, self.dictionaries, self.result = data_schema(contract), DictionaryEncoder(), Converted()
        self.rows_read = self.accepted = 0
        not_text = (column.name for column in self.schema if column.type != pa.string())
        with_statistics = sorted({*contract.key, *not_text, "_delivery"} - {"_row", "_line"})
        self._data = RowGroupWriter(scratch / "data.parquet", self.schema, True, with_statistics)
        self._spans = RowGroupWriter(scratch / "spans.parquet", self.schema)
        self._bad_rows = RowGroupWriter(scratch / "rejects.parquet", REJECTS_SCHEMA, even_if_empty=keeps_all_rejects)
        self.rejects = Rejects(self._bad_rows, lineage.delivery, lineage.file, contract.max_bad_rows, keeps_all_rejects)
        self._unstored, self._stored_rows = unstored, 0
        self._window_ends: list[Any] = []
        self.duplicates: DuplicateKeyCheck | None = None
        if contract.key and contract.duplicate_keys == "fail":
            self.duplicates = DuplicateKeyCheck(list(dict.fromkeys(contract.key + contract.order_by)))

    def unpack(self, plain: Path) -> Iterator[tuple[Member, Notes]]:
        """Each file that is to be read, with its notes."""
        if self.lineage.received_at is None:
            raise BadFile(
                f'its path has no time that fits received_at = "{self.contract.received_at}". '
                "If the file is not part of this feed, add it to exclude and retract it.",
                code="received_at",
                fixes=[Fix("received_at", when="to fit it, if it is")],
            )
        for member in members(plain, self.lineage.file, self.contract.read, self.scratch, self.result.notes):
            self.rejects.member = member.name
            yield member, self.result.notes.of_member(member.name)
            self.rejects.member = ""

    def next_row_numbers(self, cells: Cells) -> pa.Array:
        return pa.arange(self.rows_read + 1, self.rows_read + 1 + len(cells.lines))

    def with_lineage(
        self, columns: dict[str, pa.Array], rows: pa.Array, lines: pa.Array, sheet: str | None = None
    ) -> pa.Table:
        received_at = pa.scalar(self.lineage.received_at, self.schema.field("_received_at").type)
        lineage = {
            "_received_at": pa.repeat(received_at, len(rows)),
            "_file": constant(self.lineage.file, len(rows)),
            "_row": rows,
            "_line": lines,
            "_delivery": constant(self.lineage.delivery, len(rows)),
        }
        origin = {"_supplier": self.lineage.supplier, "_member": self.rejects.member or None, "_sheet": sheet}
        unstored = {name: pa.repeat(pa.scalar(origin[name], pa.string()), len(rows)) for name in self._unstored}
        return pa.table(columns | lineage | unstored)

    def write(self, good: pa.Table) -> None:
        if not len(good):
            return
        self.count_good(good)
        self._stored_rows += len(good)
        if self.duplicates:
            self.duplicates.add(good)
        self._data.write(good.select(self.schema.names))

    def count_good(self, good: pa.Table) -> None:
        """Counts rows towards `min_rows` and `max_window`, whether or not they are written."""
        self.accepted += len(good)
        if self.contract.window and self.contract.max_window is not None:
            ends = pc.min_max(good[self.contract.window]).as_py().values()
            self._window_ends += [end for end in ends if end is not None]

    def write_spans(self, rows: pa.Table) -> None:
        """For good rows that are not written, and still tell what the file covers."""
        self._spans.write(rows.select(self.schema.names))

    def judge(self) -> None:
        """Call it after the last row. Raises `BadFile` if the delivery fails as a whole."""
        self._data.close()
        self.rejects.check(self.rows_read)
        if self.accepted + self.rejects.count != self.rows_read:
            raise AssertionError(
                f"{self.accepted} accepted and {self.rejects.count} rejected, but {self.rows_read} read"
            )
        if self.duplicates:
            self.duplicates.check(self._data.path, self.rejects)
        self._check_size()

    def _check_size(self) -> None:
        """Applies `min_rows` and `max_window`."""
        contract, least, ends = self.contract, self.contract.min_rows or 0, self._window_ends
        if self.accepted < least:
            raise BadFile(
                f"it has {counted(self.accepted, 'good row')}, and min_rows is {least}. {ASK_SUPPLIER}.",
                code="check",
                fixes=[Fix("min_rows", self.accepted, "if so few are right")],
            )
        if not ends or contract.may_be_any_width(self.lineage.file, self.lineage.supplier):
            return
        if max(ends) - min(ends) > contract.widest_window:
            raise BadFile(
                f"{contract.window} runs from {min(ends)} to {max(ends)}, "
                f"which is wider than max_window = {contract.max_window}. "
                f"If a value is mistyped, {ASK_SUPPLIER.lower()}.",
                code="check",
                fixes=[Fix("max_window", when="wider if none is")],
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> bool:
        for writer in (self._data, self._spans, self._bad_rows):
            writer.close()
        result, rejects = self.result, self.rejects
        result.rejected_rows = rejects.count
        result.rejects = self._bad_rows.path if rejects.count > rejects.unwritten else None
        if isinstance(error, BadFile):
            member = f" member {rejects.member}" if rejects.member else ""
            line = f" line {error.line}" if error.line else ""
            result.error = printable(f"{self.lineage.file}{member}{line}: {error} Nothing was loaded from it.")
            result.refusal = error.refusal
            return True
        result.data, result.rows, result.stored_rows = self._data.path, self.accepted, self._stored_rows
        result.spans = self._spans.path if self._spans.has_rows else None
        if rejects.count:
            result.notes.warn(f"{counted(rejects.count, 'row')} rejected, the first at {rejects.summary()}.")
        return False
