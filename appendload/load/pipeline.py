"""One file's way from bytes to Parquet. It touches no store."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.load.checks import Checks
from appendload.load.dictionaries import Dictionaries, constant
from appendload.load.duplicates import Duplicates
from appendload.load.expressions import check_sql, evaluate
from appendload.load.faults import ASK, BadFile, Notes
from appendload.load.parquet import ParquetOut, data_schema
from appendload.load.read import Cells, Headers, Member, members
from appendload.load.read.cells import whole
from appendload.load.rejects import REJECTS, Rejects
from appendload.load.values import Typist
from appendload.parallel import stop_if_asked
from appendload.text import counted, printable


@dataclass(frozen=True)
class Lineage:
    delivery: str
    file: str
    received_at: datetime | None


@dataclass
class Converted:
    """With an `error`, there is no `data`, and `rejected_rows` counts those met before the file was given up."""

    data: Path | None = None
    rejects: Path | None = None
    rows: int = 0
    rejected_rows: int = 0
    error: str | None = None
    notes: Notes = field(default_factory=Notes)


class Pipeline:
    """Made once per feed and shared between threads. Making it checks the config's SQL and schema."""

    def __init__(self, contract: Contract, folder: Path) -> None:
        self.contract, self.headers, self.schema = contract, Headers(contract), data_schema(contract)
        self.checks = Checks(contract, folder)
        sample = self.schema.empty_table()
        known = [*self.headers.wanted, "_file"]
        for name, column in contract.columns.items():
            if column.expr:
                check_sql(f"The expr of column {name}", column.expr, sample.select(known))
                known.append(name)
        for name, sql in contract.checks.items():
            check_sql(f"The check {name}", sql, sample.select(known), predicate=True)

    def convert(self, raw: Path, lineage: Lineage, scratch: Path) -> Converted:
        result = Converted()
        with ParquetOut(scratch / "rejects.parquet", REJECTS) as bad_rows:
            run = _Conversion(
                self, lineage, Rejects(bad_rows, lineage.delivery, lineage.file, self.contract.max_bad_rows)
            )
            try:
                run.convert(raw, scratch, result.notes)
                result.data, result.rows = scratch / "data.parquet", run.accepted
            except BadFile as error:
                member = f" member {run.rejects.member}" if run.rejects.member else ""
                line = f" line {error.line}" if error.line else ""
                result.error = printable(f"{lineage.file}{member}{line}: {error} Nothing was loaded from it.")
        result.rejected_rows = run.rejects.count
        result.rejects = bad_rows.path if run.rejects.count else None
        if run.rejects.count and not result.error:
            result.notes.warn(f"{counted(run.rejects.count, 'row')} rejected, the first at {run.rejects.summary()}.")
        return result


class _Conversion:
    def __init__(self, pipeline: Pipeline, lineage: Lineage, rejects: Rejects) -> None:
        self.pipeline, self.contract, self.lineage, self.rejects = pipeline, pipeline.contract, lineage, rejects
        self.read = self.accepted = 0
        self.window: list[Any] = []
        self.dictionaries = Dictionaries()
        checked = self.contract.key and self.contract.duplicate_keys == "fail"
        self.duplicates = Duplicates([*dict.fromkeys(self.contract.key + self.contract.order_by)]) if checked else None

    def convert(self, raw: Path, scratch: Path, notes: Notes) -> None:
        if self.lineage.received_at is None:
            raise BadFile(
                f'its path has no time that fits received_at = "{self.contract.received_at}". '
                "Correct that setting; or, if the file is not part of this feed, narrow source and retract it."
            )
        not_text = (field.name for field in self.pipeline.schema if field.type != pa.string())
        searched = {*self.contract.key, *not_text, "_delivery"} - {"_row", "_line"}
        with ParquetOut(scratch / "data.parquet", self.pipeline.schema, True, sorted(searched)) as out:
            for member in members(raw, self.lineage.file, self.contract.read, scratch, notes):
                self.rejects.member = member.name
                self._convert_member(member, out, notes.of_member(member.name))
                self.rejects.member = ""
        self.rejects.check(self.read)
        if self.accepted + self.rejects.count != self.read:
            raise AssertionError(f"{self.accepted} accepted and {self.rejects.count} rejected, but {self.read} read")
        if self.duplicates:
            self.duplicates.check(out.path, self.rejects)
        self._check_size()

    def _convert_member(self, member: Member, out: ParquetOut, notes: Notes) -> None:
        source, headers = member.open(notes), self.pipeline.headers
        typist = Typist(self.contract, lambda: source.read(headers, Notes()), notes)
        for cells in source.read(headers, notes):
            stop_if_asked()
            self.rejects.check()
            table = self._accepted(cells, typist)
            if not len(table):
                continue
            self.accepted += len(table)
            if self.duplicates:
                self.duplicates.add(table)
            if self.contract.window and self.contract.max_window is not None:
                self.window += filter(
                    lambda end: end is not None, pc.min_max(table[self.contract.window]).as_py().values()
                )
            out.write(table)
        typist.finish()
        if member.name:
            self.rejects.check()

    def _accepted(self, cells: Cells, typist: Typist) -> pa.Table:
        count, schema = len(cells.lines), self.pipeline.schema
        columns, faults = typist.convert(cells)
        columns |= {
            "_received_at": pa.repeat(pa.scalar(self.lineage.received_at, schema.field("_received_at").type), count),
            "_file": constant(self.lineage.file, count),
            "_row": pa.arange(self.read + 1, self.read + count + 1),
            "_line": cells.lines,
            "_delivery": constant(self.lineage.delivery, count),
        }
        self.read += count
        table = self.rejects.remove(pa.table(columns), faults)
        for place, (name, column) in enumerate(self.contract.columns.items()):
            if column.expr and len(table):
                worked_out, faults = evaluate(column.expr, table, name)
                values, more = typist.readers[name].convert(_as_cells(worked_out), whole(table["_line"]))
                table = self.rejects.remove(table.set_column(place, name, values), faults + more)
        if not len(table):
            return table
        encoded = self.dictionaries.encode(table)
        faults = self.pipeline.checks.faults(table, encoded)
        return self.dictionaries.encode(self.rejects.remove(table, faults)) if faults else encoded

    def _check_size(self) -> None:
        contract, least = self.contract, self.contract.min_rows or 0
        if self.accepted < least:
            raise BadFile(
                f"it has {counted(self.accepted, 'good row')}, and min_rows is {least}. "
                f"{ASK}; or, if so few are right, set min_rows = {self.accepted}."
            )
        if not self.window or contract.may_be_any_width(self.lineage.file):
            return
        if max(self.window) - min(self.window) > contract.widest_window:
            raise BadFile(
                f"{contract.window} runs from {min(self.window)} to {max(self.window)}, which is wider than "
                f"max_window = {contract.max_window}. If a value is mistyped, {ASK.lower()}; else raise max_window."
            )


def _as_cells(values: pa.Array) -> pa.Array:
    """Worked-out text is trimmed like any other."""
    return values.cast(pa.large_string()) if values.type == pa.string() else values
