"""Validates a batch with pandera, and turns its errors into faults of single rows."""

import copy
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import narwhals.stable.v1 as nw
import pandera.pyarrow as pandera
import pyarrow as pa
import pyarrow.compute as pc
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrorReason, SchemaErrors

from appendload.config import Contract
from appendload.errors import UsageError
from appendload.load.expressions import evaluate
from appendload.load.faults import ASK, BadFile, Fault
from appendload.load.own_schema import import_schema
from appendload.load.read.cells import whole
from appendload.load.witnesses import Witnesses
from appendload.rule.parsing import columns_in
from appendload.text import printable, some


def _column_checks(name: str, contract: Contract) -> Iterator[Any]:
    column = contract.columns[name]

    def typed(value: Any) -> Any:
        value = column.typed(value)
        if isinstance(value, datetime) and column.kind == "timestamptz":
            return pa.scalar(value if value.tzinfo else value.replace(tzinfo=contract.zone), pa.timestamp("us", "UTC"))
        return value

    if column.min is not None:
        yield pandera.Check.ge(typed(column.min), error=f"is below the minimum {column.min}")
    if column.max is not None:
        yield pandera.Check.le(typed(column.max), error=f"is above the maximum {column.max}")
    if column.isin is not None:
        yield pandera.Check.isin(list(map(typed, column.isin)), error=f"is not one of {some(map(str, column.isin), 8)}")
    if column.pattern is not None:
        try:
            pc.match_substring_regex(pa.array([""]), column.pattern)
        except pa.ArrowInvalid as error:
            raise UsageError(f"The pattern of column {name} is not an RE2 regular expression: {error}") from None
        # str_matches anchors only the start.
        yield pandera.Check.str_matches(f"^(?:{column.pattern})$", error=f"does not match {column.pattern}")


class Checks:
    def __init__(self, contract: Contract, folder: Path) -> None:
        self._contract = contract
        columns = {
            name: pandera.Column(None, checks, nullable=contract.nullable(name))
            for name in contract.columns
            if (checks := list(_column_checks(name, contract))) or not contract.nullable(name)
        }
        # DuckDB works each predicate out as a column, and pandera judges that column.
        for name in contract.checks:
            columns[f"_check {name}"] = pandera.Column(None, pandera.Check.eq(True, error=name), nullable=True)
        self._columns, self._witnesses = columns, Witnesses(contract)
        self._schemas: dict[tuple[str, ...], Any] = {}
        self._own = contract.own_schema and _judging_only(import_schema(contract.own_schema, folder))
        # pandera registers its backends on first use, which must not happen on several threads at once.
        list(_faults(pandera.DataFrameSchema({"n": pandera.Column(None, pandera.Check.ge(0))}), pa.table({"n": [1]})))

    def _schema(self, names: tuple[str, ...]) -> Any:
        if names not in self._schemas:
            self._schemas[names] = pandera.DataFrameSchema({name: self._columns[name] for name in names})
        return self._schemas[names]

    def _in_doubt(self, encoded: pa.Table) -> tuple[str, ...]:
        """The columns that pandera must see whole. Of the others, it needs to see only a few values."""
        few = {
            name: self._witnesses.new(name, encoded[name]) for name in self._contract.columns if name in self._columns
        }
        if new := {name: values for name, values in few.items() if values is not None and len(values)}:
            length = max(map(len, new.values()))
            padded = {
                name: pa.chunked_array([some, pa.repeat(some[0], length - len(some))]) for name, some in new.items()
            }
            if any(_faults(self._schema(tuple(new)), pa.table(padded))):
                return tuple(self._columns)
            self._witnesses.passed(new)
        return tuple(name for name in self._columns if few.get(name) is None)

    def faults(self, table: pa.Table, encoded: pa.Table) -> list[Fault]:
        """`encoded` is the same table, with some text dictionary-encoded."""
        found, judged = [], table
        for name, sql in self._contract.checks.items():
            verdicts, faults = evaluate(sql, table, None)
            judged = judged.append_column(f"_check {name}", verdicts.cast(pa.bool_()))
            found += [fault._replace(reason=f"fails the check {name}: {fault.reason}") for fault in faults]
        doubtful = self._in_doubt(encoded)
        for fault in _faults(self._schema(doubtful), judged) if doubtful else ():
            if fault.column in self._contract.columns:
                found.append(fault)
            else:
                found.append(self._row_fault(table, fault))
        if self._own:
            found += _faults(self._own, table.select(list(self._contract.columns)), own=True)
        return found

    def _row_fault(self, table: pa.Table, fault: Fault) -> Fault:
        sql = self._contract.checks[fault.reason]
        used = [name for name in self._contract.columns if name.lower() in columns_in(sql)]
        values = ", ".join(f"{name}={table[name][fault.place]}" for name in used)
        return Fault(fault.place, None, values or None, f"fails the check {fault.reason} ({sql})")


def _judging_only(schema: Any) -> Any:
    """With drop_invalid_rows, pandera would hide the failures and keep the rows."""
    schema = copy.deepcopy(schema)
    for part in (schema, *schema.columns.values()):
        part.drop_invalid_rows = False
    return schema


def _faults(schema: Any, table: pa.Table, own: bool = False) -> Iterator[Fault]:
    try:
        # Otherwise PANDERA_* variables in the environment could switch the checks off.
        with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            schema.validate(table, lazy=True)
        return
    except SchemaErrors as raised:
        errors = raised.schema_errors
    for error in errors:
        name = error.schema.name if error.schema.name in table.column_names else None
        failed = _failed_rows(error, table, name)
        places = pc.indices_nonzero(failed) if failed is not None else pa.array([])
        if not len(places):
            said = printable(str(error).split("\nTraceback")[0])[:300]
            raise BadFile(f"the schema refuses the table as a whole: {said}. {ASK}, or change the schema.")
        if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
            reason = "is empty, but the column is not nullable"
        else:
            reason = getattr(error.check, "error", None) or getattr(error.check, "name", str(error.check))
            reason = f"fails the schema's check {reason}" if own else reason
        values = table[name].take(places).cast(pa.string()).to_pylist() if name else [None] * len(places)
        yield from (Fault(place, name, value, reason) for place, value in zip(places.to_pylist(), values, strict=True))


def _failed_rows(error: Any, table: pa.Table, name: str | None) -> pa.Array | None:
    """pandera's own `failure_cases` has no usable row numbers, so each error's mask is worked out again."""
    if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS and name:
        return whole(table[name]).is_null()
    if error.reason_code in (SchemaErrorReason.SERIES_CONTAINS_DUPLICATES, SchemaErrorReason.DUPLICATES):
        return None
    output = error.check_output
    if isinstance(output, nw.Expr):
        passed = nw.from_native(table).select(output).to_native().column(0)
    elif isinstance(output, nw.DataFrame | nw.LazyFrame):
        passed = output.lazy().collect().to_native()["check_output"]
    else:
        return None
    if len(passed) != len(table):
        return None
    failed = pc.invert(whole(passed).fill_null(error.check.ignore_na))
    return pc.and_(failed, whole(table[name]).is_valid()) if name and error.check.ignore_na else failed
