"""Reads a member of an erased copy, and gives its erased records their places among the others."""

from bisect import bisect_left
from collections import deque
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from appendload.config import Contract
from appendload.formats import Cells, Headers, Member
from appendload.formats.faults import BadFile, Fault, Notes, Stated
from appendload.formats.file_format import PlainFile
from appendload.formats.file_reader import FileReader
from appendload.load.values import BatchConverter, arrow_type
from appendload.load.values.column import ColumnReader
from appendload.load.values.convention import Cell
from appendload.redact.erased_copy import ErasedMember, ErasedRecord, KeptValue
from appendload.redact.records_format import RECORDS


def with_optional(contract: Contract, names: set[str]) -> Contract:
    columns = {
        name: column.model_copy(update={"optional": True}) if name in names else column
        for name, column in contract.columns.items()
    }
    return contract.changed(columns=columns)


class ErasedRecords:
    """Pass each batch to `number`, in order, and then call `finish`."""

    def __init__(self, member: ErasedMember, contract: Contract) -> None:
        self.member, self._contract, self._headers = member, contract, Headers(contract)
        self._ahead = deque(sorted(member.erased, key=lambda record: self._place(record)))
        self._sheets_read: set[str] = set()
        self._count = 0
        self.counted: list[ErasedRecord] = []
        """Those that this reading takes in, with the numbers that it gives them."""

    def _place(self, record: ErasedRecord) -> tuple[int, int]:
        return (self._order(record.sheet), record.line) if self.member.stored_as == "lines" else (0, record.number)

    def _order(self, sheet: str) -> int:
        return self.member.sheets.index(sheet) if sheet in self.member.sheets else -1

    def _name_today(self, column: str) -> str:
        return column if column in self._contract.columns else min(self._headers.columns_for(column), default=column)

    def open(self, member: Member, contract: Contract, notes: Notes) -> tuple[FileReader, Headers]:
        detected = self.member.read.model_dump(exclude_defaults=True)
        stated = contract.read.model_dump(exclude_defaults=True)
        if contract.read.widths:
            detected = {name: value for name, value in detected.items() if name == "encoding"}
        read = contract.read.model_copy(update={name: detected[name] for name in detected.keys() - stated.keys()})
        contract = with_optional(contract, set(map(self._name_today, self.member.columns))).changed(read=read)
        headers = Headers(contract)
        if read.footer == self.member.footer_setting:
            headers.not_records = self.member.not_records
        if self.member.stored_as == "records":
            notes.trailer.looked_for = bool(self.member.trailer)
            notes.trailer.figures = {
                name: [Stated(*figure) for figure in each] for name, each in self.member.trailer.items()
            }
            return FileReader(RECORDS, PlainFile(member.path, read, member.unpacker.count_unpacked)), headers
        return replace(member, settings=read).open(notes), headers

    def restore_conventions(self, converter: BatchConverter) -> None:
        for name, choice in self.member.conventions.items():
            reader = converter.readers.get(self._name_today(name))
            if reader and choice in reader.convention.choices and not reader.convention.declared:
                reader.convention.evidence[choice] = Cell("a value from before an erasure", 0)

    def _take(self) -> None:
        record = self._ahead.popleft()
        is_same_choice = self._contract.read.sheet == self.member.sheet_setting or self.member.stored_as != "lines"
        if not record.sheet or is_same_choice or record.sheet in self._sheets_read:
            self._count += 1
            self.counted.append(record.model_copy(update={"number": self._count}))

    def number(self, cells: Cells) -> pa.Array:
        """Each record's number in the member. Where that serves as its line, `cells.lines` is put right too."""
        self._sheets_read.add(cells.sheet or "")
        order, size, done = self._order(cells.sheet or ""), len(cells.lines), 0
        parts = [pa.array([], pa.int64())]
        while done < size:
            if not self._ahead:
                end = size
            elif self.member.stored_as != "lines":
                end = min(size, done + max(self._ahead[0].number - self._count - 1, 0))
            elif (place := self._place(self._ahead[0]))[0] == order:
                end = bisect_left(cells.lines, place[1], done, key=lambda line: line.as_py())
            else:
                end = done if place[0] < order else size
            parts.append(pa.arange(self._count + 1, self._count + 1 + end - done))
            self._count, done = self._count + end - done, end
            if done < size:
                self._take()
        numbers = pa.concat_arrays(parts)
        if self.member.stored_as == "table":
            cells.lines = numbers
        return numbers

    def finish(self) -> list[ErasedRecord]:
        while self._ahead:
            self._take()
        return self.counted

    def kept_values(self, converter: BatchConverter) -> tuple[dict[str, pa.Array], list[Fault]]:
        """Every declared column of the counted records, and a fault for each value that cannot be read."""
        kept = [{self._name_today(name): value for name, value in record.values.items()} for record in self.counted]
        lines = pa.array([record.line for record in self.counted], pa.int64())
        columns, faults = {}, []
        for name, reader in converter.readers.items():
            values = [record.get(name) for record in kept]
            columns[name] = pa.nulls(len(kept), arrow_type(reader.column))
            if not any(values):
                continue
            columns[name], more = _converted(reader, values, lines)
            unreadable = {fault.place for fault in more} | {
                at for at, value in enumerate(values) if value and not value.text
            }
            faults += [Fault(place, name, None, "is erased") for place in sorted(unreadable)]
            for fault in more:
                self.counted[fault.place].was, self.counted[fault.place].covers = "rejected", False
        return columns, faults


def _converted(reader: ColumnReader, values: list[KeptValue | None], lines: pa.Array) -> tuple[pa.Array, list[Fault]]:
    texts = pa.array([value.text if value else None for value in values], pa.string())
    if all(value.form == "typed" for value in values if value and value.text):
        with suppress(pa.ArrowException):
            return texts.cast(arrow_type(reader.column)), []
    try:
        return reader.convert(texts, lines, pa.array([bool(value and value.form != "text") for value in values]))
    except BadFile as error:  # Its message quotes the value.
        raise BadFile(
            f"an erased record's {reader.name} does not settle, or does not fit, the way that the column is written. "
            f"Set read.{reader.convention.setting}.",
            error.line,
        ) from None
