"""An append-only lakehouse loader. The names in `__all__` are the whole public interface."""

from appendload.errors import AppendloadError, DataError, StoreError, UsageError
from appendload.project import Project, connect
from appendload.report import Outcome, Report

__all__ = ["AppendloadError", "DataError", "Outcome", "Project", "Report", "StoreError", "UsageError", "connect"]
