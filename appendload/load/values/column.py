"""Converts one column: in one cast where that is safe, else in groups that are written alike, else value by value."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.formats.cells import NULL_TEXT, trimmed
from appendload.formats.faults import BadFile, Fault
from appendload.formats.rows.grid_rows import may_contain
from appendload.load.values.arrow import (
    PLAIN_PATTERNS,
    arrow_type,
    cast_plain,
    cast_typed,
    non_digit_bytes,
    without_nanoseconds,
)
from appendload.load.values.convention import Cell, Convention
from appendload.load.values.dates import date_meanings
from appendload.load.values.epochs import cast_counts
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue, Meanings, NearMiss
from appendload.load.values.numbers import CURRENCY, number_meanings
from appendload.load.values.remainder import Remainder
from appendload.load.values.spelled_numbers import NumberSpelling
from appendload.load.values.spelled_times import ClockSpelling

NULLS = frozenset(["na", "n/a", "n.a.", "#n/a", "<na>", "null", "(null)", "none", "nil", "nan", "nat", "\\n", "-"])
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "on", "wahr", "ja", "vrai", "oui", "si", "sí", "sì"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "off", "falsch", "nein", "faux", "non"], False),
}
_AMBIGUOUS_NUMBER = "^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # As in 1,500: a decimal mark, or a thousands separator?
_ROUNDED_CODE = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$"
FEW_TEXTS = 50  # Fewer are quicker one by one.
_MOST_SPELLINGS = 8

ValuesAndFaults = tuple[pa.Array, list[Fault]]


class ColumnReader:
    """Converts one column of one file to its declared type.

    `settle` is called for an ambiguous value while the column's convention is unknown. It must set one, or raise.
    """

    def __init__(self, name: str, contract: Contract, settle: Callable[["ColumnReader", Meanings, Cell], None]) -> None:
        self.name, self.column, self._zone, self._settle = name, contract.columns[name], contract.zone, settle
        self._nulls = [*self.column.nulls, *(contract.read.nulls if self.column.kind != "string" else ())]
        self._decimal, self._is_key = contract.read.decimal, name in contract.key
        self.currencies: set[str] = set()
        self.nulls_seen: set[str] = set()
        if self.column.kind in NUMBER_KINDS:
            self.convention = Convention(name, "decimal", (".", ","), contract.read.decimal)
        else:
            self.convention = Convention(name, "date_order", ("dmy", "mdy"), contract.read.date_order)

    def convert(self, values: pa.Array, lines: pa.Array, native: pa.Array | bool = False) -> ValuesAndFaults:
        """Returns the converted values, with a null and a fault for each that does not convert.

        `lines` has each value's line number. `native` says, for all values or for each, that the file held it as a real
        number or date, so that no decimal mark or date order applies.
        """
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type != pa.string():
            if self.column.truncate and not self._nulls:
                values = without_nanoseconds(values)
            exact = None if self._nulls else cast_typed(values, self.column)
            if exact is not None:
                return exact, []
            if not _is_text(values.type):
                native = True
            values = self._as_text(values)
        texts = self._without_nulls(values)
        if self.column.kind == "string":
            return self._without_rounded_codes(texts) if self._is_key else (texts, [])
        if isinstance(native, bool):
            return self._convert(texts, lines, native)
        if not pc.and_not(texts.is_valid(), native).true_count:
            return self._convert(texts, lines, True)
        if not native.true_count:
            return self._convert(texts, lines, False)
        from_native, faults = self._convert(pc.if_else(native, texts, NULL_TEXT), lines, True)
        from_text, more = self._convert(pc.if_else(native, NULL_TEXT, texts), lines, False)
        return pc.coalesce(from_native, from_text), faults + more

    def _without_rounded_codes(self, texts: pa.Array) -> ValuesAndFaults:
        """Spreadsheets save a long code as 4.00638E+12, which many codes then share."""
        if texts.null_count == len(texts) or not may_contain(texts, ["E+", "e+"]):
            return texts, []
        is_rounded = pc.match_substring_regex(texts, _ROUNDED_CODE).fill_null(False)
        reason = "looks like a long code that a spreadsheet has rounded"
        places = pc.indices_nonzero(is_rounded).to_pylist()
        faults = [Fault(place, self.name, texts[place].as_py(), reason) for place in places]
        return pc.if_else(is_rounded, NULL_TEXT, texts), faults

    def observe(self, values: pa.Array, lines: pa.Array, native: pa.Array | bool = False) -> None:
        """Gathers evidence for the convention, without converting anything."""
        if self.column.kind not in NUMBER_KINDS + TIME_KINDS or self.convention.choice or native is True:
            return
        if values.type == pa.string():
            texts = self._without_nulls(values if native is False else pc.if_else(native, NULL_TEXT, values))
            if self._vectorised(texts, lines, settle=False) is None:
                self._observe_in_groups(Remainder(texts, lines))

    def _observe_in_groups(self, left: Remainder) -> None:
        """One timestamp of each day shows all that the others would."""

        def one_a_day(spelling: ClockSpelling, texts: pa.Array, lines: pa.Array) -> pa.Array:
            firsts = spelling.days(texts)[1]
            self._read_distinct(texts.take(firsts), lines.take(firsts), False)
            return texts

        for spelling in self._spellings(left, False):
            if isinstance(spelling, ClockSpelling):
                left.convert(spelling.pattern(self.column), partial(one_a_day, spelling))
        if not self.convention.choice:
            self._read_distinct(left.texts, left.lines, False)

    def _as_text(self, values: pa.Array) -> pa.Array:
        try:
            return trimmed(values.cast(pa.string()))
        except pa.ArrowException:
            raise BadFile(
                f"column {self.name} holds {values.type}, which is not text and cannot become {self.column.type}. "
                "Leave the column out, or name one of its fields with a dotted path.",
                code="format",
            ) from None

    def _without_nulls(self, texts: pa.Array) -> pa.Array:
        return pc.if_else(pc.is_in(texts, pa.array(self._nulls)), NULL_TEXT, texts) if self._nulls else texts

    def _convert(self, texts: pa.Array, lines: pa.Array, native: bool) -> ValuesAndFaults:
        def cast_all(part: pa.Array) -> pa.Array | None:
            return cast_plain(part, self.column) if native else self._vectorised(part, lines)

        if self.column.formats and (values := cast_counts(texts, self.column)) is not None:
            return values, []
        if self.column.truncate and (values := cast_all(without_nanoseconds(texts))) is not None:
            return values, []
        if (values := cast_all(texts)) is not None:
            return values, []
        return self._in_groups(texts, lines, native, cast_all)

    def _in_groups(
        self, texts: pa.Array, lines: pa.Array, native: bool, cast_all: Callable[[pa.Array], pa.Array | None]
    ) -> ValuesAndFaults:
        """Converts the texts that are written alike together, and only the rest one by one."""
        left = Remainder(texts, lines)
        if self.column.kind not in NUMBER_KINDS and len(left) >= FEW_TEXTS:
            left.convert(PLAIN_PATTERNS[self.column.kind], lambda part, _: cast_all(part))
        for spelling in self._spellings(left, native):
            left.convert(spelling.pattern(self.column), partial(self._convert_spelled, spelling, native))
        values, faults = self._one_by_one(left.texts, left.lines, native)
        return left.finish(values, faults)

    def _spellings(self, left: Remainder, native: bool) -> Iterator[NumberSpelling | ClockSpelling]:
        """The commonest way in which the texts that are left are written, until there is none that is new."""
        tried: set[object] = {None}
        while len(left) >= FEW_TEXTS and len(tried) <= _MOST_SPELLINGS:
            sample = [cell.text for _, cell in self._read_distinct(*left.sample(), native)]
            found = Counter(self._spelling_of(text, native) for text in sample)
            if not (best := next((spelling for spelling, _ in found.most_common() if spelling not in tried), None)):
                return
            tried.add(best)
            yield best

    def _spelling_of(self, text: str, native: bool) -> NumberSpelling | ClockSpelling | None:
        if self.column.kind in NUMBER_KINDS:
            return NumberSpelling.of(text, "." if native else self.convention.choice or "", native)
        return ClockSpelling.of(text, self.column) if self.column.kind.startswith("timestamp") else None

    def _convert_spelled(
        self, spelling: NumberSpelling | ClockSpelling, native: bool, texts: pa.Array, lines: pa.Array
    ) -> pa.Array | None:
        def careful(places: pa.Array) -> list[Any]:
            read = self._read_distinct(texts.take(places), lines.take(places), native)
            return [self._choose_meaning(meanings, cell) for meanings, cell in read]

        if isinstance(spelling, NumberSpelling):
            return spelling.convert(texts, self.column)
        return spelling.convert(texts, self.column, self._zone, careful)

    def _vectorised(self, texts: pa.Array, lines: pa.Array, settle: bool = True) -> pa.Array | None:
        """All the texts in one cast, or None if they need converting one by one."""
        if self.column.kind not in NUMBER_KINDS or texts.null_count == len(texts):
            return None if self.column.formats else cast_plain(texts, self.column)
        others = non_digit_bytes(texts)
        mark = others[:1].decode("latin-1")
        if others.strip(b"," if mark == "," else b"."):
            return None
        values = cast_plain(pc.replace_substring(texts, ",", ".") if mark == "," else texts, self.column)
        if values is None or not mark:
            return values
        if self.convention.choice != mark:
            # Find a value that shows what the mark means, looking at the first few before all of them.
            for part in (texts[:64], texts):
                marked = pc.match_substring(part, mark)
                place = pc.index(pc.and_not(marked, pc.match_substring_regex(part, _AMBIGUOUS_NUMBER)), True).as_py()
                if place >= 0:
                    break
            if place < 0:
                place = pc.index(marked, True).as_py()
            if place < 0:
                return values
            cell = Cell(texts[place].as_py(), lines[place].as_py())
            meanings = self._meanings(cell.text, False)
            self.convention.observe(meanings, cell)
            if not settle:
                return values
            if not self.convention.choice:
                self._settle(self, meanings, cell)
        return values if self.convention.choice == mark else None

    def _read_distinct(self, texts: pa.Array, lines: pa.Array, native: bool) -> list[tuple[Meanings, Cell]]:
        """The meanings and first cell of each distinct text, in the order of `dictionary_encode`."""
        distinct = pc.unique(texts.drop_null())
        first_lines = lines.take(pc.index_in(distinct, texts)).to_pylist()
        cells = map(Cell, distinct.to_pylist(), first_lines)
        read = [(self._meanings(cell.text, native), cell) for cell in cells]
        for meanings, cell in read:
            self.convention.observe(meanings, cell)
        return read

    def _one_by_one(self, texts: pa.Array, lines: pa.Array, native: bool) -> ValuesAndFaults:
        results = [self._choose_meaning(meanings, cell) for meanings, cell in self._read_distinct(texts, lines, native)]
        codes = texts.dictionary_encode().indices
        are_bad = [isinstance(result, BadValue) for result in results]
        good = [None if is_bad else result for result, is_bad in zip(results, are_bad, strict=True)]
        places = pc.indices_nonzero(pa.array(are_bad, pa.bool_()).take(codes))
        details = (part.to_pylist() for part in (places, texts.take(places), codes.take(places)))
        faults = [
            Fault(place, self.name, text, str(results[code]), is_near_miss=isinstance(results[code], NearMiss))
            for place, text, code in zip(*details, strict=True)
        ]
        return pa.array(good, arrow_type(self.column)).take(codes), faults

    def _choose_meaning(self, meanings: Meanings, cell: Cell) -> Any:
        """The cell's value, or a `BadValue`, under the column's convention."""
        if UNAMBIGUOUS in meanings:
            return meanings[UNAMBIGUOUS]
        if not self.convention.choice and not all(isinstance(value, BadValue) for value in meanings.values()):
            self._settle(self, meanings, cell)
        choice = self.convention.choice or next(iter(meanings))
        if choice in meanings:
            return meanings[choice]
        other = next(iter(meanings.values()))
        if isinstance(other, BadValue):
            return other
        return BadValue(f'does not fit {self.convention.setting} "{choice}"')

    def _meanings(self, text: str, native: bool) -> Meanings:
        if text.lower() in NULLS:
            self.nulls_seen.add(text)
            return {UNAMBIGUOUS: None}
        if self.column.kind == "bool":
            return {UNAMBIGUOUS: BOOLEANS.get(text.lower(), BadValue("is not true or false"))}
        if self.column.kind in TIME_KINDS:
            return date_meanings(text, self.column, self._zone, native, self._decimal)
        if (currency := CURRENCY.search(text)) and re.search("[0-9]", text):
            self.currencies.add(currency[0])
        return number_meanings(text, self.column, native)


def _is_text(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary"))
