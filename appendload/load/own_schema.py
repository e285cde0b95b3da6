"""Imports the user's own pandera schema."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from appendload import hashes
from appendload.errors import UsageError


def import_schema(reference: str, folder: Path) -> Any:
    """`module:Name`, looked for beside the config first and then among installed packages."""
    import pandera.pyarrow as pandera

    module_name, _, attribute = reference.partition(":")
    beside = folder.joinpath(*module_name.split(".")).with_suffix(".py")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        # Two projects in one process may each have a `schemas.py`.
        spec = importlib.util.spec_from_file_location(f"_appendload_{hashes.of_value(str(beside))}", beside)
        if beside.is_file() and spec and spec.loader:
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(module_name)
        schema = getattr(module, attribute)
        if isinstance(schema, type) and issubclass(schema, pandera.DataFrameModel):
            schema = schema.to_schema()
    except Exception as error:
        raise UsageError(f"schema {reference} could not be imported: {type(error).__name__}: {error}") from None
    if not isinstance(schema, pandera.DataFrameSchema):
        raise UsageError(f"schema {reference} must be a DataFrameSchema or DataFrameModel from pandera.pyarrow.")
    return schema
