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
from appendload.formats.cells import as_array
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault
from appendload.load.distinct_values import DistinctValues
from appendload.load.expressions import evaluate
from appendload.load.own_schema import import_schema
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
    """All of a contract's checks: those on columns, those in SQL, and the user's own pandera schema."""

    def __init__(self, contract: Contract, folder: Path) -> None:
        self._contract = contract
        columns = {}
        for name in contract.columns:
            checks = list(_column_checks(name, contract))
            if checks or not contract.nullable(name):
                columns[name] = pandera.Column(None, checks, nullable=contract.nullable(name))
        # DuckDB evaluates each SQL check into a boolean column, and pandera requires that column to be true.
        for name in contract.checks:
            columns[f"_check {name}"] = pandera.Column(None, pandera.Check.eq(True, error=name), nullable=True)
        self._columns, self._distinct_values = columns, DistinctValues(contract)
        self._schemas: dict[tuple[str, ...], Any] = {}
        self._own_schema = contract.own_schema and _without_row_dropping(import_schema(contract.own_schema, folder))
        # pandera registers its backends on first use, which must not happen on several threads at once.
        list(_validate(pandera.DataFrameSchema({"n": pandera.Column(None, pandera.Check.ge(0))}), pa.table({"n": [1]})))

    def _schema(self, names: tuple[str, ...]) -> Any:
        if names not in self._schemas:
            self._schemas[names] = pandera.DataFrameSchema({name: self._columns[name] for name in names})
        return self._schemas[names]

    def _columns_to_validate(self, encoded: pa.Table) -> tuple[str, ...]:
        """The columns that pandera must validate row by row.

        Where it can, this validates only a column's distinct values. If any of those fails, every column is returned,
        so that the bad rows can be found.
        """
        unchecked = {
            name: self._distinct_values.unchecked(name, encoded[name])
            for name in self._contract.columns
            if name in self._columns
        }
        new = {name: values for name, values in unchecked.items() if values is not None and len(values)}
        if new:
            # The columns of a table have one length, so pad each with its own first value.
            length = max(map(len, new.values()))
            padded = {
                name: pa.chunked_array([values, pa.repeat(values[0], length - len(values))])
                for name, values in new.items()
            }
            if any(_validate(self._schema(tuple(new)), pa.table(padded))):
                return tuple(self._columns)
            self._distinct_values.record_passed(new)
        return tuple(name for name in self._columns if unchecked.get(name) is None)

    def faults(self, table: pa.Table, encoded: pa.Table) -> list[Fault]:
        """The faults of the table's rows. `encoded` is the same table, with some text dictionary-encoded."""
        found, with_results = [], table
        for name, sql in self._contract.checks.items():
            results, faults = evaluate(sql, table, None)
            with_results = with_results.append_column(f"_check {name}", results.cast(pa.bool_()))
            found += [fault._replace(reason=f"fails the check {name}: {fault.reason}") for fault in faults]
        to_validate = self._columns_to_validate(encoded)
        failures = _validate(self._schema(to_validate), with_results) if to_validate else ()
        for fault in failures:
            if fault.column in self._contract.columns:
                found.append(fault)
            else:
                found.append(self._row_fault(table, fault))
        if self._own_schema:
            found += _validate(self._own_schema, table.select(list(self._contract.columns)), own=True)
        return found

    def _row_fault(self, table: pa.Table, fault: Fault) -> Fault:
        """Describes a failed SQL check, with the values of the columns that it uses."""
        sql = self._contract.checks[fault.reason]
        used = [name for name in self._contract.columns if name.lower() in columns_in(sql)]
        values = ", ".join(f"{name}={table[name][fault.place]}" for name in used)
        return Fault(fault.place, None, values or None, f"fails the check {fault.reason} ({sql})")


def _without_row_dropping(schema: Any) -> Any:
    """With drop_invalid_rows, pandera would hide the failures and keep the rows."""
    schema = copy.deepcopy(schema)
    for part in (schema, *schema.columns.values()):
        part.drop_invalid_rows = False
    return schema


def _validate(schema: Any, table: pa.Table, own: bool = False) -> Iterator[Fault]:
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
            message = printable(str(error).split("\nTraceback")[0])[:300]
            raise BadFile(
                f"the schema refuses the table as a whole: {message}. {ASK_SUPPLIER}, or change the schema.",
                code="check",
            )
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
        return as_array(table[name]).is_null()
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
    failed = pc.invert(as_array(passed).fill_null(error.check.ignore_na))
    return pc.and_(failed, as_array(table[name]).is_valid()) if name and error.check.ignore_na else failed
