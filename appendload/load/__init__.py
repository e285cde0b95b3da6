"""Read, type, validate and write Parquet, one record batch at a time."""

from appendload.load.delivery import load_delivery
from appendload.load.pipeline import Converted, Lineage, Pipeline

__all__ = ["Converted", "Lineage", "Pipeline", "load_delivery"]
