"""Copies what suppliers have into the lake's `raw/`."""

from appendload.extract.copy import NotCopied, copy_file, record_copy
from appendload.extract.listing import Offer, Supplier

__all__ = ["NotCopied", "Offer", "Supplier", "copy_file", "record_copy"]
