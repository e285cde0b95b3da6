"""Tells the user about a line that is not a record, or may not be one, and finds the setting that leaves it out."""

import re

from appendload.formats.faults import BadFile, Notes
from appendload.formats.rows.doubts import label_of
from appendload.formats.rows.lines import Contrast, Line
from appendload.refusal import Fix
from appendload.text import shown

LOAD_IT = Fix("read.footer", "", "to load it")
_NOTED_LINES = 100
_WARNED_LINES = 3
_LABEL_LENGTH = 24


def note_left_out(line: Line, kind: str, notes: Notes) -> None:
    noted = notes.detected.setdefault("left_out", {}).setdefault(kind, [])
    if len(noted) < _NOTED_LINES:
        noted.append(line.number)
    if len(noted) <= _WARNED_LINES:
        notes.warn(f"line {line.number} {shown_line(line)} is a {kind}, and was left out.")


def doubtful(line: Line, kind: str, leave_out: Fix) -> BadFile:
    problem = f"the row {shown_line(line)} may be a {kind} or may be data."
    return BadFile(problem, line.number, "doubtful_line", [leave_out, LOAD_IT])


def shown_line(line: Line) -> str:
    return shown(re.sub("\0([^\0]*)\0.*", r"\1", line.text))


def setting_for(seen: Contrast, at_end: bool, notes: Notes) -> Fix:
    """Its pattern fits such lines whatever their figures, and as few others as it can."""
    line, label = seen.line, label_of(seen)
    border = r"\s" if notes.detected.get("format") == "fixed width" else literal(notes.detected.get("delimiter") or ",")
    if label is None and seen.gaps and border != r"\s":
        pattern = "^" + f"[^{border}]*{border}" * seen.gaps[0] + f'[" ]*{border}'
    else:
        label = next(iter(line.filled), 0) if label is None else label
        text = re.split("[\"'\x00-\x1f]", line.cells[label])[0]
        start = r"^\W*" if not any(line.cells[:label]) else f'{border}[" ]*'
        is_whole = text == line.cells[label] and len(text) <= _LABEL_LENGTH
        # The whole cell if it can, since a record's name may start in the same way.
        spelled = literal if seen.has_code_of_a_record else any_figures
        pattern = start + spelled(text[:_LABEL_LENGTH].rstrip()) + (f'[" ]*({border}|$)' if is_whole else "")
    return Fix("read.footer" if at_end else "read.skip", pattern, "to leave it out")


def literal(text: str) -> str:
    return re.sub(r"[.^$*+?{}()\[\]|\\]", r"\\\g<0>", text).replace("\t", r"\t")


def any_figures(text: str) -> str:
    """A pattern for the text with any numbers. One that is only a number stays as it is."""
    return text if text.isdecimal() else "[0-9]+".join(map(literal, re.split("[0-9]+", text)))
