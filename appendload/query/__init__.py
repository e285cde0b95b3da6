"""Binds the SQL in `views/` to a lake."""

from appendload.query.session import Session

__all__ = ["Session"]
