"""Checks a file's rows against the count and the sums that its trailer states."""

import math
import re
from collections import Counter
from decimal import Context, Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column, Contract
from appendload.config.control import Control
from appendload.formats.faults import BadFile, Fault, Notes, Stated
from appendload.load.values import BatchConverter
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue
from appendload.load.values.numbers import number_meanings
from appendload.text import counted, shown

_EXACT = Context(prec=800)
_COUNT = re.compile(r"[0-9]{1,40}|[0-9]{1,3}(?:[.,'’\s][0-9]{3}){1,6}")
_ASK_AGAIN = "Ask the supplier to send it again"


class ControlCheck:
    """Adds up one file, or one member of an archive. Rejected rows count, since the supplier counted them."""

    def __init__(self, contract: Contract, control: Control, notes: Notes) -> None:
        self._columns, self._control, self._notes = contract.columns, control, notes
        self._rows = 0
        self._sums = dict.fromkeys(control.sums, Decimal(0))
        self._noise = dict.fromkeys(control.sums, 0.0)  # How far a sum of floats may be from the exact one.
        self._unreadable: Counter[str] = Counter()

    def add(self, count: int, columns: dict[str, pa.Array], faults: list[Fault]) -> None:
        """Counts a converted batch, before any row is rejected."""
        self._rows += count
        for name in self._sums:
            values = columns[name]
            self._unreadable[name] += len({fault.place for fault in faults if fault.column in (name, None)})
            if pa.types.is_floating(values.type):
                total = reduce(_EXACT.add, map(Decimal, map(repr, values.drop_null().to_pylist())), Decimal(0))
                self._noise[name] += (pc.sum(pc.abs(values)).as_py() or 0) * 1e-14
            else:
                total = pc.sum(values.cast(pa.decimal256(76, getattr(values.type, "scale", 0)))).as_py()
            self._sums[name] = _EXACT.add(self._sums[name], total or 0)

    def finish(self, converter: BatchConverter) -> None:
        """Raises `BadFile` if the trailer is missing, or if a figure differs."""
        self._check_format()
        proven: dict[str, object] = {}
        if self._control.rows is not None:
            self._check_rows()
            proven["rows"] = self._rows
        conventions = [reader.convention for reader in converter.readers.values()]
        usual = next(
            (convention.choice for convention in conventions if convention.setting == "decimal" and convention.choice),
            None,
        )
        for name in self._sums:
            if self._check_sum(name, converter.readers[name].convention.choice or usual):
                proven[f"sum of {name}"] = f"{self._sums[name]:f}"
        self._notes.detected["control"] = proven

    def _check_format(self) -> None:
        if not self._notes.trailer.looked_for:
            raise BadFile(
                "control needs a trailer line, and this format has none. "
                "Remove control, or give such files a feed of their own.",
                code="stated_figure",
            )

    def _stated(self, setting: str) -> list[Stated]:
        if found := self._notes.trailer.figures.get(setting):
            return found
        raise BadFile(
            f"it has no trailer: no line matches {setting} = '{self._control.patterns[setting]}'. "
            f"It may be cut short, after {counted(self._rows, 'row')}. {_ASK_AGAIN}, or correct the pattern.",
            code="stated_figure",
        )

    def _check_rows(self) -> None:
        stated = self._stated("control.rows")
        for line, text in stated:
            if not _COUNT.fullmatch(text):
                raise BadFile(
                    f"control.rows found {shown(text)}, which is not a count. Correct the pattern.",
                    line,
                    "stated_figure",
                )
        counts = [int(re.sub("[^0-9]", "", text)) for _, text in stated]
        # Several trailers are those of files joined end to end, or state one figure twice.
        if sum(counts) != self._rows and set(counts) != {self._rows}:
            raise BadFile(
                f"{_says(stated)} {counted(sum(counts), 'row')}, but the file has {self._rows:,} (control.rows). "
                f"{_ASK_AGAIN}.",
                stated[-1].line,
                "stated_figure",
            )

    def _check_sum(self, name: str, mark: str | None) -> bool:
        """Whether the sum is proven. It cannot be if a rejected row's value is unreadable."""
        setting, total = f"control.sums.{name}", self._sums[name]
        stated = self._stated(setting)
        readings = [[_number(text, self._columns[name], choice) for _, text in stated] for choice in mark or ".,"]
        readable = [[figure for figure in figures if figure is not None] for figures in readings if None not in figures]
        if not readable:
            line, text = stated[readings[0].index(None)]
            written = f' with the decimal mark "{mark}"' if mark else ""
            raise BadFile(
                f"{setting} found {shown(text)}, which is not a number{written}. The rows add up to {total:f}. "
                f"Correct the pattern, or {_ASK_AGAIN.lower()}.",
                line,
                "stated_figure",
            )

        def agrees(figure: Decimal) -> bool:
            return math.isfinite(self._noise[name]) and _EXACT.subtract(figure, total).copy_abs() <= self._noise[name]

        if any(agrees(reduce(_EXACT.add, figures)) or all(map(agrees, figures)) for figures in readable):
            return True
        said = stated[0].text if len(stated) == 1 else f"{reduce(_EXACT.add, readable[0]):f}"
        differs = f"{_says(stated)} that {name} adds up to {said}, but the rows add up to {total:f}"
        if unreadable := self._unreadable[name]:
            differs += f", without {counted(unreadable, 'rejected row')} whose {name} cannot be read"
            if self._control.rows is not None:
                self._notes.warn(f"{differs}. So only the count of rows is proven.")
                return False
        raise BadFile(f"{differs} ({setting}). {_ASK_AGAIN}.", stated[-1].line, "stated_figure")


def _says(stated: list[Stated]) -> str:
    return "the trailer says" if len(stated) == 1 else f"its {len(stated):,} trailers together say"


def _number(text: str, column: Column, mark: str) -> Decimal | None:
    """A trailer's number, which may have more digits than the column has, and more places."""
    for kind in ("decimal(38,18)", f"decimal(38,{column.digits[1] if column.kind == 'decimal' else 0})", "float"):
        meanings = number_meanings(text, Column(type=kind), False)
        value = meanings.get(mark, meanings.get(UNAMBIGUOUS))
        if value is not None and not isinstance(value, BadValue):
            return Decimal(str(value))
    return None
