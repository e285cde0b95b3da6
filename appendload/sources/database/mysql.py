"""MySQL and MariaDB, through PyMySQL. Every value is read as the server's own text, which is exact."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow as pa

from appendload.errors import UsageError, extra
from appendload.sources.database.address import DatabaseAddress
from appendload.sources.database.watermarks import ReadRange, WatermarkScale
from appendload.sources.tls import verifying_context

with extra("mysql"):
    import pymysql
    from pymysql.constants import FIELD_TYPE

_FORM = "mysql://user:password@host:port/name, with ?ssl=true or ?ssl_ca=FILE for TLS"
# No such database, column, table or function; a column named twice; wrong syntax; a write.
_OUR_MISTAKES = {1049, 1052, 1054, 1060, 1064, 1146, 1305, 1792}
_TEXT_TYPES = (FIELD_TYPE.VARCHAR, FIELD_TYPE.VAR_STRING, FIELD_TYPE.STRING, FIELD_TYPE.BLOB)
_NO_DECODERS: Any = pymysql.converters.encoders


def _quoted(column: str) -> str:
    return f"`{column.replace('`', '``')}`"


def bounds(scale: WatermarkScale, column: str, kind: int, read_range: ReadRange) -> tuple[str, str, str]:
    """The SQL for a watermark's value, and for the two ends of the range."""
    value, low, high = _quoted(column), read_range.low or 0, read_range.high or 0
    if scale.kind == "int":
        return f"cast({value} as signed)" if kind in _TEXT_TYPES else value, str(low), str(high)
    if kind in _TEXT_TYPES:
        raise UsageError(f"The watermark {column} is text in MySQL. Cast it to datetime in the source's query.")
    moments = (
        scale.moment(end).astimezone(UTC) if kind == FIELD_TYPE.TIMESTAMP else scale.moment(end) for end in (low, high)
    )
    first, last = (f"timestamp '{moment.replace(tzinfo=None)}'" for moment in moments)
    return value, first, last


def _connection_settings(address: DatabaseAddress) -> dict[str, Any]:
    try:
        url = urlsplit(address.url)
        settings: dict[str, Any] = {"host": url.hostname, "port": url.port or 3306, "database": unquote(url.path[1:])}
    except ValueError:
        raise UsageError(f"database must be {_FORM}. Write @ : / ? # in a password as %40 and so on.") from None
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    if "" in options.values():
        raise UsageError(f"database has an option with no value. It must be {_FORM}.")
    if options.keys() - {"ssl", "ssl_ca", "charset"} or options.get("ssl", "true") != "true" or not url.hostname:
        raise UsageError(f"database must be {_FORM}.")
    if options.keys() & {"ssl", "ssl_ca"}:
        settings["ssl"] = verifying_context(address.folder / options["ssl_ca"] if "ssl_ca" in options else None)
    return settings | {"user": unquote(url.username or ""), "password": unquote(url.password or "").encode()}


def _as_text(values: tuple[Any, ...], kind: int) -> pa.Array:
    if kind == FIELD_TYPE.TIMESTAMP:  # An instant, where DATETIME is a time on the wall.
        return pa.array([value and f"{value}+00:00" for value in values], pa.string())
    if kind == FIELD_TYPE.FLOAT:  # The shortest text that gives the same four bytes.
        return pa.array(values, pa.string()).cast(pa.float64()).cast(pa.float32()).cast(pa.string())
    if kind == FIELD_TYPE.BIT:
        return pa.array([value and str(int.from_bytes(value)) for value in values], pa.string())
    if isinstance(next((value for value in values if value is not None), None), bytes):
        return pa.array([None if value is None else value.hex() for value in values], pa.string())
    return pa.array(values, pa.string())


class MySql:
    """One read-only transaction, in UTC."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor
        cursor.execute("set time_zone = '+00:00', net_write_timeout = 600, sql_select_limit = 18446744073709551615")
        cursor.execute("set session transaction isolation level repeatable read")
        # The snapshot is taken by the first read, once its tables are locked. An earlier one would find a table empty
        # that was filled and swapped in meanwhile.
        cursor.execute("start transaction read only")

    def now(self) -> datetime:
        self._cursor.execute("select utc_timestamp(6)")
        return datetime.fromisoformat(self._cursor.fetchall()[0][0]).replace(tzinfo=UTC)

    @staticmethod
    @contextmanager
    def connect(address: DatabaseAddress) -> Iterator["MySql"]:
        settings, connection = _connection_settings(address), None
        try:
            connection = pymysql.connect(**settings, charset="utf8mb4", conv=_NO_DECODERS, connect_timeout=20)
            yield MySql(connection.cursor(pymysql.cursors.SSCursor))
        except pymysql.MySQLError as error:
            said = Exception(error.args[-1] if error.args else type(error).__name__)
            raise (address.mistake if error.args[:1] and error.args[0] in _OUR_MISTAKES else address.outage)(
                said
            ) from None
        finally:
            if connection:
                with suppress(pymysql.MySQLError):
                    connection.close()

    def types(self, relation: str) -> dict[str, int]:
        self._cursor.execute(f"select * from {relation} limit 0")
        found = {column[0]: column[1] for column in self._cursor.description}
        self._cursor.fetchall()
        return found

    def batches(self, query: str, types: dict[str, int], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if FIELD_TYPE.FLOAT in types.values():  # The server would round it to six digits, but not a DOUBLE.
            columns = (
                _quoted(column) + (" + 0e0" if kind == FIELD_TYPE.FLOAT else "") for column, kind in types.items()
            )
            query = f"select {', '.join(columns)} from ({query}) as wanted"
        self._cursor.execute(query)
        while rows := self._cursor.fetchmany(20_000):
            yield pa.record_batch(list(map(_as_text, zip(*rows, strict=True), types.values())), schema)
