"""Settles a column's decimal mark, or its order of day and month, from the column's own values."""

from typing import Literal, NamedTuple

from appendload.formats.faults import BadFile
from appendload.load.values.meanings import UNAMBIGUOUS, BadValue, Meanings
from appendload.refusal import Fix
from appendload.text import shown


class Cell(NamedTuple):
    text: str
    line: int


class Convention:
    """One column's decimal mark or date order: as declared, else as its values show, else as the file's others do."""

    def __init__(
        self, column: str, setting: Literal["decimal", "date_order"], choices: tuple[str, str], declared: str | None
    ) -> None:
        self.column, self.setting, self.choices, self.declared = column, setting, choices, declared
        self.evidence: dict[str, Cell] = {}
        self.assumed: str | None = None
        self.is_proved: bool | None = None
        """Whether a value fits the declared choice alone. None while no value has needed the choice."""

    @property
    def choice(self) -> str | None:
        return self.declared or next(iter(self.evidence), self.assumed)

    def observe(self, meanings: Meanings, cell: Cell) -> None:
        """A value that is well formed, and valid, under one convention only is evidence for it."""
        if self.declared and self.declared in meanings and not self.is_proved:
            valid = {choice: value for choice, value in meanings.items() if not isinstance(value, BadValue)}
            if [*valid] == [self.declared] or len(set(valid.values())) > 1:
                self.is_proved = len(valid) == 1
        if self.declared or len(meanings) != 1 or UNAMBIGUOUS in meanings:
            return
        [(choice, value)] = meanings.items()
        if not isinstance(value, BadValue):
            self.evidence.setdefault(choice, cell)
        if len(self.evidence) > 1:
            first, second = sorted(self.evidence.values(), key=lambda cell: cell.line)
            raise BadFile(
                f"column {self.column} is written in two ways: {shown(second.text)} here, but {shown(first.text)} at "
                f"line {first.line}. Under either setting, the other values become bad rows.",
                second.line,
                "ambiguous_value",
                self.fixes,
            )

    def unsettled(self, meanings: Meanings, cell: Cell) -> BadFile:
        """The error for an ambiguous cell that nothing else in the file explains."""
        options = " or ".join(str(value) for value in meanings.values() if not isinstance(value, BadValue))
        problem = f"could be {options}" if " or " in options else "may have a decimal mark or a thousands separator"
        return BadFile(
            f"{self.column} {shown(cell.text)} {problem}, and no other value in the column settles it.",
            cell.line,
            "ambiguous_value",
            self.fixes,
        )

    @property
    def fixes(self) -> list[Fix]:
        return [Fix(f"read.{self.setting}", choice) for choice in self.choices]
