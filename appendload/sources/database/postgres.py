"""PostgreSQL, through ADBC."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from appendload.errors import UsageError, extra
from appendload.sources.database.address import DatabaseAddress

# Classes of SQLSTATE that mean wrong SQL or a wrong table, unless it is a matter of privilege.
_OUR_MISTAKE = re.compile("(?!42501)(21|22|23|25|2B|3F|42|0A)")
# By their text, since an error in the middle of a stream comes without its SQLSTATE.
_ENCODING_FAULTS = {
    'invalid byte sequence for encoding "UTF8"|has no equivalent in encoding "UTF8"': (
        "The database holds text that cannot be read as UTF-8. Correct it, or convert it in the source's query."
    ),
    'in encoding "UTF8" has no equivalent': (
        "The database's encoding cannot hold this character, so nothing was changed. "
        "Use a database whose encoding is UTF8, or replace the character in a view."
    ),
}


def _is_our_mistake(error: Exception) -> bool:
    return bool(_OUR_MISTAKE.match(getattr(error, "sqlstate", None) or ""))


class Postgres:
    """One transaction."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    @staticmethod
    @contextmanager
    def connect(address: DatabaseAddress) -> Iterator["Postgres"]:
        """It commits only if all goes well."""
        with extra("postgres"):
            from adbc_driver_postgresql import dbapi
        # Arrow's text is UTF-8. A pooler keeps this setting for each client, and libpq takes the last one in a URL.
        url, connection = f"{address.url}{'&' if '?' in address.url else '?'}client_encoding=UTF8", None
        if "connect_timeout" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
            url += "&connect_timeout=20"
        try:
            # If the driver managed the transaction, it would commit before every `executescript`.
            connection = dbapi.connect(url, autocommit=True)
            with connection.cursor() as cursor:
                cursor.executescript("begin")
                yield Postgres(cursor)
                cursor.executescript("commit")
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno and "libpq" not in str(error):  # The local disk's.
                raise
            for sign, advice in _ENCODING_FAULTS.items():
                if re.search(sign, str(error)):
                    raise UsageError(f"{address.safe_message(error)} {advice}") from None
            if _is_our_mistake(error):
                raise address.mistake(error) from None
            raise address.outage(error) from None
        finally:
            if connection:
                with suppress(dbapi.Error):
                    connection.close()

    def execute(self, sql: str) -> None:
        self._cursor.executescript(sql)

    def refuses(self, sql: str) -> bool:
        """Whether the SQL or its values are wrong. The transaction goes on either way."""
        self.execute("savepoint trial")
        try:
            self.execute(sql)
        except Exception as error:
            if not _is_our_mistake(error):
                raise
            self.execute("rollback to savepoint trial")
            return True
        return False

    def stream(self, sql: str) -> pa.RecordBatchReader:
        self._cursor.execute(sql)
        return self._cursor.fetch_record_batch()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return list(zip(*(column.to_pylist() for column in self.stream(sql).read_all().columns), strict=True))

    def stage(self, table: str, rows: pa.RecordBatchReader) -> None:
        self._cursor.adbc_ingest(table, rows, temporary=True)
