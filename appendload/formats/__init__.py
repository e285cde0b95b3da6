"""Reads a delivery's bytes as batches of cells, whatever their format."""

from appendload.formats.cells import Cells
from appendload.formats.file_reader import Member, members
from appendload.formats.header import Headers

__all__ = ["Cells", "Headers", "Member", "members"]
