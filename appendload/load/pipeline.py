"""Converts one delivery from its raw bytes to Parquet, in a scratch folder. It does not touch the lake."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.load.checks import Checks
from appendload.load.control import ControlCheck
from appendload.load.dictionaries import DictionaryEncoder, constant
from appendload.load.duplicates import DuplicateKeyCheck
from appendload.load.expressions import check_sql, evaluate
from appendload.load.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.load.parquet import RowGroupWriter, data_schema
from appendload.load.read import Cells, Headers, Member, members
from appendload.load.read.cells import as_array
from appendload.load.rejects import REJECTS_SCHEMA, Rejects
from appendload.load.values import BatchConverter
from appendload.parallel import stop_if_asked
from appendload.rule.parsing import columns_in
from appendload.text import counted, printable

_UNSTORED = ("_supplier", "_member", "_sheet")  # Columns that only `expr` and `checks` see.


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
    rejected_rows: int = 0
    error: str | None = None
    notes: Notes = field(default_factory=Notes)
    erased_rows: int = 0
    erased_rejects: int = 0
    spans: Path | None = None


class Pipeline:
    """Converts deliveries under one contract. Made once per feed and shared between threads.

    Making it raises `UsageError` if the contract's SQL or schema is wrong. The schema is looked for in `folder`.
    `checks` may be those of another contract that has the same `hash_of_checks`.
    """

    def __init__(self, contract: Contract, folder: Path, checks: Checks | None = None) -> None:
        self.contract, self.headers, self.schema = contract, Headers(contract), data_schema(contract)
        self.checks = checks or Checks(contract, folder)
        sqls = (*contract.checks.values(), *(column.expr for column in contract.columns.values() if column.expr))
        self.unstored = [name for name in _UNSTORED if any(name in columns_in(sql) for sql in sqls)]
        """Those of `_UNSTORED` that the contract's SQL uses."""
        sample = pa.schema([*self.schema, *((name, pa.string()) for name in _UNSTORED)]).empty_table()
        known = [*self.headers.wanted, "_file", "_received_at", *_UNSTORED]
        for name, column in contract.columns.items():
            if column.expr:
                check_sql(f"The expr of column {name}", column.expr, sample.select(known))
                known.append(name)
        for name, sql in contract.checks.items():
            check_sql(f"The check {name}", sql, sample.select(known), predicate=True)

    def convert(self, raw: Path, lineage: Lineage, scratch: Path) -> Converted:
        """Reads the file `raw`, and writes its good rows and its rejects to Parquet files in `scratch`.

        A bad file does not raise: the result's `error` says what is wrong.
        """
        result = Converted()
        with RowGroupWriter(scratch / "rejects.parquet", REJECTS_SCHEMA) as bad_rows:
            conversion = _Conversion(
                self, lineage, Rejects(bad_rows, lineage.delivery, lineage.file, self.contract.max_bad_rows)
            )
            try:
                conversion.convert(raw, scratch, result.notes)
                result.data, result.rows = scratch / "data.parquet", conversion.accepted
            except BadFile as error:
                member = f" member {conversion.rejects.member}" if conversion.rejects.member else ""
                line = f" line {error.line}" if error.line else ""
                result.error = printable(f"{lineage.file}{member}{line}: {error} Nothing was loaded from it.")
        result.rejected_rows = conversion.rejects.count
        result.rejects = bad_rows.path if conversion.rejects.count else None
        if conversion.rejects.count and not result.error:
            result.notes.warn(
                f"{counted(conversion.rejects.count, 'row')} rejected, the first at {conversion.rejects.summary()}."
            )
        return result


class _Conversion:
    """The state of one call of `Pipeline.convert`."""

    def __init__(self, pipeline: Pipeline, lineage: Lineage, rejects: Rejects) -> None:
        self.pipeline, self.contract, self.lineage, self.rejects = pipeline, pipeline.contract, lineage, rejects
        self.rows_read = self.accepted = 0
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
        with RowGroupWriter(
            scratch / "data.parquet", self.pipeline.schema, even_if_empty=True, with_statistics=sorted(with_statistics)
        ) as out:
            for member in members(raw, self.lineage.file, self.contract.read, scratch, notes):
                self.rejects.member = member.name
                self._convert_member(member, out, notes.of_member(member.name))
                self.rejects.member = ""
        self.rejects.check(self.rows_read)
        if self.accepted + self.rejects.count != self.rows_read:
            raise AssertionError(
                f"{self.accepted} accepted and {self.rejects.count} rejected, but {self.rows_read} read"
            )
        if self.duplicates:
            self.duplicates.check(out.path, self.rejects)
        self._check_size()

    def _convert_member(self, member: Member, out: RowGroupWriter, notes: Notes) -> None:
        reader, headers = member.open(notes), self.pipeline.headers
        converter = BatchConverter(self.contract, lambda: reader.read(headers, Notes()), notes)
        control = ControlCheck(self.contract, self.contract.control, notes) if self.contract.control else None
        for cells in reader.read(headers, notes):
            stop_if_asked()
            self.rejects.check()
            self.rejects.sheet = cells.sheet if self.contract.read.sheet not in (None, cells.sheet) else None
            table = self._good_rows(cells, converter, control)
            self.rejects.sheet = None
            if not len(table):
                continue
            self.accepted += len(table)
            if self.duplicates:
                self.duplicates.add(table)
            if self.contract.window and self.contract.max_window is not None:
                ends = pc.min_max(table[self.contract.window]).as_py().values()
                self.window_ends += [end for end in ends if end is not None]
            out.write(table.select(self.pipeline.schema.names))
        converter.finish()
        if member.name or control:
            self.rejects.check()
        if control:
            control.finish(converter)

    def _good_rows(self, cells: Cells, converter: BatchConverter, control: ControlCheck | None) -> pa.Table:
        """Converts and validates one batch. Bad rows go to the rejects."""
        count, schema = len(cells.lines), self.pipeline.schema
        columns, faults = converter.convert(cells)
        if control:
            control.add(count, columns, faults)
        columns |= {
            "_received_at": pa.repeat(pa.scalar(self.lineage.received_at, schema.field("_received_at").type), count),
            "_file": constant(self.lineage.file, count),
            "_row": pa.arange(self.rows_read + 1, self.rows_read + count + 1),
            "_line": cells.lines,
            "_delivery": constant(self.lineage.delivery, count),
        }
        origin = {"_supplier": self.lineage.supplier, "_member": self.rejects.member or None, "_sheet": cells.sheet}
        columns |= {name: pa.repeat(pa.scalar(origin[name], pa.string()), count) for name in self.pipeline.unstored}
        self.rows_read += count
        table = self.rejects.remove(pa.table(columns), faults)
        for place, (name, column) in enumerate(self.contract.columns.items()):
            if column.expr and len(table):
                computed, faults = evaluate(column.expr, table, name)
                values, more = converter.readers[name].convert(_as_cells(computed), as_array(table["_line"]))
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


def _as_cells(values: pa.Array) -> pa.Array:
    """`ColumnReader` takes `string` to be trimmed already, so pass computed text as a type that it will trim."""
    return values.cast(pa.large_string()) if values.type == pa.string() else values
