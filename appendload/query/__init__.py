"""Binds the SQL in `views/` to a lake, in one DuckDB connection."""

from appendload.query.checkpoints import candidates, plain_rule, shortcut
from appendload.query.feed_queries import FeedQueries
from appendload.query.group import Group
from appendload.query.session import FindingsView, Session

__all__ = ["FeedQueries", "FindingsView", "Group", "Session", "candidates", "plain_rule", "shortcut"]
