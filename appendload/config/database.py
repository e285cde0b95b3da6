"""Tables in a database: as a feed's source, and as a target to publish to."""

from typing import Self

from pydantic import Field, model_validator

from appendload.config.base import Settings, Texts

FULL = "full"  # The folder, in `_file`, of extractions that read the whole table.


class Table(Settings):
    """`database` keeps its `${VAR}` until it is used, so that only those who connect need the password."""

    database: str = Field(min_length=1, repr=False)
    table: str | None = Field(None, min_length=1)
    query: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give either table or query")
        return self


class Publication(Settings):
    view: str = Field(alias="from")
    database: str = Field(min_length=1, repr=False)
    table: str = Field(min_length=1)
    key: Texts = ()
