"""An append-only lakehouse loader. The names in `__all__` and the types in `results` are the public interface."""

import logging

from appendload.errors import AppendloadError, DataError, StoreError, UsageError
from appendload.project import Project, connect
from appendload.report import Outcome, Report

__all__ = ["AppendloadError", "DataError", "Outcome", "Project", "Report", "StoreError", "UsageError", "connect"]

# Without a handler, Python would print warnings that the caller also gets in a `Report`.
logging.getLogger(__name__).addHandler(logging.NullHandler())
