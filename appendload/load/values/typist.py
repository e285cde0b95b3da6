"""Types the batches of one table, with each column's conventions held across them."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from appendload.config import Contract
from appendload.load.faults import Fault, Notes
from appendload.load.read import Cells
from appendload.load.values.arrow import arrow_type
from appendload.load.values.column import ColumnReader
from appendload.load.values.convention import Cell
from appendload.load.values.readings import Readings
from appendload.text import some


class Typist:
    """`reread` gives the table again from its start, for when a value is settled only by a later one."""

    def __init__(self, contract: Contract, reread: Callable[[], Iterable[Cells]], notes: Notes) -> None:
        self._reread: Callable[[], Iterable[Cells]] | None = reread
        self._notes = notes
        self.readers = {name: ColumnReader(name, contract, self._settle) for name in contract.columns}

    def convert(self, cells: Cells) -> tuple[dict[str, pa.Array], list[Fault]]:
        """Every declared column. One that the file lacks is null."""
        columns, faults = {}, list(cells.faults)
        for name, reader in self.readers.items():
            if name in cells.values:
                columns[name], more = reader.convert(cells.values[name], cells.lines, cells.native.get(name, False))
                faults += more
            else:
                columns[name] = pa.nulls(len(cells.lines), arrow_type(reader.column))
        return columns, faults

    def _settle(self, reader: ColumnReader, readings: Readings, cell: Cell) -> None:
        reread, self._reread = self._reread, None
        for cells in reread() if reread else ():
            for name, values in cells.values.items():
                self.readers[name].observe(values, cells.lines, cells.native.get(name, False))
        if not reader.convention.choice:
            if not self._plainly_a_point(reader, cell[0]):
                raise reader.convention.unsettled(readings, cell)
            reader.convention.assumed = "."

    def _plainly_a_point(self, reader: ColumnReader, text: str) -> bool:
        """1.500 is one and a half if the type holds three places, and nothing in the file hints at decimal commas."""
        column = reader.column
        return (
            "," not in text
            and (column.kind == "float" or (column.kind == "decimal" and column.digits[1] >= 3))
            and not any(other.convention.choice == "," for other in self.readers.values())
            and (
                self._notes.detected.get("delimiter") != ";"
                or any("." in other.convention.evidence for other in self.readers.values())
            )
        )

    def finish(self) -> None:
        """Record what was worked out."""
        for name, reader in self.readers.items():
            convention = reader.convention
            if convention.choice and not convention.declared:
                self._notes.detected.setdefault(convention.setting, {})[name] = convention.choice
            if reader.nulls_met:
                self._notes.detected.setdefault("nulls", {})[name] = sorted(reader.nulls_met)
            if len(reader.currencies) > 1:
                self._notes.warn(f"column {name} mixes currencies: {some(sorted(reader.currencies))}.")
