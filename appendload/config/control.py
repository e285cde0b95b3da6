"""A feed's `control` table: the totals by which a file's trailer proves it whole."""

from pydantic import Field

from appendload.config.base import Regex, Settings


class Control(Settings):
    rows: Regex | None = None
    sums: dict[str, Regex] = Field(default_factory=dict)
