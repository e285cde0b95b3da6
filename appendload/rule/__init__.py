"""Runs the SQL in `views/`, where the rule is written."""

from appendload.rule.engine import column_types, literal, name, names, open_duckdb, scratch_cursor, sql_error
from appendload.rule.steps import Steps

__all__ = ["Steps", "column_types", "literal", "name", "names", "open_duckdb", "scratch_cursor", "sql_error"]
