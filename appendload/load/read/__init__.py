"""Reads a delivery's bytes as batches of cells, whatever their format."""

from appendload.load.read.cells import Cells
from appendload.load.read.formats import Member, members
from appendload.load.read.header import Headers

__all__ = ["Cells", "Headers", "Member", "members"]
