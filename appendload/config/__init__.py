"""`appendload.toml` as frozen, checked settings."""

from appendload.config.column import Column, plain_name
from appendload.config.database import Publication, Table
from appendload.config.feed import Feed
from appendload.config.file import Config, read_config
from appendload.config.location import Location
from appendload.config.reading import Reading

__all__ = ["Column", "Config", "Feed", "Location", "Publication", "Reading", "Table", "plain_name", "read_config"]
