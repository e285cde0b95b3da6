"""Settings for what is made from the views: publish targets, aggregate tables, the API and alerts."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from appendload.config.base import Duration, Settings, Texts
from appendload.config.location import Location

TIME_UNITS = ("year", "month", "day", "hour")
_PLACES = ("database", "iceberg", "delta")
_APPLIES_TO = {
    "table": ("database",),
    "partition_by": ("iceberg", "delta"),
    "keep_snapshots": ("iceberg", "delta"),
    "catalog": ("iceberg",),
}


class Partition(NamedTuple):
    """One entry of a publication's `partition_by`: a column's own value, or its year, month, day or hour."""

    column: str
    unit: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Partition":
        found = re.fullmatch(rf"({'|'.join(TIME_UNITS)})\((.+)\)", text.strip(), re.IGNORECASE)
        return cls(found[2].strip(), found[1].lower()) if found else cls(text)

    @property
    def field_name(self) -> str:
        """Its name in Iceberg's partition spec."""
        return f"{self.column}_{self.unit}" if self.unit else self.column

    def __str__(self) -> str:
        return f"{self.unit}({self.column})" if self.unit else self.column


def _as_text(given: Any) -> Any:
    return str(given).lower() if isinstance(given, bool | int) else given


class Publication(Settings):
    view: str = Field(alias="from")
    enabled: bool = True
    database: str = Field("", min_length=1, repr=False)
    table: str = Field("", min_length=1)
    key: Texts = ()
    iceberg: Location | None = None
    delta: Location | None = None
    partition_by: Texts = ()
    catalog: dict[str, Annotated[str, BeforeValidator(_as_text)]] | None = Field(None, repr=False)
    """`type`, `table` (NAMESPACE.NAME), and any of PyIceberg's properties for that type of catalog."""
    keep_snapshots: Duration = "7d"
    hold_on: Texts = ()

    @field_validator("iceberg", "delta")
    @classmethod
    def _check_place(cls, place: Location) -> Location:
        if place.scheme and not place.is_s3:
            raise ValueError("must be s3://bucket/path or a local path")
        return place

    @field_validator("catalog")
    @classmethod
    def _check_catalog(cls, catalog: dict[str, str]) -> dict[str, str]:
        if catalog.get("type") not in ("glue", "rest"):
            raise ValueError('needs type = "glue" or type = "rest"')
        if not re.fullmatch(r"[^.]+(\.[^.]+)+|.*\$\{.*", catalog.get("table", "")):
            raise ValueError('needs table = "NAMESPACE.NAME"')
        if catalog["type"] == "rest" and not catalog.get("uri"):
            raise ValueError("needs the uri of the REST catalog")
        return catalog

    @model_validator(mode="after")
    def _check(self) -> Self:
        places = [place for place in _PLACES if getattr(self, place)]
        if len(places) != 1:
            raise ValueError("give exactly one of database, iceberg and delta")
        if self.database and not self.table:
            raise ValueError("table is required with database")
        for setting, kinds in _APPLIES_TO.items():
            if setting in self.model_fields_set and places[0] not in kinds:
                raise ValueError(f"{setting} applies only to {' and '.join(kinds)}")
        if len({partition.column.lower() for partition in self.partitions}) < len(self.partitions):
            raise ValueError("partition_by may use each column only once")
        return self

    @property
    def partitions(self) -> list[Partition]:
        return [Partition.parse(text) for text in self.partition_by]


class Aggregate(Settings):
    partition_by: str | None = None


class Alerts(Settings):
    webhook: str = Field(default="", repr=False)
    heartbeat: str = Field(default="", repr=False)
    values: bool = False


class Api(Settings):
    relations: Texts = ()
    values: bool = False
    """Whether the status page shows cells of feeds that are not served."""
