"""The statements that attach published Iceberg and Delta tables in another engine."""

import warnings

from appendload.config import Config
from appendload.config.variables import expand
from appendload.errors import UsageError, extra
from appendload.export.attach.engines import ENGINES
from appendload.export.attach.table import CannotAttach, PublishedTable, comment
from appendload.export.targets import Request
from appendload.export.targets.open_table.location import open_location
from appendload.ledger import Ledgers
from appendload.query import FindingsView
from appendload.store import Lake

__all__ = ["ENGINES", "attach_script"]


def attach_script(config: Config, lake: Lake, findings: FindingsView, engine: str) -> str:
    """A table that cannot be attached gets a comment and a warning, and does not stop the others."""
    names = [name for name, wanted in config.publish.items() if wanted.enabled and not wanted.database]
    if not names:
        raise UsageError(
            f"The config has no [publish.NAME] with iceberg or delta, so {engine} has nothing to attach. "
            "Add one, and run `appendload publish`."
        )
    if twins := [name for name in names if sum(name.lower() == other.lower() for other in names) > 1]:
        raise UsageError(f"The targets {' and '.join(twins)} would be one table in {engine}. Rename one.")
    parts = []
    for name in names:
        try:
            lines = ENGINES[engine](_published(Request(config, lake, name, findings, Ledgers(lake))))
        except CannotAttach as why:
            warnings.warn(f"publish.{name} is left out. {why}", stacklevel=4)
            lines = [comment(f"Left out. {why}")]
        parts.append("\n".join([comment(f"publish.{name}"), *lines]))
    return "\n\n".join(parts) + "\n"


def _published(request: Request) -> PublishedTable:
    wanted, place = request.wanted, open_location(request)
    if wanted.iceberg:
        with extra("iceberg"):
            from appendload.export.targets.open_table.iceberg import IcebergTable
        table = IcebergTable(place)
        exists, metadata_file = table.exists, f"v{table.version}.metadata.json"
    else:
        exists, metadata_file = bool(place.store.names("_delta_log/")), None
    if not exists:
        raise CannotAttach(f"There is no table at {place.url} yet. Run `appendload publish {request.name}` first.")
    catalog = wanted.catalog or {}
    namespace, _, name = expand(catalog.get("table", "")).rpartition(".")
    return PublishedTable(
        name=request.name,
        format="iceberg" if wanted.iceberg else "delta",
        location=place.location,
        url=f"file://{place.url}" if place.store.root else place.url,
        metadata_file=metadata_file,
        catalog_type=catalog.get("type"),
        catalog_table=(namespace, name) if catalog else None,
    )
