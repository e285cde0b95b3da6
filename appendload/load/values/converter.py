"""Converts a file's batches to the declared types, keeping each column's convention from batch to batch."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from appendload.config import Contract
from appendload.config.column import NUMBER_KINDS
from appendload.formats import Cells
from appendload.formats.faults import BadFile, Fault, Notes
from appendload.load.values.arrow import arrow_type
from appendload.load.values.column import ColumnReader
from appendload.load.values.convention import Cell
from appendload.load.values.meanings import Meanings
from appendload.load.values.null_words import NullWords
from appendload.refusal import Fix
from appendload.text import some

_SIGN_OF = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "PLN": "zł", "CZK": "Kč", "kr.": "kr"}


class BatchConverter:
    """Converts the batches of one file.

    `reread` yields the file again from its start. It is used when a value such as 1,500 is ambiguous, and only a later
    value can show the column's convention.
    """

    def __init__(self, contract: Contract, reread: Callable[[], Iterable[Cells]], notes: Notes) -> None:
        self._reread: Callable[[], Iterable[Cells]] | None = reread
        self._notes, self._null_words = notes, NullWords()
        self.readers = {name: ColumnReader(name, contract, self._settle) for name in contract.columns}

    def convert(self, cells: Cells) -> tuple[dict[str, pa.Array], list[Fault]]:
        """Every declared column, and the faults. A column that the file lacks is null."""
        columns, faults = {}, list(cells.faults)
        for name, reader in self.readers.items():
            if name in cells.values:
                columns[name], more = reader.convert(cells.values[name], cells.lines, cells.native.get(name, False))
                faults += more
                if reader.column.kind == "string":
                    self._null_words.count(name, reader.column, columns[name])
            else:
                columns[name] = pa.nulls(len(cells.lines), arrow_type(reader.column))
        return columns, cells.with_hints(faults)

    def _settle(self, reader: ColumnReader, meanings: Meanings, cell: Cell) -> None:
        """Finds the convention for an ambiguous cell, or raises `BadFile`. The file is reread at most once."""
        reread, self._reread = self._reread, None
        for cells in reread() if reread else ():
            for name, values in cells.values.items():
                self.readers[name].observe(values, cells.lines, cells.native.get(name, False))
        if not reader.convention.choice and reader.column.kind in NUMBER_KINDS:
            reader.convention.assumed = self._mark_of_the_file()
        if not reader.convention.choice:
            raise reader.convention.unsettled(meanings, cell)

    def _mark_of_the_file(self) -> str | None:
        """The decimal mark that the file's number columns show, if they agree."""
        numbers = (
            reader for reader in self.readers.values() if reader.column.kind in NUMBER_KINDS and not reader.column.expr
        )
        marks = {mark for reader in numbers for mark in reader.convention.evidence}
        return marks.pop() if len(marks) == 1 else None

    def finish(self) -> None:
        """Adds the detected conventions and null spellings to the notes. Raises `BadFile` for mixed currencies."""
        if warning := self._null_words.warning():
            self._notes.warn(warning)
        for name, reader in self.readers.items():
            convention = reader.convention
            if convention.setting == "date_order" and convention.is_proved is not None:
                proved = convention.is_proved or self._notes.detected.get("date_order_proved", False)
                self._notes.detected["date_order_proved"] = proved
            if convention.choice and not convention.declared:
                self._notes.detected.setdefault(convention.setting, {})[name] = convention.choice
            if reader.nulls_seen:
                self._notes.detected.setdefault("nulls", {})[name] = sorted(reader.nulls_seen)
            if len({_SIGN_OF.get(currency, currency) for currency in reader.currencies}) > 1:
                raise BadFile(
                    f"column {name} mixes currencies, which a number cannot keep: {some(sorted(reader.currencies))}.",
                    code="ambiguous_value",
                    fixes=[Fix(f"columns.{name}.type", "string", "and take it apart with expr")],
                )
