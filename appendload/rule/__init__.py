"""Runs the SQL in `views/`, where the rule is written."""

from appendload.rule.engine import column_types, literal, name, names, open_duckdb, scratch_cursor, sql_error
from appendload.rule.steps import Step, Steps

__all__ = ["Step", "Steps", "column_types", "literal", "name", "names", "open_duckdb", "scratch_cursor", "sql_error"]
