"""Builds, finds and validates checkpoints: caches of the winners of a named set of loads.

Every decision here is asked of the SQL in `views/checkpoints/`.
"""

from appendload.query.checkpoints.find import CheckpointedFeed
from appendload.query.checkpoints.past import Past
from appendload.query.checkpoints.shortcut import shortcut

__all__ = ["CheckpointedFeed", "Past", "shortcut"]
