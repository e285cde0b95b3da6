"""Bad rows: counts them, keeps their reasons, and fails the delivery when there are too many."""

import json
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault
from appendload.load.parquet import RowGroupWriter
from appendload.refusal import Fix, advice
from appendload.text import counted, printable, shown

REJECTS_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("_delivery", "_file")),
        *((name, pa.int64()) for name in ("_row", "_line")),
        *((name, pa.string()) for name in ("column_name", "value", "reason", "_record")),
    ]
)
_KEPT_PAST_LIMIT = 1000
_LONGEST_VALUE = 1000


def _records(rows: pa.Table) -> list[str]:
    """Each row's values that did convert, so that `explain` can tell whose row it was."""
    texts = {name: rows[name].cast(pa.string()).to_pylist() for name in rows.column_names if name[0] != "_"}
    shortened = ((cell and cell[:_LONGEST_VALUE] for cell in row) for row in zip(*texts.values(), strict=True))
    return [json.dumps(dict(zip(texts, row, strict=True))) for row in shortened] or ["{}"] * len(rows)


def _reason_with_fixes(fault: Fault) -> str:
    return f"{fault.reason} ({advice(fault.fixes)})" if fault.fixes else fault.reason


class _Reject(NamedTuple):
    row: int
    line: int
    description: str
    fixes: tuple[Fix, ...] = ()


class Rejects:
    def __init__(
        self, out: RowGroupWriter, delivery: str, file: str, limit: int | str, keeps_all: bool = False
    ) -> None:
        self._out, self._delivery, self._file, self._limit = out, delivery, file, limit
        self._keeps_all = keeps_all
        self.count = 0
        self.unwritten = 0
        """How many of `count` are only counted."""
        self.member = ""
        self.sheet: str | None = None
        """Set where several sheets may be read, since a line number alone is then not enough."""
        self._first: _Reject | None = None
        self._has_stopped_counting = False

    def remove(self, table: pa.Table, faults: list[Fault]) -> pa.Table:
        """Records the rows that have faults, and returns the table without them."""
        if not faults:
            return table
        faults = sorted(faults, key=lambda fault: fault.place)
        bad = list(dict.fromkeys(fault.place for fault in faults))
        if (
            isinstance(self._limit, int)
            and not self._keeps_all
            and self.count + len(bad) > self._limit + _KEPT_PAST_LIMIT
        ):
            last = bad[max(self._limit + _KEPT_PAST_LIMIT - self.count, 1) - 1]
            faults = [fault for fault in faults if fault.place <= last]
            self._has_stopped_counting = True
        self._record(table.take([fault.place for fault in faults]), faults)
        return table.filter(pc.invert(pc.is_in(pa.arange(0, len(table)), pa.array(bad))))

    def count_unwritten(self, row: int, line: int, description: str) -> None:
        self.count, self.unwritten = self.count + 1, self.unwritten + 1
        if not self._first or row < self._first.row:
            self._first = _Reject(row, line, description)

    def _record(self, rows: pa.Table, faults: list[Fault]) -> None:
        sheet = f" (in sheet {shown(self.sheet)})" if self.sheet else ""
        within = sheet + (f" (in {self.member})" if self.member else "")
        self.count += len({fault.place for fault in faults})
        row, line, first = rows["_row"][0].as_py(), rows["_line"][0].as_py(), faults[0]
        if not self._first or row < self._first.row:
            value = "" if first.value is None else f" {shown(first.value)}"
            # JSON may have all its records on one line.
            record = f" (record {row})" if row > line and not sheet else ""
            reason = printable(first.reason) + sheet
            self._first = _Reject(row, line, f"{first.column or 'the row'}{value} {reason}{record}", first.fixes)
        columns = [
            pa.repeat(self._delivery, len(faults)),
            pa.repeat(self._file, len(faults)),
            rows["_row"],
            rows["_line"],
            [fault.column for fault in faults],
            [fault.value and fault.value[:_LONGEST_VALUE] for fault in faults],
            [_reason_with_fixes(fault) + within for fault in faults],
            _records(rows),
        ]
        self._out.write(pa.table(columns, schema=REJECTS_SCHEMA))

    def summary(self) -> str:
        return f"line {self._first.line}: {self._first.description}" if self._first else ""

    def check(self, rows_read: int | None = None) -> None:
        """Raises `BadFile` if `max_bad_rows` is exceeded. A percentage is checked only when `rows_read` is given."""
        if isinstance(self._limit, int):
            over = self.count > self._limit
        else:
            over = rows_read is not None and self.count * 100 > Decimal(self._limit[:-1]) * rows_read
        if over and self._first:
            found = counted(self.count, "bad row")
            found = (
                f"at least {found}" if rows_read is None or self._has_stopped_counting else f"{found} of {rows_read:,}"
            )
            raise BadFile(
                f"{self._first.description}. That makes {found}, and max_bad_rows is {self._limit}. "
                f"{ASK_SUPPLIER}, or change the config and run again.",
                self._first.line,
                "bad_rows",
                [*self._first.fixes, Fix("max_bad_rows", when="higher to load the file without such rows")],
            )
