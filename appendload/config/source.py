"""Where a feed's files or rows are fetched from. Changing these settings makes no load stale."""

import re
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from appendload.config.base import Count, Duration, Settings, Texts
from appendload.config.location import Location
from appendload.config.patterns import name_regex
from appendload.text import shown

FULL = "full"  # The folder, in `_file`, of extractions that read the whole table.
FILES_TAG, DATABASE_TAG = "<files>", "<database>"


class DatabaseTable(Settings):
    """Like a `Location` of files, it keeps its `${VAR}` until it is used, so that analysts need no password."""

    database: str = Field(min_length=1, repr=False)
    table: str | None = Field(None, min_length=1)
    query: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give either table or query")
        return self


def is_database(given: Any) -> bool:
    """Whether the value of a `source` setting names a database table rather than files."""
    if isinstance(given, dict):
        return not given.keys().isdisjoint(DatabaseTable.model_fields)
    return isinstance(given, DatabaseTable)


_FilesOrTable = Annotated[
    Annotated[Location, Tag(FILES_TAG)] | Annotated[DatabaseTable, Tag(DATABASE_TAG)],
    Discriminator(lambda given: DATABASE_TAG if is_database(given) else FILES_TAG),
]


class SourceSettings(Settings):
    location: _FilesOrTable | None = Field(alias="source")
    """None in a feed whose suppliers all have sources of their own."""
    exclude: Texts = ()
    """Globs over `_file`, for files that are never copied."""
    ready_marker: str | None = Field(None, pattern="^[^/]+$")
    settle: Duration | None = None
    watermark: str | None = None
    lookback: Count | Duration | None = None
    reconcile_every: Duration | None = None

    @field_validator("exclude")
    @classmethod
    def _check_globs(cls, globs: Texts) -> Texts:
        for glob in globs:
            if glob.startswith(("/", "./")) or glob.endswith("/"):
                meant = glob.removeprefix(".").lstrip("/") + ("**" if glob.endswith("/") else "")
                raise ValueError(f"has {shown(glob)}, which no _file can match. Write {shown(meant)}")
            try:
                re.compile(name_regex(glob))
            except re.error as error:
                raise ValueError(f"has {shown(glob)}, which is no glob: {error.msg}") from None
        return globs

    @property
    def is_database(self) -> bool:
        return isinstance(self.location, DatabaseTable)

    def excludes(self, file: str) -> bool:
        return any(re.fullmatch(name_regex(glob), file) for glob in self.exclude)
