"""A page of rows, and the metrics, as HTTP replies."""

import io
from collections import Counter
from datetime import datetime
from typing import Final
from urllib.parse import quote, urlencode

import duckdb
import pyarrow as pa
from fastapi import Request, Response

from appendload.errors import UsageError
from appendload.monitor.problem import Problem
from appendload.results import FeedStatus
from appendload.serve.export import GUARDED
from appendload.serve.request import PageQuery
from appendload.tabular import as_json, write_csv
from appendload.text import printable

_STATUSES: Final = ("loaded", "failed", "pending", "held", "superseded", "repeat", "retracted", "withdrawn")
FORMATS = {"json": "application/json", "csv": "text/csv", "arrow": "application/vnd.apache.arrow.stream"}


def rows_reply(request: Request, query: PageQuery, db: duckdb.DuckDBPyConnection, source: str) -> Response:
    accepted = next((form for form, kind in FORMATS.items() if kind in request.headers.get("accept", "")), "json")
    if (form := request.query_params.get("format", accepted)) not in FORMATS:
        raise UsageError("format must be json, csv or arrow.")
    sql, width = query.sql(source), len(query.columns)
    if form == "arrow":
        table: pa.Table = db.sql(sql, params=query.values).to_arrow_table()
        places = list(zip(*(column.to_pylist() for column in table.columns[width:]), strict=True))
        table, sink = table.select(range(width)).slice(0, query.limit), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    else:
        found = db.execute(sql, query.values).fetchall()
        places, rows = [row[width:] for row in found], [row[:width] for row in found[: query.limit]]

    onward = None
    if len(places) > query.limit:
        kept = [pair for pair in request.query_params.multi_items() if pair[0] != "after"]
        onward = f"/v1/{quote(query.relation.name)}?{urlencode([*kept, ('after', query.cursor_after(places[-2]))])}"
    headers = {"Link": f'<{onward}>; rel="next"'} if onward else {}
    if form == "arrow":
        body = sink.getvalue().to_pybytes()
    elif form == "csv":
        guarded = write_csv(text := io.StringIO(), query.columns, rows, query.is_raw)
        headers |= {"Appendload-Note": GUARDED} if guarded else {}
        body = text.getvalue().encode()
    else:
        body = as_json({"rows": [dict(zip(query.columns, row, strict=True)) for row in rows], "next": onward}).encode()
    return Response(body, media_type=FORMATS[form], headers=headers)


def _label(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def metrics_reply(feeds: list[FeedStatus], problems: list[Problem], replies: Counter[int]) -> Response:
    findings = Counter(
        (problem.feed or "", problem.supplier or "", problem.name) for problem in problems if problem.wakes
    )
    by_feed = [(f'feed="{feed["feed"]}"', feed) for feed in feeds]
    series: dict[str, list[tuple[str, float]]] = {
        "deliveries": [(f'{label},status="{state}"', feed[state]) for label, feed in by_feed for state in _STATUSES],
        "stale_deliveries": [(label, feed["stale"]) for label, feed in by_feed],
        "loaded_rows": [(label, feed["rows"]) for label, feed in by_feed],
        "rejected_rows": [(label, feed["rejected_rows"]) for label, feed in by_feed],
        "newest_received_timestamp_seconds": [
            (label, datetime.fromisoformat(feed["newest"]).timestamp()) for label, feed in by_feed if feed["newest"]
        ],
        "findings": [
            (f"feed={_label(feed)},supplier={_label(supplier)},name={_label(name)}", count)
            for (feed, supplier, name), count in sorted(findings.items())
        ],
        "http_requests_total": [(f'code="{code}"', count) for code, count in sorted(replies.items())],
    }
    lines = []
    for metric, samples in series.items():
        lines.append(f"# TYPE appendload_{metric} {'counter' if metric.endswith('_total') else 'gauge'}\n")
        lines += [f"appendload_{metric}{{{labels}}} {value}\n" for labels, value in samples]
    return Response("".join(lines), media_type="text/plain; version=0.0.4")
