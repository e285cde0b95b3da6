"""Turns a request's parameters into one query. Names are checked against the relation, and values are bound."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from appendload import times
from appendload.errors import UsageError
from appendload.rule import literal, name, names
from appendload.text import shown, suggestion

DEFAULT_ROWS, MOST_ROWS = 1000, 10_000
OPTIONS = ("columns", "as_of", "limit", "after", "format", "raw")
PLACE = "_appendload_place"
_OPERATORS = {"eq": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<=", "null": "is"}
_LOST_PLUS = re.compile(r"(?<=[0-9]:[0-9]{2})((?:\.[0-9]+)?) (?=[0-9]{2}:?(?:[0-9]{2})?$)")  # A URL reads + as a space.
_NUMBER = re.compile(r"-?[0-9]{1,28}(\.[0-9]{1,38})?")


@dataclass(frozen=True)
class Relation:
    """`order` is a feed's key, or else all the columns."""

    name: str
    types: dict[str, str]
    order: list[str]
    is_feed: bool
    has_key: bool
    """Whether `order` names the same record before and after a load."""


def _typed(column: str, kind: str, text: str) -> Any:
    """DuckDB's own casts would take 1.5 for the integer 2."""
    try:
        if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL.*\)", kind):
            if not _NUMBER.fullmatch(text) or len(text) > 39 or ("." in text and "INT" in kind):
                raise ValueError
            return Decimal(text) if "." in text else int(text)
        if kind in ("DOUBLE", "FLOAT"):
            return float(text)
        if kind == "BOOLEAN":
            return {"true": True, "false": False}[text]
        if kind == "DATE":
            return date.fromisoformat(text)
        if kind == "TIMESTAMP WITH TIME ZONE":
            return datetime.fromisoformat(_moment(text))
        if kind == "TIMESTAMP":
            if (moment := datetime.fromisoformat(text)).tzinfo:
                raise ValueError
            return moment
    except (ValueError, KeyError, UsageError):
        raise UsageError(f"{column} takes a {kind.lower()}, and {shown(text)} is not one.") from None
    return text


def _moment(text: str) -> str:
    """One that an offset takes beyond the years 1 to 9999 counts as the first or the last that there is."""
    moment = times.instant(_LOST_PLUS.sub(r"\1+", text.strip()))
    try:
        return times.iso(moment)
    except OverflowError:
        return times.iso((datetime.min if moment.year == 1 else datetime.max).replace(tzinfo=UTC))


