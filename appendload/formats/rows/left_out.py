"""Tells the user about the lines that were left out, and about those that could not be judged."""

import re
from collections import Counter

from appendload.formats.faults import BadFile, Notes
from appendload.formats.rows.shapes import Line
from appendload.refusal import Fix, advice
from appendload.text import counted, shown

_NOTED_LINES = 100
_WARNED_LINES = 3


class LeftOut:
    """Notes lines by kind, such as "total" or "footer". `detected` gets the first hundred of each kind."""

    def __init__(self, notes: Notes, fixed_width: bool) -> None:
        self._notes, self._fixed_width = notes, fixed_width
        self._counts: Counter[str] = Counter()

    def add(self, line: Line, kind: str) -> None:
        self._counts[kind] += 1
        noted = self._notes.detected.setdefault("left_out", {}).setdefault(kind, [])
        if len(noted) < _NOTED_LINES:
            noted.append(line.number)
        if self._counts[kind] <= _WARNED_LINES:
            self._notes.warn(
                f'line {line.number} {_shown(line)} was taken for a {kind}. If it is data, set read.footer = "".'
            )

    def finish(self) -> None:
        for kind, count in self._counts.items():
            if count > _WARNED_LINES:
                self._notes.warn(f"{counted(count, 'line')} in all were left out as a {kind}.")

    def doubt(self, line: Line, kind: str, at_end: bool) -> None:
        """Warns, once, of a line that is loaded though it may not be data."""
        if not self._counts["doubt"]:
            self._counts["doubt"] = 1
            self._notes.warn(
                f"line {line.number} {_shown(line)} was loaded, but may be a {kind}: "
                f"{advice([self.setting_for(line, at_end)])}."
            )

    def unclear(self, line: Line, kind: str, at_end: bool) -> BadFile:
        fixes = [self.setting_for(line, at_end), Fix("read.footer", "", "to load it")]
        return BadFile(f"the row {_shown(line)} may be a {kind} or may be data.", line.number, "doubtful_line", fixes)

    def setting_for(self, line: Line, at_end: bool) -> Fix:
        label, labelled = line.label
        place = labelled if label else next(iter(line.filled), 0)
        words = re.match(r"[^0-9'\"\x00-\x1f]{1,24}", line.cells[place])
        if words:
            start = _literal(words[0].rstrip())
            is_first = place == next(iter(line.filled), 0)
            border = " " if self._fixed_width else _literal(self._notes.detected.get("delimiter") or ",")
            pattern = rf"^\W*{start}" if is_first else rf"{border}\W*{start}"
            if not label and line.numbers and not "".join(line.cells[place + 1 : place + 2]):
                pattern += r'[^,;|\t]*[,;|\t][" ]*[,;|\t]'  # The name alone may be that of records too.
            elif words[0] == line.cells[place] and (len(words[0]) < 4 or (label and not (is_first and at_end))):
                pattern += rf'[" ]*({border}|$)'  # The whole cell, since a record's name may start the same way.
        else:
            pattern = r'^"*[,;|\t]' if place else "^" + re.escape(re.split("['\x00-\x1f]", line.cells[0])[0][:24])
        return Fix("read.footer" if at_end else "read.skip", pattern, "to leave it out")


def _literal(text: str) -> str:
    return re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text).replace("\t", r"\t")


def _shown(line: Line) -> str:
    return shown(re.sub("\0([^\0]*)\0.*", r"\1", line.text))
