"""Streams a whole result as CSV or Parquet."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from urllib.parse import quote

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from appendload.query.results import for_parquet
from appendload.tabular import write_csv

FORMATS = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
GUARDED = "Text that a spreadsheet would run has a leading apostrophe. raw=true gives the exact values."
_ROWS, _GROUP_BYTES = 2048, 16 << 20


class StreamedDownload(StreamingResponse):
    """`cleanup` is closed when the download ends, however it does."""

    def __init__(self, chunks: Iterator[bytes], view: str, form: str, is_raw: bool, cleanup: ExitStack) -> None:
        named = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(view, safe='')}.{form}"}
        super().__init__(
            chunks,
            headers=named | ({"Appendload-Note": GUARDED} if form == "csv" and not is_raw else {}),
            media_type=FORMATS[form],
        )
        self._cleanup = cleanup

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._cleanup:
            await super().__call__(scope, receive, send)


def csv_chunks(result: duckdb.DuckDBPyConnection, columns: list[str], is_raw: bool) -> Iterator[bytes]:
    """Without a byte order mark, Excel does not take it for UTF-8."""
    rows, header = result.fetchmany(_ROWS), True
    while rows or header:
        write_csv(text := io.StringIO(), columns if header else None, rows, is_raw)
        yield text.getvalue().encode("utf-8-sig" if header and not is_raw else "utf-8")
        rows, header = result.fetchmany(_ROWS), False


class _Chunks(io.RawIOBase):
    def __init__(self) -> None:
        self._written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._written.append(bytes(content))
        return len(content)

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def parquet_chunks(result: duckdb.DuckDBPyRelation) -> Iterator[bytes]:
    """The footer comes last, so a file that is cut short cannot be opened."""
    batches, out = for_parquet(result, _ROWS), _Chunks()
    waiting, size = [], 0
    with pq.ParquetWriter(out, batches.schema, compression="zstd") as writer:
        for batch in batches:
            waiting.append(batch)
            if (size := size + batch.nbytes) > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, size = [], 0
                yield out.take()
        writer.write_table(pa.Table.from_batches(waiting, batches.schema))
    yield out.take()
