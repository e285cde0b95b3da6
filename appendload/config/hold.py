"""A feed's `hold` table: when a delivery is in doubt. What it leaves out is learned from each supplier's past."""

from typing import Any, Literal

from pydantic import model_validator

from appendload.config.base import Count, Duration, Percent, Settings

Off = Literal["off"]


class Hold(Settings):
    shrink: Count | Percent | Off | None = None
    deletes: Count | Percent | Off | None = None
    overlap: Percent | Off | None = None
    ahead: Duration | Off | None = None
    old_files: Off | None = None
    rewrites: Off | None = None
    strays: Off | None = None
    min_rows: Count = 20

    @model_validator(mode="before")
    @classmethod
    def _switch_all_off(cls, given: Any) -> Any:
        is_off = given is False or given == "off"
        return {name: "off" for name in cls.model_fields if name != "min_rows"} if is_off else given

    @property
    def is_off(self) -> bool:
        return set(self.model_dump(exclude={"min_rows"}).values()) == {"off"}
