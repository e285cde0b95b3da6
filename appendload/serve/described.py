"""Describes what is served: for people at `/v1` and on the page, and for programs as OpenAPI."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import quote, urlencode

from appendload.serve.request import DEFAULT_ROWS, MOST_ROWS, OPTIONS, Relation
from appendload.tabular import plain

_PAGING = {
    "limit": f"Rows in a page: {DEFAULT_ROWS} by default, and at most {MOST_ROWS}.",
    "after": "As given in `next`.",
    "format": "json, csv or arrow. The last two give the next page in a Link header.",
}
_OTHER_ROUTES = {
    "/": "The status page",
    "/v1": "What is served",
    "/healthz": "200 while the lake can be read",
    "/metrics": "For Prometheus",
}


def listed(relation: Relation, row: dict[str, Any]) -> dict[str, Any]:
    """`row` is one of its rows, if it has any."""
    url = f"/v1/{quote(relation.name, safe='')}"
    examples = {lesson: f"{url}?{urlencode(example, safe=':,')}" for lesson, example in _examples(relation, row)}
    return {
        "name": relation.name,
        "url": url,
        "columns": {column: kind.lower() for column, kind in relation.types.items()},
        "examples": list(examples.values()),
        "lessons": list(examples),
        "downloads": {form: f"{url}/export?format={form}" for form in ("csv", "parquet")},
    }


def _examples(relation: Relation, row: dict[str, Any]) -> Iterator[tuple[str, dict[str, object]]]:
    yield "Pages: follow next in each answer until it is null", {"limit": 2}
    exact = {column: value for column, value in row.items() if type(value) in (str, int, Decimal, date)}
    for column in [column for column in relation.order if column in exact][:1]:
        yield "A filter", {f"{column}.eq" if column in OPTIONS else column: plain(exact[column])}
    for column in [column for column, value in row.items() if isinstance(value, date) and 1 < value.year < 9999][:1]:
        yield "A range", {f"{column}.gte": row[column].isoformat()[:10], "limit": 10}
    yield (
        "Only some columns",
        {"columns": ",".join([column for column in relation.types if "," not in column][:2]), "limit": 10},
    )
    if relation.is_feed and row.get("_received_at"):
        yield "As it was at some time", {"as_of": row["_received_at"].isoformat().replace("+00:00", "Z"), "limit": 10}


def openapi(relations: Iterable[Relation]) -> dict[str, Any]:
    paths = {path: _route(summary, {}) for path, summary in _OTHER_ROUTES.items()}
    for relation in relations:
        filters = {
            column: f"A {kind.lower()}. Also {column}.gt, .gte, .lt, .lte, and .null=true."
            for column, kind in relation.types.items()
        }
        filters |= {"columns": "Names with commas between them.", "raw": "true for CSV with the exact values."} | (
            {"as_of": "An ISO time."} if relation.is_feed else {}
        )
        paths[f"/v1/{relation.name}"] = _route(f"Rows of {relation.name}", filters | _PAGING)
        whole = filters | {"format": "csv or parquet."}
        paths[f"/v1/{relation.name}/export"] = _route(f"All rows of {relation.name}, as a file", whole)
    return {"openapi": "3.1.0", "info": {"title": "appendload", "version": "1"}, "paths": paths}


def _route(summary: str, parameters: dict[str, str]) -> dict[str, Any]:
    described = [
        {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
        for name, text in parameters.items()
    ]
    return {"get": {"summary": summary, "parameters": described, "responses": {"200": {"description": summary}}}}
