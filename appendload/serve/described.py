"""Describes what is served: for people at `/v1` and on the page, and for programs as OpenAPI."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, urlencode

from appendload.serve.request import DEFAULT_ROWS, MOST_ROWS, Relation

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


def listed(relation: Relation) -> dict[str, Any]:
    url, first = f"/v1/{quote(relation.name, safe='')}", relation.order[0]
    examples: list[dict[str, object]] = [{"limit": 10}, {f"{first}.null": "false", "columns": first, "limit": 10}]
    times = [column for column, kind in relation.types.items() if kind.startswith(("DATE", "TIMESTAMP"))]
    examples += [{f"{column}.gte": "2026-01-01", "limit": 10} for column in times[:1]]
    examples += [{"as_of": "2026-01-31T06:00:00Z", "limit": 10}] if relation.is_feed else []
    return {
        "name": relation.name,
        "url": url,
        "columns": {column: kind.lower() for column, kind in relation.types.items()},
        "examples": [f"{url}?{urlencode(example, safe=':')}" for example in examples],
        "downloads": {form: f"{url}/export?format={form}" for form in ("csv", "parquet")},
    }


def openapi(relations: Iterable[Relation]) -> dict[str, Any]:
    paths = {path: _route(summary, {}) for path, summary in _OTHER_ROUTES.items()}
    for relation in relations:
        filters = {
            column: f"A {kind.lower()}. Also {column}.gt, .gte, .lt, .lte, and .null=true."
            for column, kind in relation.types.items()
        }
        filters |= {"columns": "Names with commas between them."} | (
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
