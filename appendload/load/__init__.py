"""A load's stages: unpack, read, convert, validate and write, one record batch at a time."""

from appendload.load.conversion import Converted, Lineage
from appendload.load.pipeline import Pipeline

__all__ = ["Converted", "Lineage", "Pipeline"]
