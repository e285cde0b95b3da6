"""What has changed in a feed's current rows since a cursor."""

from appendload.export.changes.cursor import StartAgain
from appendload.export.changes.feed_changes import FeedChanges, Sides

__all__ = ["FeedChanges", "Sides", "StartAgain"]
