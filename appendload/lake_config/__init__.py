"""The config as the lake records it: what is stored, when a config is outdated, and how it is read back."""

from appendload.lake_config.reading import config_in_lake, config_known_at, open_by_address
from appendload.lake_config.stored_form import fingerprint

__all__ = ["config_in_lake", "config_known_at", "fingerprint", "open_by_address"]
