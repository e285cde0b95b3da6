"""Builds, finds and validates checkpoints: caches of the winners of a named set of loads.

Every decision here is asked of the SQL in `views/checkpoints/`.
"""

from appendload.checkpoint.find import CheckpointedFeed
from appendload.checkpoint.past import Past
from appendload.checkpoint.shortcut import shortcut

__all__ = ["CheckpointedFeed", "Past", "shortcut"]
