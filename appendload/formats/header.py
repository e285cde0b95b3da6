"""Matches a file's headers to the declared columns."""

from collections import defaultdict
from collections.abc import Sequence

from appendload.config import Contract, plain_name
from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.refusal import Fix
from appendload.text import shown, some


class Headers:
    """Knows the headers that each declared column may have. `wanted` holds the columns that are read from files."""

    def __init__(self, contract: Contract, by_alias_only: bool = False) -> None:
        self.contract = contract
        self.wanted = {name: column for name, column in contract.columns.items() if not column.expr}
        self.wants_undeclared = False
        """Whether `Cells.source` needs the fields that cost extra to read: ORC's other columns, and parents' fields."""
        self.not_records: dict[str, list[int]] = {}
        """By sheet, the totals and remarks of a table that has lost the rows by which they could be told."""
        self.overlooks_doubts = False
        """An erasure has to get through a file, whatever its lines may be."""
        self._exact: dict[str, list[str]] = defaultdict(list)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for name, column in self.wanted.items():
            for spelling in column.aliases if by_alias_only else (name, *column.aliases):
                self._exact[spelling].append(name)
                self._loose[plain_name(spelling)].append(name)

    def doubt(self, refusal: BadFile) -> None:
        """For a file that can be read in two ways, which give different rows."""
        if not self.overlooks_doubts:
            raise refusal

    def columns_for(self, header: str) -> set[str]:
        """The declared columns that this header can be."""
        return set(self._exact.get(header.strip()) or self._loose.get(plain_name(header[:500]), []))

    def score(self, cells: Sequence[str]) -> int:
        """How many declared columns a line names."""
        return len(set().union(*map(self.columns_for, cells[: limits.COLUMNS])))

    def places(self, headers: Sequence[str], line: int | None = None) -> dict[str, int]:
        """The index among `headers` of each declared column that is there. Raises `BadFile` if one is ambiguous."""
        if len(headers) > limits.COLUMNS:
            raise BadFile(
                f"it has more than {limits.COLUMNS:,} columns, which is the limit. {ASK_SUPPLIER}.", line, code="limit"
            )
        candidates: dict[str, list[int]] = defaultdict(list)
        for place, header in enumerate(headers):
            columns_for = self.columns_for(header)
            if len(columns_for) > 1 and header.strip() not in self._exact:
                raise BadFile(
                    f"header {shown(header)} could be {some(sorted(columns_for))}.",
                    line,
                    "ambiguous_column",
                    [Fix(f"columns.{name}.aliases", [header]) for name in sorted(columns_for)],
                )
            for name in columns_for:
                candidates[name].append(place)
        return {
            name: self._choose_place(name, candidates[name], headers, line)
            for name in self.wanted
            if name in candidates
        }

    def _choose_place(self, name: str, places: list[int], headers: Sequence[str], line: int | None) -> int:
        aliases = self.wanted[name].aliases
        by_alias = [place for place in places if headers[place].strip() in aliases]
        by_name = [place for place in places if headers[place].strip() == name and name not in aliases]
        if len(places) > 1 and (len(by_alias) != 1 or by_name):
            raise BadFile(
                f"column {name} is there more than once, as {some(shown(headers[place]) for place in places)}. "
                f"{ASK_SUPPLIER}.",
                line,
                "ambiguous_column",
                [Fix(f"columns.{name}.aliases", when="to only the right one, if the spellings differ")],
            )
        return (by_alias or places)[0]

    def check(
        self, found: Sequence[str], headers: Sequence[str], extra: Sequence[str], notes: Notes, line: int | None = None
    ) -> None:
        """Apply `optional` and `extra_columns`."""
        missing = [name for name, column in self.wanted.items() if name not in found and not column.optional]
        if missing or not found:
            noun, column = "column" if len(missing) == 1 else "columns", f"columns.{next(iter(missing or self.wanted))}"
            raise BadFile(
                f"it lacks the {noun} {some(missing or self.wanted, 10)}. "
                f"Its headers are {some(map(shown, headers), 15) or 'missing'}.",
                line,
                "missing_column",
                [Fix(f"{column}.aliases", when="to the file's spelling"), Fix(f"{column}.optional", True)],
            )
        if extra and self.contract.extra_columns != "ignore":
            undeclared = f"undeclared columns: {some(map(shown, extra), 8)}."
            if self.contract.extra_columns == "fail":
                raise BadFile(
                    f"it has {undeclared}",
                    line,
                    "extra_column",
                    [Fix("columns", when="to declare them"), Fix("extra_columns", "ignore")],
                )
            absent = [name for name in self.wanted if name not in found]
            # As an optional column it would be null, and overwrite what earlier files said. But where the config leaves
            # out many columns, an undeclared one is no sign.
            if absent and len(extra) <= len(absent) + 2:
                problem = f"it lacks {some(absent, 10)}, which may have been renamed, since it has {undeclared}"
                fixes = [
                    Fix(f"columns.{absent[0]}.aliases", [*self.wanted[absent[0]].aliases, extra[0]], "if it was"),
                    Fix("extra_columns", "ignore", "if not"),
                ]
                self.doubt(BadFile(problem, line, "ambiguous_column", fixes))
            notes.warn(f'{undeclared} They stay in the raw copy. Declare them, or set extra_columns = "ignore".')

    def match(self, headers: Sequence[str], notes: Notes, line: int | None = None) -> dict[str, int]:
        """As `places`, but also checks for missing and extra columns, and records them in the notes."""
        places = self.places(headers, line)
        used = set(places.values())
        extra = [header for place, header in enumerate(headers) if place not in used and header.strip()]
        self.check(list(places), headers, extra, notes, line)
        self.record({name: headers[place] for name, place in places.items()}, extra, notes)
        return places

    def record(self, spellings: dict[str, str], extra: Sequence[str], notes: Notes) -> None:
        if renamed := {name: header[:200] for name, header in spellings.items() if header != name}:
            notes.detected["headers"] = renamed
        if extra:
            notes.detected["extra_columns"] = [header[:200] for header in extra[:100]]
        if absent := [name for name in self.wanted if name not in spellings]:
            notes.detected["absent_columns"] = absent
