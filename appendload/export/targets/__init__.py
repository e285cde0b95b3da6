"""The databases that can be published to. `base.py` has the interface."""

from appendload.export.targets import duckdb_file, postgres
from appendload.export.targets.base import Target

TARGETS = {"postgresql": postgres.KIND, "duckdb": duckdb_file.KIND}

__all__ = ["TARGETS", "Target"]
