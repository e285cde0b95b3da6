"""Evaluates the config's SQL (`expr` and `checks`) over a batch."""

from collections.abc import Callable

import duckdb
import pyarrow as pa

from appendload.errors import UsageError
from appendload.formats.cells import as_array
from appendload.formats.faults import Fault
from appendload.rule import scratch_cursor, sql_error


def check_sql(setting: str, sql: str, sample: pa.Table, predicate: bool = False) -> None:
    """Raises `UsageError` unless `sql` is one expression over a row of `sample`, and boolean if `predicate`.

    This finds a mistake in the config before any file is read. `setting` names the SQL in the message.
    """
    try:
        with scratch_cursor() as db:
            db.register("batch", sample)
            # A WHERE clause takes exactly one expression, and no aggregate or window, whose result
            # would depend on where the batches happen to be cut.
            types = db.sql(f"select (\n{sql}\n) from batch where (\n{sql}\n) is null").types
    except duckdb.Error as error:
        raise UsageError(f"{setting} is not SQL over one row: {sql_error(error)}") from None
    if predicate and [str(kind) for kind in types] != ["BOOLEAN"]:
        raise UsageError(f"{setting} must be true or false, not {types[0]}.")


def evaluate(sql: str, table: pa.Table, column: str | None) -> tuple[pa.Array, list[Fault]]:
    """The expression's value for each row. A row on which it raises gets null and a fault."""
    with scratch_cursor() as db:

        def select(expression: str, rows: pa.Table) -> pa.Table:
            db.register("batch", rows)
            return db.sql(f"select {expression} from batch").to_arrow_table()

        try:
            return as_array(select(f"(\n{sql}\n)", table).column(0)), []
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.OutOfRangeException) as error:
            first_error = sql_error(error)
        try:
            tried = select(f"try((\n{sql}\n)), try((\n{sql}\n) is null) is null", table)
        except duckdb.BinderException:  # TRY refuses some functions, such as error().
            return pa.nulls(len(table)), [Fault(place, column, None, first_error) for place in range(len(table))]
        places = [place for place, failed in enumerate(tried.column(1).to_pylist()) if failed]
        reasons = [_error_of(lambda at=at: select(f"(\n{sql}\n)", table.slice(at, 1))) for at in places[:20]]
    reasons += ["could not be worked out"] * (len(places) - len(reasons))
    return as_array(tried.column(0)), [Fault(at, column, None, why) for at, why in zip(places, reasons, strict=True)]


def _error_of(call: Callable[..., object]) -> str:
    try:
        call()
    except duckdb.Error as error:
        return f"could not be worked out: {sql_error(error)[:200]}"
    return "could not be worked out"