class Filters:
    """The rows and columns that are asked for."""

    def __init__(self, relation: Relation, parameters: list[tuple[str, str]]) -> None:
        self.relation, self.values = relation, list[Any]()
        self.options = options = {key: text for key, text in parameters if key in OPTIONS}
        self.is_raw: bool = _typed("raw", "BOOLEAN", options.get("raw", "false"))
        """Whether CSV has the exact values, though a spreadsheet would run some."""
        self.columns = (
            [self._column(text) for text in options["columns"].split(",")]
            if "columns" in options
            else [*relation.types]
        )
        self.source = name(relation.name)
        if "as_of" in options:
            if not relation.is_feed:
                raise UsageError(f"as_of applies only to a feed, and {relation.name} is not one.")
            self.source = f"{name(relation.name + '_as_of')}({literal(_moment(options['as_of']))})"
        self._conditions = self._filters([pair for pair in parameters if pair[0] not in OPTIONS]) or ["true"]

    def every_row(self) -> str:
        """In no order, so that none has to be held back."""
        return f"select {names(self.columns)} from {self.source} where {' and '.join(self._conditions)}"

    def _bind(self, value: Any) -> str:
        self.values.append(value)
        return f"${len(self.values)}"

    def _column(self, column: str) -> str:
        if column not in self.relation.types:
            hint = suggestion(column, [*self.relation.types, *OPTIONS])
            raise UsageError(f"{self.relation.name} has no column {shown(column)}. {hint}")
        return column

    def _filters(self, parameters: list[tuple[str, str]]) -> list[str]:
        """A column that is given several values may have any of them."""
        groups: dict[tuple[str, str], list[str]] = {}
        for key, text in parameters:
            column, _, operator = (
                (key, "", "eq") if key in self.relation.types or "." not in key else key.rpartition(".")
            )
            if operator not in _OPERATORS:
                raise UsageError(f"{shown(operator)} is not a filter. Choose from: {', '.join(_OPERATORS)}.")
            kind = self.relation.types[self._column(column)]
            if operator == "null":
                condition = f"{name(column)} is {'' if _typed(key, 'BOOLEAN', text) else 'not '}null"
            elif kind.startswith("TIMESTAMP") and len(text) <= len("2026-01-31"):  # A bare date is the whole day.
                condition = f"{name(column)}::date {_OPERATORS[operator]} {self._bind(_typed(column, 'DATE', text))}"
            elif column == "_supplier" and operator == "eq":
                condition = f"trim(_supplier) = {self._bind(text.strip())}"
            else:
                value = _typed(column, kind, text)
                left = f"{name(column)}::varchar" if isinstance(value, str) else name(column)
                condition = f"{left} {_OPERATORS[operator]} {self._bind(value)}{'::float' if kind == 'FLOAT' else ''}"
            groups.setdefault((column, operator), []).append(condition)
        return [f"({(' or ' if operator == 'eq' else ' and ').join(group)})" for (_, operator), group in groups.items()]


class PageQuery(Filters):
    def __init__(self, relation: Relation, parameters: list[tuple[str, str]]) -> None:
        super().__init__(relation, parameters)
        limit, after = self.options.get("limit", str(DEFAULT_ROWS)), self.options.get("after")
        if not re.fullmatch("[0-9]{1,9}", limit) or not 1 <= int(limit) <= MOST_ROWS:
            raise UsageError(f"limit must be from 1 to {MOST_ROWS}.")
        self.limit = int(limit)
        self.token, self._last = ("", list[str | None]()) if after is None else self._read_cursor(after)
        """What has no key is paged through in a numbered copy, which `token` names."""

    def sql(self, source: str) -> str:
        """It gives the chosen columns, then the order's as text, and one row more than the page has."""
        order = [PLACE] if self.token else self.relation.order
        marks = ", ".join(f"r.{name(column)}::varchar as _place_{n}" for n, column in enumerate(order))
        conditions = [*self._conditions, *([self._from_last(order)] if self._last else [])]
        return (
            f"select {names(self.columns, 'r')}, {marks} from {source} as r where {' and '.join(conditions)} "
            f"order by {names(order, 'r')} limit {self.limit + 1}"
        )

    def _from_last(self, order: list[str]) -> str:
        """The rows after the last page's last. Nulls sort last."""
        condition = "false"
        for column, text in reversed(list(zip(order, self._last, strict=True))):
            if text is None:
                condition = f"({name(column)} is null and {condition})"
            else:
                value = f"{self._bind(text)}::varchar::{self.relation.types.get(column, 'bigint')}"
                later = f"{name(column)} > {value} or {name(column)} is null"
                condition = f"({later} or ({name(column)} = {value} and {condition}))"
        return condition

    def _read_cursor(self, cursor: str) -> tuple[str, list[str | None]]:
        with suppress(ValueError, TypeError):
            last, token = json.loads(base64.urlsafe_b64decode(cursor))
            is_fitting = len(last) == (len(self.relation.order) if self.relation.has_key else 1)
            if (
                is_fitting
                and bool(token) != self.relation.has_key
                and all(part is None or isinstance(part, str) for part in last)
            ):
                return str(token or ""), list(last)
        raise UsageError("after must be as it was given in next.")

    def cursor_after(self, place: tuple[str | None, ...]) -> str:
        return base64.urlsafe_b64encode(json.dumps([place, self.token]).encode()).decode()
