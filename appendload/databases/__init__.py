"""Connects to databases, and words their errors without their passwords."""

from appendload.databases.address import Address
from appendload.databases.postgres import Postgres

__all__ = ["Address", "Postgres"]
