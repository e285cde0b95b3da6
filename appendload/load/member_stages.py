"""The stages for one file, or one member of an archive: read, convert and validate, a batch at a time."""

from collections.abc import Iterator

import pyarrow as pa

from appendload.formats import Cells, Headers
from appendload.formats.cells import as_array
from appendload.formats.faults import Fault, Notes
from appendload.formats.file_reader import FileReader
from appendload.formats.unpivot import bad_header
from appendload.load.control import ControlCheck
from appendload.load.conversion import Conversion
from appendload.load.expressions import evaluate
from appendload.load.values import BatchConverter
from appendload.parallel import stop_if_asked


class MemberStages:
    """Any stage may raise `BadFile`."""

    def __init__(self, conversion: Conversion, reader: FileReader, headers: Headers, notes: Notes) -> None:
        contract = conversion.contract
        self._conversion, self.reader, self.headers, self._notes = conversion, reader, headers, notes
        self.converter = BatchConverter(contract, lambda: reader.read(headers, Notes()), notes)
        self.control = ControlCheck(contract, contract.control, notes) if contract.control else None

    def read(self) -> Iterator[Cells]:
        conversion = self._conversion
        for cells in self.reader.read(self.headers, self._notes):
            stop_if_asked()
            names_sheets = conversion.contract.read.sheet not in (None, cells.sheet)
            conversion.rejects.sheet = cells.sheet if names_sheets else None
            yield cells
            conversion.rejects.sheet = None

    def convert(self, cells: Cells, rows: pa.Array) -> tuple[pa.Table, list[Fault]]:
        """Every record with its types and its lineage. `rows` has their numbers in the delivery."""
        columns, faults = self.converter.convert(cells)
        self.count_read(len(rows), columns, faults)
        return self._conversion.with_lineage(columns, rows, cells.lines, cells.sheet), faults

    def count_read(self, count: int, columns: dict[str, pa.Array], faults: list[Fault]) -> None:
        """Counts records towards the delivery's rows and the control totals."""
        self._conversion.rows_read += count
        if self.control:
            self.control.add(count, columns, faults)

    def validate(self, table: pa.Table, faults: list[Fault]) -> pa.Table:
        """The good rows, with their `expr` columns. The others go to the rejects."""
        conversion, rejects = self._conversion, self._conversion.rejects
        self._refuse_bad_header(faults)
        table = rejects.remove(table, faults)
        for place, (name, column) in enumerate(conversion.contract.columns.items()):
            if column.expr and len(table):
                computed, faults = evaluate(column.expr, table, name)
                values, more = self.converter.readers[name].convert(as_cells(computed), as_array(table["_line"]))
                table = rejects.remove(table.set_column(place, name, values), faults + more)
        if not len(table):
            return table
        encoded = conversion.dictionaries.encode(table)
        faults = conversion.checks.faults(table, encoded)
        return conversion.dictionaries.encode(rejects.remove(table, faults)) if faults else encoded

    def _refuse_bad_header(self, faults: list[Fault]) -> None:
        """Under `unpivot`, it spoils a whole column, which `max_bad_rows` must not let go."""
        if unpivot := self._conversion.contract.read.unpivot:
            for fault in (fault for fault in faults if fault.column == unpivot.names and fault.value):
                raise bad_header(unpivot, fault.value or "", fault.reason, fault.fixes)

    def finish(self) -> None:
        """Call it after the last batch."""
        self.converter.finish()
        rejects = self._conversion.rejects
        if rejects.member or self.control:
            rejects.check()
        if self.control:
            self.control.finish(self.converter)


def as_cells(values: pa.Array) -> pa.Array:
    """`ColumnReader` takes `string` to be trimmed already, so pass computed text as a type that it will trim."""
    return values.cast(pa.large_string()) if values.type == pa.string() else values
