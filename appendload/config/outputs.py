"""Settings for what is made from the views: publish targets, aggregate tables and the API."""

from pydantic import Field

from appendload.config.base import Settings, Texts


class Publication(Settings):
    view: str = Field(alias="from")
    database: str = Field(min_length=1, repr=False)
    table: str = Field(min_length=1)
    key: Texts = ()


class Aggregate(Settings):
    partition_by: str | None = None


class Api(Settings):
    relations: Texts = ()
