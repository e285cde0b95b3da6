"""Recognises what may lie between a header and the first record: a rule of dashes, or a row of units."""

import re
from collections.abc import Sequence

from appendload.formats.rows.shapes import Line, Profile, Shape, Verdict

_RULE = re.compile(r"[-=_+:|─═ ]+")
_UNIT = re.compile(
    r"[(\[].*[^\W\d].*[)\]]|.{0,12}[%‰°µ²³$€£¥].{0,8}|[^\W\d]{1,6}[23]?/[^\W\d]{1,6}\^?[23]?|deg(rees?)?[ _]?\w{0,7}"
    r"|[kcmnMGh]?(m[23]?|g|s|l|L|t|V|A|W|Wh|Hz|Pa|J|N|B|bar)|[CFKh]|min|ft|lbs?|mph|rpm|pp[mb]|psi|pcs|UTC|USD|EUR|GBP"
)


def is_rule(cells: Sequence[str], names: Sequence[str] = ()) -> bool:
    """Whether the cells are only a line drawn across the table. Dashes that stand for empty cells are not."""
    if cells and cells[0][:1].isalnum():
        return False
    drawn = [cell for cell in cells if cell]
    if not drawn or not all(_RULE.fullmatch(cell) for cell in drawn):
        return False
    longest = max(map(len, drawn))
    return longest > 2 or (longest > 1 and underlines(cells, names))


def underlines(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Whether each cell is a line as long as its column's name."""
    drawn = [cell for cell in cells if cell]
    return all(map(_RULE.fullmatch, drawn)) and list(map(len, drawn)) == [len(name) for name in names if name]


def judge_units(line: Line, profile: Profile) -> Verdict:
    """Judges a first row that has words in every column where the records have numbers.

    It is left out if the words look like units. It is doubtful if they could as well be a record's bad values.
    """
    misfits = profile.misfits(line)
    measures = [place for place in misfits if profile.shapes[place] is Shape.NUMBER]
    if not measures or profile.has_wrong_width(line) or any(line.shapes[at] is not Shape.TEXT for at in line.filled):
        return Verdict.RECORD
    if not all(any(cell != line.cells[place] for cell in profile.values(place, line)) for place in measures[:1]):
        return Verdict.RECORD
    units = {place for place in line.filled if len(line.cells[place]) < 40 and _UNIT.fullmatch(line.cells[place])}
    named = [place for place in line.filled if place not in misfits and place not in units]
    if any(place in units for place in measures) and line.filled != [0]:
        if not named and 2 * len(units) >= len(measures):
            return Verdict.LEFT_OUT
        return Verdict.DOUBTFUL
    varied = len({line.cells[place] for place in misfits}) > 1
    refused = len(measures) > 1 and profile.cannot_load(line)
    return Verdict.DOUBTFUL if varied or refused or 0 not in line.filled else Verdict.RECORD
