"""Points a Glue or REST catalog at an Iceberg table's newest metadata. The folder stays the record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from botocore.exceptions import ClientError
from pyiceberg.catalog.glue import GlueCatalog, _construct_table_input
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NoSuchTableError, RESTError, TableAlreadyExistsError
from pyiceberg.table.metadata import TableMetadataUtil

from appendload.config.variables import expand
from appendload.errors import AppendloadError, StoreError, UsageError
from appendload.export.targets.open_table.iceberg_files import address_of
from appendload.export.targets.open_table.location import TableLocation
from appendload.store import Missing
from appendload.store.s3_client import make_session

TRIES = 10
_CANNOT_OVERWRITE = (406, 409, 501)


class Entry(Protocol):
    """One table's entry in a catalog."""

    def read(self) -> str | None:
        """The URL of the metadata that it points at: empty if it is no Iceberg table, and None if there is no entry."""

    def write(self, key: str) -> None:
        """Point the entry that was read at this metadata. It may do nothing if a racer came between."""


def register(place: TableLocation, newest: Callable[[], str]) -> None:
    """A slow racer can move the entry back, so whoever writes it looks again afterwards."""
    settings = {name: expand(value) for name, value in (place.wanted.catalog or {}).items()}
    kind, table, root = settings.pop("type"), settings.pop("table"), address_of(place) + "/"
    if "." not in table:
        raise UsageError('The catalog needs table = "NAMESPACE.NAME".')
    with _catalog_errors(place, table):
        entry: Entry = _Glue(place, table, settings) if kind == "glue" else _Rest(root, table, settings)
        for _ in range(TRIES):
            there, key = entry.read(), newest()
            if there == root + key:
                return
            if there is not None and not there.startswith(root):
                raise UsageError(
                    f"{place.url} is published, but {table} in the catalog is another table, and was left as it is. "
                    "Choose another name, or drop that table."
                )
            with suppress(Missing):  # A racer has cleared that version.
                entry.write(key)
    raise StoreError(f"{place.url} is published, but {table} in the catalog keeps changing. Run again.")


@contextmanager
def _catalog_errors(place: TableLocation, table: str) -> Iterator[None]:
    """Only the kind of fault is shown, since a message could quote a token or a URL that holds one."""
    try:
        yield
    except AppendloadError:
        raise
    except Exception as error:
        fault = error.response["Error"].get("Code") if isinstance(error, ClientError) else type(error).__name__
        raise StoreError(
            f"{place.url} is published, but the catalog could not be reached or refused {table} ({fault}). "
            "Check its address and credentials, and that the namespace exists. Then publish again."
        ) from None


class _Glue:
    def __init__(self, place: TableLocation, table: str, settings: dict[str, str]) -> None:
        self._place, (self._database, _, self._name) = place, table.rpartition(".")
        own: dict[str, Any] = {"botocore_session": make_session(place.location), "glue.max-retries": 3}
        if place.location.region:
            own["glue.region"] = place.location.region
        own |= settings
        own["glue.max-retries"] = int(own["glue.max-retries"])
        self._glue = GlueCatalog("appendload", **own).glue
        self._found: Any = None

    def read(self) -> str | None:
        try:
            self._found = self._glue.get_table(DatabaseName=self._database, Name=self._name)["Table"]
        except self._glue.exceptions.EntityNotFoundException:
            self._found = None
            return None
        return str(self._found.get("Parameters", {}).get("metadata_location", ""))

    def write(self, key: str) -> None:
        # PyIceberg's public calls can only create an entry, or commit metadata under names of their own.
        metadata = TableMetadataUtil.parse_raw(self._place.store.read(key).decode())
        table = _construct_table_input(self._name, f"{address_of(self._place)}/{key}", {}, metadata, self._found)
        errors, request = self._glue.exceptions, {"DatabaseName": self._database, "TableInput": table}
        with suppress(errors.AlreadyExistsException, errors.ConcurrentModificationException):
            if self._found:
                self._glue.update_table(**request, VersionId=self._found["VersionId"], SkipArchive=True)
            else:
                self._glue.create_table(**request)


class _Rest:
    def __init__(self, root: str, table: str, settings: dict[str, str]) -> None:
        self._root, self._table, self._catalog = root, table, RestCatalog("appendload", **settings)
        self._exists = False

    def read(self) -> str | None:
        try:
            there = self._catalog.load_table(self._table).metadata_location or ""
        except NoSuchTableError:
            there = None
        self._exists = there is not None
        return there

    def write(self, key: str) -> None:
        try:
            self._catalog.register_table(self._table, self._root + key, overwrite=self._exists)
        except (TableAlreadyExistsError, RESTError, NotImplementedError) as error:
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if self._exists and status in _CANNOT_OVERWRITE:  # Dropping leaves the files, and the next try registers.
                with suppress(NoSuchTableError):
                    self._catalog.drop_table(self._table)
            elif not isinstance(error, TableAlreadyExistsError):
                raise
