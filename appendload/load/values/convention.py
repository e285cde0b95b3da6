"""Settles a column's decimal mark, or its order of day and month, from the column's own values."""

from appendload.load.faults import BadFile
from appendload.load.values.readings import EITHER, Readings, Refused
from appendload.text import shown

Cell = tuple[str, int]  # Text and line.


class Convention:
    def __init__(self, column: str, setting: str, choices: tuple[str, str], declared: str | None) -> None:
        self.column, self.setting, self.choices, self.declared = column, setting, choices, declared
        self.evidence: dict[str, Cell] = {}
        self.assumed: str | None = None

    @property
    def choice(self) -> str | None:
        return self.declared or next(iter(self.evidence), self.assumed)

    def observe(self, readings: Readings, cell: Cell) -> None:
        """A value that is well formed, and valid, under one convention only is evidence for it."""
        if self.declared or len(readings) != 1 or EITHER in readings:
            return
        [(choice, value)] = readings.items()
        if not isinstance(value, Refused):
            self.evidence.setdefault(choice, cell)
        if len(self.evidence) > 1:
            first, second = sorted(self.evidence.values(), key=lambda cell: cell[1])
            raise BadFile(
                f"column {self.column} is written in two ways: {shown(second[0])} here, but {shown(first[0])} at "
                f"line {first[1]}. {self._advice()}; the other values then become bad rows.",
                second[1],
            )

    def unsettled(self, readings: Readings, cell: Cell) -> BadFile:
        meanings = " or ".join(str(value) for value in readings.values() if not isinstance(value, Refused))
        either = f"could be {meanings}" if " or " in meanings else "may have a decimal mark or a thousands separator"
        return BadFile(
            f"{self.column} {shown(cell[0])} {either}, and no other value in the column settles it. {self._advice()}.",
            cell[1],
        )

    def _advice(self) -> str:
        return f'Set read.{self.setting} to "{self.choices[0]}" or "{self.choices[1]}"'
