"""Builds, finds and validates checkpoints: caches of the winners of a named set of loads.

Every decision here is asked of the SQL in `views/checkpoints/`.
"""

from appendload.query.checkpoints.current import shortcut
from appendload.query.checkpoints.find import candidates
from appendload.query.checkpoints.past import as_of_steps, history_steps, interval_steps
from appendload.query.checkpoints.plain import plain_rule

__all__ = ["as_of_steps", "candidates", "history_steps", "interval_steps", "plain_rule", "shortcut"]
