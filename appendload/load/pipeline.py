"""Converts one delivery from its raw bytes to Parquet, in a scratch folder. It does not touch the lake."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from appendload.config import Contract
from appendload.formats import Headers
from appendload.formats.faults import BadFile, Notes
from appendload.formats.pgp.decryption import Decryption
from appendload.load.checks import Checks
from appendload.load.conversion import Conversion
from appendload.load.expressions import check_sql
from appendload.load.parquet import RowGroupWriter, data_schema
from appendload.load.rejects import REJECTS_SCHEMA, Rejects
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
    """How many of `rows` are erased records, and so are not in `data`."""
    erased_rejects: int = 0
    """How many of `rejected_rows` are, and so are not in `rejects`."""
    spans: Path | None = None
    """A row for each of `erased_rows`, with only the values that tell what the file covers."""


class Pipeline:
    """Converts deliveries under one contract. Made once per feed and shared between threads.

    Making it raises `UsageError` if the contract's SQL or schema is wrong. The schema is looked for in `folder`.
    `checks` may be those of another contract that has the same `hash_of_checks`.
    """

    def __init__(self, contract: Contract, folder: Path, checks: Checks | None = None) -> None:
        self.contract, self.headers, self.schema = contract, Headers(contract), data_schema(contract)
        self.checks, self.decryption = checks or Checks(contract, folder), Decryption(contract, folder)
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
            conversion = Conversion(
                self, lineage, Rejects(bad_rows, lineage.delivery, lineage.file, self.contract.max_bad_rows)
            )
            try:
                conversion.convert(self.decryption.to_load(raw, scratch, result.notes), scratch, result.notes)
                result.data, result.rows = scratch / "data.parquet", conversion.accepted
                result.erased_rows = conversion.erased_rows
                if conversion.spans:
                    result.spans = scratch / "spans.parquet"
                    with RowGroupWriter(result.spans, self.schema) as spans:
                        spans.write(pa.concat_tables(conversion.spans))
            except BadFile as error:
                member = f" member {conversion.rejects.member}" if conversion.rejects.member else ""
                line = f" line {error.line}" if error.line else ""
                result.error = printable(f"{lineage.file}{member}{line}: {error} Nothing was loaded from it.")
        result.rejected_rows = conversion.rejects.count
        result.erased_rejects = conversion.rejects.erased
        result.rejects = bad_rows.path if result.rejected_rows > result.erased_rejects else None
        if conversion.rejects.count and not result.error:
            result.notes.warn(
                f"{counted(conversion.rejects.count, 'row')} rejected, the first at {conversion.rejects.summary()}."
            )
        return result
