"""`appendload.toml` as frozen, checked settings."""

from appendload.config.column import Column, plain_name
from appendload.config.contract import Contract
from appendload.config.feed import Feed
from appendload.config.file import Config, read_config
from appendload.config.location import Location
from appendload.config.outputs import Partition, Publication
from appendload.config.reading import Reading
from appendload.config.rule import Rule
from appendload.config.source import DatabaseTable
from appendload.config.suppliers import DEFAULT_SUPPLIER

__all__ = [
    "DEFAULT_SUPPLIER",
    "Column",
    "Config",
    "Contract",
    "DatabaseTable",
    "Feed",
    "Location",
    "Partition",
    "Publication",
    "Reading",
    "Rule",
    "plain_name",
    "read_config",
]
