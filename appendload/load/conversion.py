"""One conversion of one delivery: from batches of cells to good rows, rejects and a verdict."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats import Cells, Headers, Member, members
from appendload.formats.cells import as_array
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault, Notes
from appendload.formats.file_reader import FileReader
from appendload.load.control import ControlCheck
from appendload.load.dictionaries import DictionaryEncoder, constant
from appendload.load.duplicates import DuplicateKeyCheck
from appendload.load.expressions import evaluate
from appendload.load.parquet import RowGroupWriter
from appendload.load.rejects import Rejects
from appendload.load.values import BatchConverter
from appendload.parallel import stop_if_asked
from appendload.redact.erased_copy import ErasedCopy, open_copy
from appendload.redact.erased_records import ErasedRecords
from appendload.text import counted

if TYPE_CHECKING:
    from appendload.load.pipeline import Lineage, Pipeline


class Conversion:
    """The state of one call of `Pipeline.convert`."""

    def __init__(self, pipeline: "Pipeline", lineage: "Lineage", rejects: Rejects) -> None:
        self.pipeline, self.contract, self.lineage, self.rejects = pipeline, pipeline.contract, lineage, rejects
        self.rows_read = self.accepted = 0
        self.copy: ErasedCopy | None = None
        self.erased_rows = 0
        """How many of `accepted` are erased records."""
        self.spans: list[pa.Table] = []
        self._erased_repeats: list[tuple[int, int]] = []
        self.window_ends: list[Any] = []
        self.dictionaries = DictionaryEncoder()
        self.duplicates: DuplicateKeyCheck | None = None
        if self.contract.key and self.contract.duplicate_keys == "fail":
            self.duplicates = DuplicateKeyCheck(list(dict.fromkeys(self.contract.key + self.contract.order_by)))

    def convert(self, raw: Path, scratch: Path, notes: Notes) -> None:
        if self.lineage.received_at is None:
            raise BadFile(
                f'its path has no time that fits received_at = "{self.contract.received_at}". '
                "Correct that setting; or, if the file is not part of this feed, narrow source and retract it."
            )
        not_text = (field.name for field in self.pipeline.schema if field.type != pa.string())
        with_statistics = {*self.contract.key, *not_text, "_delivery"} - {"_row", "_line"}
        self.copy = open_copy(raw, self.contract.read, scratch)
        met: Counter[str] = Counter()
        with RowGroupWriter(
            scratch / "data.parquet", self.pipeline.schema, even_if_empty=True, with_statistics=sorted(with_statistics)
        ) as out:
            for member in members(
                self.copy.file if self.copy else raw, self.lineage.file, self.contract.read, scratch, notes
            ):
                self.rejects.member = member.name
                identity = (member.name, met[member.name])
                met[member.name] += 1
                known = self.copy.manifest.of(identity) if self.copy else None
                erased = ErasedRecords(known, self.contract) if known else None
                self._convert_member(member, erased, out, notes.of_member(member.name))
                self.rejects.member = ""
        self._judge(out.path)

    def _check(self, check: Callable[[], None]) -> None:
        """Runs a check after whose failure the file could still be read on."""
        check()

    def _judge(self, data: Path) -> None:
        self.rejects.check(self.rows_read)
        if self.accepted + self.rejects.count != self.rows_read:
            raise AssertionError(
                f"{self.accepted} accepted and {self.rejects.count} rejected, but {self.rows_read} read"
            )
        if self.duplicates:
            self.duplicates.check(data, self.rejects)
        for row, line in self._erased_repeats:
            self.rejects.add_erased(row, line)
        if self._erased_repeats:
            raise BadFile(
                "an erased record had the key of an earlier one. "
                'Add the missing column to key, or set duplicate_keys = "last".',
                self._erased_repeats[0][1],
            )
        self._check_size()
        if self.copy:
            self.copy.manifest.check_failure(self.contract)

    def _open(self, member: Member, erased: ErasedRecords | None, notes: Notes) -> tuple[FileReader, Headers]:
        return erased.open(member, self.contract, notes) if erased else (member.open(notes), self.pipeline.headers)

    def _convert_member(self, member: Member, erased: ErasedRecords | None, out: RowGroupWriter, notes: Notes) -> None:
        reader, headers = self._open(member, erased, notes)
        converter = BatchConverter(self.contract, lambda: reader.read(headers, Notes()), notes)
        control = ControlCheck(self.contract, self.contract.control, notes) if self.contract.control else None
        rows_before = self.rows_read
        if erased:
            erased.restore_conventions(converter)
        for cells in reader.read(headers, notes):
            stop_if_asked()
            self._check(self.rejects.check)
            first, count = self.rows_read + 1, len(cells.lines)
            rows = pc.add(erased.number(cells), rows_before) if erased else pa.arange(first, first + count)
            self.rows_read += count
            self.rejects.sheet = cells.sheet if self.contract.read.sheet not in (None, cells.sheet) else None
            table = self._good_rows(cells, rows, converter, control)
            self.rejects.sheet = None
            if not len(table):
                continue
            self.accepted += len(table)
            if self.duplicates:
                self.duplicates.add(table)
            self._measure_window(table)
            out.write(table.select(self.pipeline.schema.names))
        if erased:
            self._count_erased(erased, rows_before, converter, control)
        converter.finish()
        if member.name or control:
            self._check(self.rejects.check)
        if control:
            self._check(lambda: control.finish(converter))

    def _measure_window(self, table: pa.Table) -> None:
        if self.contract.window and self.contract.max_window is not None:
            ends = pc.min_max(table[self.contract.window]).as_py().values()
            self.window_ends += [end for end in ends if end is not None]

    def _count_erased(
        self, erased: ErasedRecords, rows_before: int, converter: BatchConverter, control: ControlCheck | None
    ) -> None:
        """Erased records count wherever they did, so that the file neither starts to pass nor to fail."""
        if not (records := erased.finish()):
            return
        columns, faults = erased.kept_values(converter)
        if control:
            self._check(lambda: control.add(len(records), columns, faults))
        self.rows_read += len(records)
        for one in records:
            if one.was == "rejected":
                self.rejects.add_erased(rows_before + one.number, one.line)
            elif self.duplicates and one.repeats(self.contract):
                self._erased_repeats.append((rows_before + one.number, one.line))
        good = sum(one.was != "rejected" for one in records)
        self.accepted, self.erased_rows = self.accepted + good, self.erased_rows + good
        table = pa.table(columns | self._lineage(pa.repeat(1, len(records)), pa.repeat(0, len(records))))
        self._measure_window(table.filter([one.was != "rejected" for one in records]))
        if any(one.covers for one in records):
            self.spans.append(table.filter([one.covers for one in records]).select(self.pipeline.schema.names))

    def _lineage(self, rows: pa.Array, lines: pa.Array) -> dict[str, pa.Array]:
        received_at = pa.scalar(self.lineage.received_at, self.pipeline.schema.field("_received_at").type)
        return {
            "_received_at": pa.repeat(received_at, len(rows)),
            "_file": constant(self.lineage.file, len(rows)),
            "_row": rows,
            "_line": lines,
            "_delivery": constant(self.lineage.delivery, len(rows)),
        }

    def _typed(self, cells: Cells, rows: pa.Array, columns: dict[str, pa.Array]) -> pa.Table:
        origin = {"_supplier": self.lineage.supplier, "_member": self.rejects.member or None, "_sheet": cells.sheet}
        unstored = {name: pa.repeat(pa.scalar(origin[name], pa.string()), len(rows)) for name in self.pipeline.unstored}
        return pa.table(columns | self._lineage(rows, cells.lines) | unstored)

    def _good_rows(
        self, cells: Cells, rows: pa.Array, converter: BatchConverter, control: ControlCheck | None
    ) -> pa.Table:
        """Converts and validates one batch. Bad rows go to the rejects."""
        columns, faults = converter.convert(cells)
        if control:
            control.add(len(rows), columns, faults)
        return self._validated(self._typed(cells, rows, columns), faults, converter)

    def _validated(self, table: pa.Table, faults: list[Fault], converter: BatchConverter) -> pa.Table:
        table = self.rejects.remove(table, faults)
        for place, (name, column) in enumerate(self.contract.columns.items()):
            if column.expr and len(table):
                computed, faults = evaluate(column.expr, table, name)
                values, more = converter.readers[name].convert(as_cells(computed), as_array(table["_line"]))
                table = self.rejects.remove(table.set_column(place, name, values), faults + more)
        if not len(table):
            return table
        encoded = self.dictionaries.encode(table)
        faults = self.pipeline.checks.faults(table, encoded)
        return self.dictionaries.encode(self.rejects.remove(table, faults)) if faults else encoded

    def _check_size(self) -> None:
        """Applies `min_rows` and `max_window`."""
        contract, least = self.contract, self.contract.min_rows or 0
        if self.accepted < least:
            raise BadFile(
                f"it has {counted(self.accepted, 'good row')}, and min_rows is {least}. "
                f"{ASK_SUPPLIER}; or, if so few are right, set min_rows = {self.accepted}."
            )
        if not self.window_ends or contract.may_be_any_width(self.lineage.file, self.lineage.supplier):
            return
        if max(self.window_ends) - min(self.window_ends) > contract.widest_window:
            raise BadFile(
                f"{contract.window} runs from {min(self.window_ends)} to {max(self.window_ends)}, "
                f"which is wider than max_window = {contract.max_window}. "
                f"If a value is mistyped, {ASK_SUPPLIER.lower()}; else raise max_window."
            )


def as_cells(values: pa.Array) -> pa.Array:
    """`ColumnReader` takes `string` to be trimmed already, so pass computed text as a type that it will trim."""
    return values.cast(pa.large_string()) if values.type == pa.string() else values
