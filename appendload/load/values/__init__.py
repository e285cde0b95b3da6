"""Converts cells to the declared types, exactly or not at all."""

from appendload.load.values.arrow import arrow_type
from appendload.load.values.converter import BatchConverter

__all__ = ["BatchConverter", "arrow_type"]
