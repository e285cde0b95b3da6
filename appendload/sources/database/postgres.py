"""PostgreSQL, through ADBC."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from appendload.errors import extra
from appendload.sources.database.address import Address

# Classes of SQLSTATE that mean wrong SQL or a wrong table, unless it is a matter of privilege.
_OUR_MISTAKE = re.compile("(?!42501)(21|22|23|25|3F|42|0A)")


class Postgres:
    """One transaction."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    @staticmethod
    @contextmanager
    def connect(address: Address) -> Iterator["Postgres"]:
        """It commits only if all goes well."""
        with extra("postgres"):
            from adbc_driver_postgresql import dbapi
        url, connection = address.url, None
        if "connect_timeout" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
            url += f"{'&' if '?' in url else '?'}connect_timeout=20"
        try:
            connection = dbapi.connect(url)
            with connection.cursor() as cursor:
                yield Postgres(cursor)
            connection.commit()
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno and "libpq" not in str(error):  # The local disk's.
                raise
            if _OUR_MISTAKE.match(getattr(error, "sqlstate", None) or ""):
                raise address.mistake(error) from None
            raise address.outage(error) from None
        finally:
            if connection:
                with suppress(dbapi.Error):
                    connection.close()

    def execute(self, sql: str) -> None:
        self._cursor.executescript(sql)

    def stream(self, sql: str) -> pa.RecordBatchReader:
        self._cursor.execute(sql)
        return self._cursor.fetch_record_batch()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.stream(sql).read_all().columns), strict=True))

    def stage(self, table: str, rows: pa.RecordBatchReader) -> None:
        self._cursor.adbc_ingest(table, rows, temporary=True)
