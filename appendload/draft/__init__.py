"""Drafts a feed's config from its real files."""

from appendload.draft.write import draft_config

__all__ = ["draft_config"]
