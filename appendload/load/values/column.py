"""Converts one column: in one vectorised cast where that is safe, else value by value."""

import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.load.faults import BadFile, Fault
from appendload.load.read.cells import NO_TEXT, trimmed
from appendload.load.values.arrow import PLAIN, arrow_type, cast_plain, cast_typed, other_than_digits
from appendload.load.values.convention import Cell, Convention
from appendload.load.values.dates import date_readings
from appendload.load.values.numbers import CURRENCY, number_readings
from appendload.load.values.readings import EITHER, Readings, Refused

NULLS = frozenset(["na", "n/a", "n.a.", "#n/a", "<na>", "null", "(null)", "none", "nil", "nan", "nat", "\\n", "-"])
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "on", "wahr", "ja", "vrai", "oui", "si", "sí", "sì"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "off", "falsch", "nein", "faux", "non"], False),
}
_THOUSANDS_OR_NOT = "^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"

Converted = tuple[pa.Array, list[Fault]]


class ColumnReader:
    """`settle` is called for a value that needs a convention not yet known. It must set one, or raise."""

    def __init__(self, name: str, contract: Contract, settle: Callable[["ColumnReader", Readings, Cell], None]) -> None:
        self.name, self.column, self._zone, self._settle = name, contract.columns[name], contract.zone, settle
        self._nulls = [*self.column.nulls, *(contract.read.nulls if self.column.kind != "string" else ())]
        self.currencies: set[str] = set()
        self.nulls_met: set[str] = set()
        if self.column.kind in NUMBER_KINDS:
            self.convention = Convention(name, "decimal", (".", ","), contract.read.decimal)
        else:
            self.convention = Convention(name, "date_order", ("dmy", "mdy"), contract.read.date_order)

    def convert(self, values: pa.Array, lines: pa.Array, native: pa.Array | bool = False) -> Converted:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type != pa.string():
            if not self._nulls and (exact := cast_typed(values, self.column)) is not None:
                return exact, []
            if not _is_text(values.type):
                native = True
            values = self._as_text(values)
        texts = self._without_nulls(values)
        if self.column.kind == "string":
            return texts, []
        if isinstance(native, bool):
            return self._convert(texts, lines, native)
        real, faults = self._convert(pc.if_else(native, texts, NO_TEXT), lines, True)
        written, more = self._convert(pc.if_else(native, NO_TEXT, texts), lines, False)
        return pc.coalesce(real, written), faults + more

    def observe(self, values: pa.Array, lines: pa.Array, native: pa.Array | bool = False) -> None:
        """Only gather evidence for the convention."""
        if self.column.kind not in NUMBER_KINDS + TIME_KINDS or self.convention.choice or native is True:
            return
        if values.type == pa.string():
            texts = self._without_nulls(values if native is False else pc.if_else(native, NO_TEXT, values))
            if self._vectorised(texts, lines, settle=False) is None:
                self._read_distinct(texts, lines, False)

    def _as_text(self, values: pa.Array) -> pa.Array:
        try:
            return trimmed(values.cast(pa.string()))
        except pa.ArrowException:
            raise BadFile(
                f"column {self.name} holds {values.type}, which is not text and cannot become {self.column.type}. "
                "Leave the column out, or name one of its fields with a dotted path."
            ) from None

    def _without_nulls(self, texts: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(texts, pa.array(self._nulls)), NO_TEXT, texts) if self._nulls else texts

    def _convert(self, texts: pa.Array, lines: pa.Array, native: bool) -> Converted:
        def quickly(part: pa.Array) -> pa.Array | None:
            return cast_plain(part, self.column) if native else self._vectorised(part, lines)

        if (values := quickly(texts)) is not None:
            return values, []
        # A few odd values need not send the plain ones down the slow path.
        plain = pc.match_substring_regex(texts, PLAIN[self.column.kind]).fill_null(False)
        if self.column.kind in NUMBER_KINDS:
            plain = pc.and_not(plain, pc.match_substring_regex(texts, _THOUSANDS_OR_NOT).fill_null(False))
        if (values := quickly(pc.if_else(plain, texts, NO_TEXT))) is None:
            return self._one_by_one(texts, lines, native)
        odd, faults = self._one_by_one(pc.if_else(plain, NO_TEXT, texts), lines, native)
        return pc.coalesce(values, odd), faults

    def _vectorised(self, texts: pa.Array, lines: pa.Array, settle: bool = True) -> pa.Array | None:
        if self.column.kind not in NUMBER_KINDS or texts.null_count == len(texts):
            return None if self.column.formats else cast_plain(texts, self.column)
        mark = other_than_digits(texts)[:1].decode("latin-1")
        if mark == "," and b"." in other_than_digits(texts):
            return None
        values = cast_plain(pc.replace_substring(texts, ",", ".") if mark == "," else texts, self.column)
        if values is None or not mark:
            return values
        if self.convention.choice != mark:
            for part in (texts[:64], texts):
                marked = pc.match_substring(part, mark)
                place = pc.index(pc.and_not(marked, pc.match_substring_regex(part, _THOUSANDS_OR_NOT)), True).as_py()
                if place >= 0:
                    break
            place = place if place >= 0 else pc.index(marked, True).as_py()
            if place < 0:
                return values
            cell = (texts[place].as_py(), lines[place].as_py())
            readings = self._readings(cell[0], False)
            self.convention.observe(readings, cell)
            if not settle:
                return values
            if not self.convention.choice:
                self._settle(self, readings, cell)
        return values if self.convention.choice == mark else None

    def _read_distinct(self, texts: pa.Array, lines: pa.Array, native: bool) -> list[tuple[Readings, Cell]]:
        """Each distinct text, in the order of `dictionary_encode`, with the line where it first is."""
        distinct = pc.unique(texts.drop_null())
        first_lines = lines.take(pc.index_in(distinct, texts)).to_pylist()
        read = [(self._readings(cell[0], native), cell) for cell in zip(distinct.to_pylist(), first_lines, strict=True)]
        for readings, cell in read:
            self.convention.observe(readings, cell)
        return read

    def _one_by_one(self, texts: pa.Array, lines: pa.Array, native: bool) -> Converted:
        results = [self._chosen(readings, cell) for readings, cell in self._read_distinct(texts, lines, native)]
        codes = texts.dictionary_encode().indices
        values = pa.array([None if isinstance(one, Refused) else one for one in results], arrow_type(self.column))
        refused = pa.array([str(one) if isinstance(one, Refused) else None for one in results], pa.string()).take(codes)
        places = pc.indices_nonzero(refused.is_valid())
        details = (part.to_pylist() for part in (places, texts.take(places), refused.take(places)))
        return values.take(codes), [Fault(at, self.name, text, why) for at, text, why in zip(*details, strict=True)]

    def _chosen(self, readings: Readings, cell: Cell) -> Any:
        if EITHER in readings:
            return readings[EITHER]
        if not self.convention.choice and not all(isinstance(value, Refused) for value in readings.values()):
            self._settle(self, readings, cell)
        choice = self.convention.choice or next(iter(readings))
        if choice in readings:
            return readings[choice]
        refusal = next(iter(readings.values()))
        return (
            refusal if isinstance(refusal, Refused) else Refused(f'does not fit {self.convention.setting} "{choice}"')
        )

    def _readings(self, text: str, native: bool) -> Readings:
        if text.lower() in NULLS:
            self.nulls_met.add(text)
            return {EITHER: None}
        if self.column.kind == "bool":
            return {EITHER: BOOLEANS.get(text.lower(), Refused("is not true or false"))}
        if self.column.kind in TIME_KINDS:
            return date_readings(text, self.column, self._zone, native)
        if (currency := CURRENCY.search(text)) and re.search("[0-9]", text):
            self.currencies.add(currency[0])
        return number_readings(text, self.column, native)


def _is_text(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary"))
