"""Runs the SQL in `views/`, where the rule is written."""

from appendload.rule.engine import column_types, literal, name, names, open_duckdb, scratch_cursor, sql_error
from appendload.rule.groups import groups_of, union_of
from appendload.rule.steps import Step, Steps

__all__ = [
    "Step",
    "Steps",
    "column_types",
    "groups_of",
    "literal",
    "name",
    "names",
    "open_duckdb",
    "scratch_cursor",
    "sql_error",
    "union_of",
]
