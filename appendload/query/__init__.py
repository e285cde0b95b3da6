"""Binds the SQL in `views/` to a lake, in one DuckDB connection."""

from appendload.query.feed_views import FeedViews, GroupViews
from appendload.query.session import FindingsView, Session

__all__ = ["FeedViews", "FindingsView", "GroupViews", "Session"]
