"""Converts one delivery from its raw bytes to Parquet, in a scratch folder. It does not touch the lake."""

from pathlib import Path

import pyarrow as pa

from appendload.config import Contract
from appendload.config.file import is_from_lake, refuse_if_from_lake
from appendload.formats import Headers
from appendload.formats.pgp.decryption import Decryption, Opened
from appendload.load.checks import Checks
from appendload.load.conversion import Conversion, Converted, Lineage
from appendload.load.expressions import check_sql
from appendload.load.member_stages import MemberStages
from appendload.load.parquet import data_schema
from appendload.rule.parsing import columns_in
from appendload.rule.safe_sql import expression_stays_in_lake

_UNSTORED = ("_supplier", "_member", "_sheet")  # Columns that only `expr` and `checks` see.


class Pipeline:
    """Converts deliveries under one contract. Made once per feed and shared between threads.

    Making it raises `UsageError` if the contract's SQL or schema is wrong. The schema is looked for in `folder`.
    `checks` may be those of another contract that has the same `hash_of_checks`.
    """

    def __init__(self, contract: Contract, folder: Path, checks: Checks | None = None) -> None:
        if is_from_lake(folder) and (
            contract.own_schema or not all(map(expression_stays_in_lake, contract.expressions))
        ):
            refuse_if_from_lake(folder, "run a `schema`, or SQL that reads outside the lake")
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
        with self.start(lineage, scratch) as conversion:
            self.run(conversion, self.decryption.open(raw, scratch))
        return conversion.result

    def start(self, lineage: Lineage, scratch: Path, keeps_all_rejects: bool = False) -> Conversion:
        """For a caller that puts the stages together in another way than `run`."""
        return Conversion(self.contract, self.checks, self.unstored, lineage, scratch, keeps_all_rejects)

    def run(self, conversion: Conversion, opened: Opened) -> None:
        """Takes a decrypted file through the stages. Raises `BadFile`."""
        plain = self.decryption.to_load(opened, conversion.result.notes)
        for member, notes in conversion.unpack(plain):
            stages = MemberStages(conversion, member.open(notes), self.headers, notes)
            for cells in stages.read():
                conversion.rejects.check()
                table, faults = stages.convert(cells, conversion.next_row_numbers(cells))
                conversion.write(stages.validate(table, faults))
            stages.finish()
        conversion.judge()
