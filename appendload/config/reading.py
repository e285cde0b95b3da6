"""A feed's `read` table. Whatever it leaves out is detected from each file."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from appendload.config.base import Regex, Settings, Texts
from appendload.text import shown


class Unpivot(Settings):
    """Each cell under a header that is no declared column's becomes a row."""

    names: str
    """The column that gets the header."""
    values: str
    """The column that gets the cell."""
    skip: Regex | None = None
    """The headers whose columns are left out."""
    keep: Regex | None = None
    """The headers that only look like a total's."""


class Reading(Settings):
    # The names in `formats.registry.FORMATS`. Config may not import that, so a test keeps the two equal.
    format: Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "xls", "xml", "html", "avro", "orc"] | None = None
    encoding: Texts = ()
    delimiter: str | None = Field(default=None, pattern=r"^[^\x00\r\n]{1,8}$")
    quote: str = Field(default='"', pattern=r"^[!-~]?$")
    header: bool = True
    footer: Regex | None = None
    short_rows: Literal["reject", "pad"] = "reject"
    nulls: Texts = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    sheet: str | int | None = None
    records: str | None = None
    require_final_newline: bool = False
    max_unpacked_mb: int | None = Field(default=None, gt=0)
    member: str | None = Field(default=None, min_length=1)
    widths: tuple[Annotated[int, Field(gt=0, strict=True)], ...] = ()
    escape: str | None = Field(default=None, pattern=r"^[!-~]?$")
    skip: Regex | None = None
    multiline: bool = False
    unpivot: Unpivot | None = None

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.widths and (self.delimiter or self.escape or self.quote not in ('"', "")):
            raise ValueError("fixed-width text has no delimiter, quote or escape. Remove those, or remove widths")
        if self.widths and self.format not in (None, "csv"):
            raise ValueError(f'widths is for fixed-width text, but format is "{self.format}". Remove one of them')
        if self.escape and self.escape.isalnum():
            raise ValueError("escape cannot be a letter or a digit. For a backslash, write escape = '\\'")
        if self.escape and self.escape in (self.delimiter or ""):
            raise ValueError("escape cannot be part of the delimiter. Change one of them")
        if self.quote and len(self.delimiter or "") > 1 and self.quote in (self.delimiter or ""):
            raise ValueError('quote cannot be part of the delimiter. Change one of them, or set quote = ""')
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encodings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            try:
                "".encode(name)
            except LookupError:
                raise ValueError(f'unknown encoding {shown(name)}. Use a name such as "utf-8" or "cp1252"') from None
        return tuple(codecs.lookup(name).name for name in names)
