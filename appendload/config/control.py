"""A feed's `control` table: the totals by which a file's trailer proves it whole."""

import re
from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from appendload.config.base import Regex, Settings
from appendload.config.column import NUMBER_KINDS, Column
from appendload.text import shown, suggestion


class Control(Settings):
    rows: Regex | None = None
    sums: dict[str, Regex] = Field(default_factory=dict)

    @property
    def patterns(self) -> dict[str, str]:
        """Each pattern, by the name of its setting."""
        rows = {} if self.rows is None else {"control.rows": self.rows}
        return rows | {f"control.sums.{name}": pattern for name, pattern in self.sums.items()}

    @model_validator(mode="after")
    def _check_patterns(self) -> Self:
        if not self.patterns:
            raise ValueError("give it rows, sums or both, such as rows = '^TRL,([0-9]+)'")
        for setting, pattern in self.patterns.items():
            if (groups := re.compile(pattern).groups) != 1:
                raise ValueError(
                    f"{setting} needs exactly one group in parentheses, around the number, but has {groups}. "
                    "Write any other group as (?:...)"
                )
        return self

    def check_columns(self, columns: Mapping[str, Column]) -> None:
        """Raises `ValueError` unless each of `sums` is a number column that is read from the file."""
        for name in self.sums:
            if name not in columns:
                raise ValueError(
                    f"control.sums names {shown(name)}, which is not a column. {suggestion(name, columns)}"
                )
            if columns[name].kind not in NUMBER_KINDS:
                raise ValueError(f"control.sums needs number columns, but {name} is a {columns[name].type}")
            if columns[name].expr:
                raise ValueError(f"control.sums needs columns that are read from the file, but {name} has an expr")
