"""Runs the SQL in `views/`, where the rule is written."""

from appendload.rule.engine import literal, name, names, open_duckdb, scratch_cursor, sql_error
from appendload.rule.steps import Steps

__all__ = ["Steps", "literal", "name", "names", "open_duckdb", "scratch_cursor", "sql_error"]
