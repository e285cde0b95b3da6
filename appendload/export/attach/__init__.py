"""The statements that attach published Iceberg and Delta tables in another engine."""

import re
import warnings

from appendload.config import Config
from appendload.config.variables import expand
from appendload.errors import UsageError
from appendload.export.attach.engines import ENGINES
from appendload.export.attach.table import CannotAttach, PublishedTable, comment
from appendload.store import open_lake

__all__ = ["ENGINES", "attach_script"]


def attach_script(config: Config, engine: str) -> str:
    """A table that cannot be attached gets a comment and a warning, and does not stop the others."""
    names = [name for name, wanted in config.publish.items() if wanted.iceberg or wanted.delta]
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
            lines = ENGINES[engine](_published(config, name))
        except CannotAttach as why:
            warnings.warn(f"publish.{name} is left out. {why}", stacklevel=4)
            lines = [comment(f"Left out. {why}")]
        parts.append("\n".join([comment(f"publish.{name}"), *lines]))
    return "\n\n".join(parts) + "\n"


def _published(config: Config, name: str) -> PublishedTable:
    wanted = config.publish[name]
    given = wanted.iceberg or wanted.delta
    assert given
    location = given.expanded()
    store = open_lake(location, config.folder).store
    metadata_file = None
    if wanted.iceberg:
        found = [int(m[1]) for n in store.names("metadata/") if (m := re.fullmatch(r"v(\d+)\.metadata\.json", n))]
        metadata_file = f"v{max(found)}.metadata.json" if found else None
    if not (metadata_file if wanted.iceberg else store.names("_delta_log/")):
        raise CannotAttach(f"There is no table at {store.url} yet. Run `appendload publish {name}` first.")
    catalog = wanted.catalog or {}
    namespace, _, table = expand(catalog.get("table", "")).rpartition(".")
    return PublishedTable(
        name=name,
        format="iceberg" if wanted.iceberg else "delta",
        location=location,
        url=f"file://{store.root.resolve()}" if store.root else store.url.rstrip("/"),
        metadata_file=metadata_file,
        catalog_type=catalog.get("type"),
        catalog_table=(namespace, table) if catalog else None,
    )
