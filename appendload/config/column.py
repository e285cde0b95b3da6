"""One declared column."""

import re
import unicodedata
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError, field_validator, model_validator

from appendload.config.base import Settings, Texts
from appendload.text import shown, suggestion

# Kind -> its DuckDB type, and the Python type of its `min`, `max` and `isin`.
_KINDS: dict[str, tuple[str, type]] = {
    "string": ("varchar", str),
    "int": ("bigint", int),
    "float": ("double", float),
    "decimal": ("decimal", Decimal),
    "bool": ("boolean", bool),
    "date": ("date", date),
    "timestamp": ("timestamp", datetime),
    "timestamptz": ("timestamptz", datetime),
}
TIME_KINDS = ("date", "timestamp", "timestamptz")
NUMBER_KINDS = ("int", "float", "decimal")
EPOCH_FORMATS = ("epoch_days", "epoch_s", "epoch_ms", "epoch_us", "excel")


def plain_name(header: str) -> str:
    """A header without its case, spacing and punctuation. `%` stays: "Margin %" is not "Margin"."""
    folded = unicodedata.normalize("NFKC", header).casefold()
    return "".join(c for c in folded if c == "%" or unicodedata.category(c)[0] in "LNM") or folded.strip()


class Column(Settings):
    type: str
    nullable: bool | None = None
    optional: bool = False
    aliases: Texts = ()
    formats: Texts = ()
    nulls: Texts = ()
    min: Any = None
    max: Any = None
    isin: tuple[Any, ...] | None = None
    pattern: str | None = None
    expr: str | None = None
    truncate: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    @field_validator("type")
    @classmethod
    def _known_type(cls, text: str) -> str:
        text = text.replace(" ", "").lower()
        if text.startswith("decimal"):
            found = re.fullmatch(r"decimal\(([0-9]+),([0-9]+)\)", text)
            if not found or not 1 <= int(found[1]) <= 38 or int(found[2]) > int(found[1]):
                raise ValueError("write decimal(p,s): p digits in all (1 to 38), s of them after the point")
        elif text not in _KINDS:
            raise ValueError(f"unknown type {shown(text)}. {suggestion(text, _KINDS)}")
        return text

    @model_validator(mode="after")
    def _check(self) -> Self:
        for value in (self.min, self.max, *(self.isin or ())):
            if value is not None:
                self.typed(value)
        if self.pattern is not None and self.kind != "string":
            raise ValueError("pattern applies only to a string column")
        if self.formats and self.kind not in TIME_KINDS:
            raise ValueError("formats applies only to a date or time column")
        if self.truncate and self.kind not in ("timestamp", "timestamptz"):
            raise ValueError("truncate applies only to a timestamp or timestamptz column")
        if len(counts := [spelling for spelling in EPOCH_FORMATS if spelling in self.formats]) > 1:
            raise ValueError(f"a number could be {' or '.join(counts)}, so formats takes only one of them")
        for spelling in self.formats:
            if spelling in EPOCH_FORMATS:
                continue
            if "%" not in spelling:
                raise ValueError(
                    f"format {shown(spelling)} needs a year and a month in strptime codes, such as %Y-%m-%d, "
                    f"or must be one of {', '.join(EPOCH_FORMATS)}"
                )
            if re.search("%[^YymdjbBaAHIMSfpz%]", spelling.replace("%%", "") + " ") or not all(
                re.search(part, spelling) for part in ("%[Yy]", "%[mbBj]")
            ):
                raise ValueError(f"format {shown(spelling)} needs a year and a month, in strptime codes other than %Z")
        if self.expr and (self.aliases or self.optional):
            raise ValueError("a column with expr is not read from the file, so it takes no aliases or optional")
        return self

    @property
    def kind(self) -> str:
        return self.type.partition("(")[0]

    @property
    def epoch_format(self) -> str | None:
        """The one of `formats` that reads a time from a number."""
        return next((spelling for spelling in self.formats if spelling in EPOCH_FORMATS), None)

    @property
    def digits(self) -> tuple[int, int]:
        """A decimal's precision and scale."""
        precision, scale = re.findall("[0-9]+", self.type)
        return int(precision), int(scale)

    @property
    def sql_type(self) -> str:
        return self.type if self.kind == "decimal" else _KINDS[self.kind][0]

    def typed(self, value: Any) -> Any:
        """A value from the config as this column's Python type."""
        try:
            return TypeAdapter(_KINDS[self.kind][1]).validate_python(value)
        except ValidationError:
            raise ValueError(f"{shown(value)} is not of type {self.type}") from None
