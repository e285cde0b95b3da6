"""Weighs the evidence that a line is a total: its label, its sums and its shape. No one of them is enough."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from appendload.formats.rows.shapes import Label, Line, Profile, Shape, Verdict, subject_of
from appendload.formats.rows.sums import Agreement

_EVERYTHING = re.compile(r"\W*(all( \w+)?|alle|tous|todos|overall)\W*|\*", re.I)
_MANY_ROWS = 10  # A record is hardly ever the sum of this many others.


@dataclass(frozen=True)
class Evidence:
    """What is known of a line besides its own cells."""

    sums: Agreement
    neighbour: Line | None
    """The nearest record among those that it would be the total of."""
    rare_gaps: list[int]
    """Those of its gaps that the records hardly ever have."""
    after_totals: bool
    """Whether the table has had a total already."""
    records: int


def may_be_total(line: Line, profile: Profile) -> bool:
    """Whether its sums are worth working out: it has a label, or figures with at most a name before them."""
    if line.label[0]:
        return True
    named_only = not line.words or (len(line.words) == 1 and line.shapes[line.words[0]] is Shape.TEXT)
    return (
        named_only
        and bool(line.numbers)
        and line.shapes[0] is not Shape.NUMBER
        and not any(line.cells[profile.count :])
    )


def judge_total(line: Line, profile: Profile, evidence: Evidence, at_edge: bool) -> Verdict:
    """`at_edge` says that no record comes after the line, or that none comes before it."""
    label, place = line.label
    if not label:
        return _judge_unlabelled(line, profile, evidence, at_edge)
    sums, neighbour = evidence.sums, evidence.neighbour
    others = [other for other in line.words if other != place and line.cells[other] != line.cells[place]]
    others = [other for other in others if not (sums.rows and _EVERYTHING.fullmatch(line.cells[other]))]
    if label is Label.PHRASE and neighbour and subject_of(line.cells[place]) in neighbour.cells[: place + 1]:
        label = Label.PLAIN if sums.rows else label
    misplaced, cut_short = place in profile.misfits(line), profile.has_wrong_width(line)
    if misplaced and place in profile.typed and (sums.rows or (at_edge and label >= Label.BARE)):
        return Verdict.LEFT_OUT
    if not others and misplaced and (sums.rows or at_edge or label >= Label.BARE):
        return Verdict.LEFT_OUT
    if not others and cut_short and line.numbers and (sums.rows or label >= Label.BARE or "_" in line.cells[place]):
        return Verdict.LEFT_OUT
    if not line.numbers:
        return Verdict.UNCLEAR if at_edge and label >= Label.BARE and not others and line.index else Verdict.RECORD
    # A total may repeat its group's name or currency. A record has values of its own.
    repeats = all(neighbour and line.cells[other : other + 1] == neighbour.cells[other : other + 1] for other in others)
    if label is Label.PLAIN:
        return _judge_plain(line, profile, evidence, at_edge, bool(others), repeats)
    # One small figure that agrees while another differs is chance, such as the ids 1, 2 and 3.
    by_chance = not sums.in_all_columns and sums.digits < 3
    like_a_record = line.shapes[0] is Shape.NUMBER or (label is Label.PHRASE and not profile.gaps(line))
    if sums.rows and not (by_chance and like_a_record):
        return _judge_agreeing(line, profile, evidence, at_edge, bool(others), repeats)
    return Verdict.RECORD if others else _judge_differing(line, evidence, at_edge)


def missing_date(line: Line, profile: Profile) -> int | None:
    """The column where the records have a date and the line has none, if it is only a caption and figures."""
    if not line.words or line.label[0] or not may_be_total(line, profile):
        return None
    return next((place for place in profile.gaps(line) if profile.shapes[place] is Shape.DATE), None)


def judge_together(lines: Sequence[Line], profile: Profile, add_up: bool) -> Verdict:
    """Judges last lines that all have labels, such as a total for each currency.

    `add_up` says that between them they have the sum of the records.
    """
    if len(lines) < 2:
        return Verdict.RECORD
    if all(profile.gaps(line) for line in lines) and profile.records[0].index < lines[0].index:
        return Verdict.LEFT_OUT if add_up else Verdict.UNCLEAR
    return Verdict.UNCLEAR if add_up and len({line.cells[line.label[1]][:5] for line in lines}) == 1 else Verdict.RECORD


def _judge_plain(
    line: Line, profile: Profile, evidence: Evidence, at_edge: bool, has_others: bool, repeats: bool
) -> Verdict:
    """A line with a label that is hardly a name, such as "Subtotal"."""
    if profile.gaps(line):
        if evidence.sums.rows or not has_others or (repeats and (at_edge or evidence.after_totals)):
            return Verdict.LEFT_OUT
        return Verdict.UNCLEAR if at_edge or repeats else Verdict.DOUBTFUL
    has_own_id = line.shapes[0] in (Shape.NUMBER, Shape.DATE)
    if evidence.sums.rows:
        return Verdict.LEFT_OUT if repeats and not has_own_id else Verdict.UNCLEAR
    if has_own_id or not repeats:
        return Verdict.RECORD
    if at_edge:
        return Verdict.LEFT_OUT if evidence.after_totals or not has_others else Verdict.UNCLEAR
    return Verdict.DOUBTFUL


def _judge_agreeing(
    line: Line, profile: Profile, evidence: Evidence, at_edge: bool, has_others: bool, repeats: bool
) -> Verdict:
    """A line whose label could be a name, and whose figures are sums."""
    sums, bare, gaps = evidence.sums, line.label[0] is Label.BARE, profile.gaps(line)
    if not repeats:
        return (
            Verdict.UNCLEAR if sums.rows > 1 and (sums.digits >= 5 or (bare and evidence.rare_gaps)) else Verdict.RECORD
        )
    if evidence.after_totals or (evidence.rare_gaps and (bare or sums.rows > 1)):
        return Verdict.LEFT_OUT
    if sums.rows == 1:
        return Verdict.UNCLEAR if bare and at_edge and not has_others else Verdict.RECORD
    has_own_id = line.shapes[0] in (Shape.NUMBER, Shape.DATE)
    if (gaps or not (has_others or has_own_id)) and (sums.digits >= 4 or (bare and at_edge and sums.in_all_columns)):
        return Verdict.LEFT_OUT
    if sums.largest >= 10 or sums.digits > 1 or (bare and has_others and line.label[1] > 0):
        return Verdict.UNCLEAR
    return Verdict.DOUBTFUL if bare else Verdict.RECORD


def _judge_differing(line: Line, evidence: Evidence, at_edge: bool) -> Verdict:
    """A line with only figures and a label that could be a name. The figures are not known to be sums."""
    sums, gaps = evidence.sums, evidence.rare_gaps
    more = line.after_blank or evidence.after_totals or not sums.known
    if line.label[0] is Label.PHRASE:
        return Verdict.UNCLEAR if at_edge and gaps and (more or 0 in gaps) else Verdict.RECORD
    if line.shapes[0] in (Shape.NUMBER, Shape.DATE) and not gaps:
        return Verdict.RECORD
    if not at_edge:
        return Verdict.RECORD if not gaps else Verdict.UNCLEAR if evidence.after_totals else Verdict.DOUBTFUL
    if gaps and (more or (len(gaps) > 1 and not sums.too_small)):
        return Verdict.LEFT_OUT
    if gaps:
        return Verdict.DOUBTFUL if sums.too_small and len(gaps) == 1 else Verdict.UNCLEAR
    if more or evidence.records == 1:
        return Verdict.UNCLEAR
    return Verdict.RECORD if sums.too_small or not evidence.records else Verdict.DOUBTFUL


def _judge_unlabelled(line: Line, profile: Profile, evidence: Evidence, at_edge: bool) -> Verdict:
    """A line with no label, or with one in words that are not known here."""
    sums, gaps, misplaced = evidence.sums, evidence.rare_gaps, profile.misfits(line)
    if not sums.rows or not (sums.in_all_columns or sums.digits >= 5):
        in_place_of_date = misplaced == [0] and profile.shapes[0] is Shape.DATE
        return Verdict.UNCLEAR if at_edge and gaps and in_place_of_date and evidence.records else Verdict.RECORD
    if sums.rows == 1:
        return Verdict.LEFT_OUT if gaps and evidence.after_totals and sums.digits >= 3 else Verdict.RECORD
    if not gaps and not misplaced:
        return (
            Verdict.UNCLEAR if at_edge and sums.columns > 1 and sums.rows > 2 and sums.digits >= 6 else Verdict.RECORD
        )
    # A subtotal often has only the name of its group, or that name and a word.
    beside = evidence.neighbour.cells if evidence.neighbour else []
    names_group = all(line.cells[at] in beside for at in line.words)
    mentions_group = any(cell and f" {cell} " in f" {line.cells[at]} " for at in line.words for cell in beside)
    if gaps and (misplaced or evidence.after_totals):
        return Verdict.LEFT_OUT
    if sums.digits >= 4:
        if names_group or misplaced or sums.columns > 1 or (line.after_blank and at_edge):
            return Verdict.LEFT_OUT
        # It has a name of its own, and one sum. A record with a gap can have as much.
        more = mentions_group or line.after_blank or len(gaps) > 1 or 0 in gaps or sums.rows >= _MANY_ROWS
        return Verdict.UNCLEAR if more else Verdict.DOUBTFUL
    if sums.largest < 10 and sums.digits < 2:
        return Verdict.UNCLEAR if gaps and not line.words else Verdict.RECORD
    if not line.words or (line.after_blank and at_edge):
        return Verdict.LEFT_OUT
    return Verdict.UNCLEAR if at_edge or mentions_group or line.after_blank else Verdict.DOUBTFUL
