"""How much harm a problem does now. Problems are shown in this order, everywhere."""

from enum import IntEnum


class Harm(IntEnum):
    WRONG = 1
    """The table may be wrong or cannot be read, or something is held."""
    STALE = 2
    """The table lacks what should have come."""
    NOTE = 3
    HISTORY = 4
    """Later deliveries have mended it."""
