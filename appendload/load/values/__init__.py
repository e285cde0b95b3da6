"""Converts cells to the declared types, exactly or not at all."""

from appendload.load.values.arrow import arrow_type
from appendload.load.values.typist import Typist

__all__ = ["Typist", "arrow_type"]
