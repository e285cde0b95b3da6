"""Splits one record of delimited text into cells, in any dialect. Blocks of plain records go to pyarrow instead."""

import csv
import re
from collections.abc import Iterator

from appendload.formats import limits

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))

FORMULA = r'="(?:[^"\r\n]|"")*+"'
"""A text constant, as in `="02134"`. Exports write it so that a spreadsheet keeps leading zeros."""
_FORMULA = re.compile(FORMULA)
_ROW_COUNT = re.compile(r"\([0-9]+ rows?\b[^()]*\)\s*")  # SQL tools write it under aligned columns. It is not cells.
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "Z": "\x1a"}


class RecordTooLong(Exception):
    """A record goes on past `limits.RECORD_BYTES`."""


class Splitter:
    """With `aligned`, a run of spaces is one delimiter. Misplaced quotes are accepted, so check those first."""

    def __init__(self, delimiter: str, quote: str, escape: str, aligned: bool) -> None:
        self._delimiter, self._quote, self._escape, self._aligned = delimiter, quote, escape, aligned
        d, q, e = map(re.escape, (delimiter, quote, escape))
        space = "" if delimiter.startswith(" ") else " *"
        escaped = rf"|{e}(?:\r\n|.)?" if escape else ""
        self._formula = re.compile(rf"{space}({FORMULA}){space}(?={d}|[\r\n]|\Z)" if quote == '"' else "(?!)")
        self._opening = re.compile(space + q if quote else "(?!)")
        self._inside = re.compile(rf"(?:[^{q}{e}]++|{q}{q}{escaped})*+" if quote else "", re.S)
        self._bare = re.compile(rf"(?:[^{re.escape(delimiter[0])}{e}\r\n]++{escaped}|(?!{d})[^\r\n])*+", re.S)
        self._gap = re.compile(r" ++(?![\r\n]|\Z)" if aligned else d)
        self._escaped = re.compile(rf"{e}(.)", re.S)
        self._doubled = re.compile(rf"({e}.)|{q}({q})" if escape else rf"(){q}({q})", re.S)
        self._csv = None
        if quote and len(delimiter) == 1 and delimiter != " ":
            self._csv = csv.reader((), delimiter=delimiter, quotechar=quote, skipinitialspace=True).dialect

    def split(self, line: str, more: Iterator[str]) -> tuple[list[str], int]:
        """The cells of the record that starts with `line`, and its number of lines. It takes the others from `more`."""
        if self._aligned and _ROW_COUNT.fullmatch(line):
            return [line.strip()], 1
        if '="' not in line and "\0" not in line and not (self._escape and self._escape in line):
            if not self._quote or self._quote not in line:
                text = line.rstrip("\r\n")
                cells = text.split(self._delimiter) if text else []
                return list(filter(None, cells)) if self._aligned else cells, 1
            if self._csv and len(line) < limits.RECORD_BYTES:
                reader = csv.reader((line, ""), self._csv)
                cells = next(reader)
                if reader.line_num == 1:
                    return cells, 1
        return self._split_by_cell(line, more)

    def _split_by_cell(self, line: str, more: Iterator[str]) -> tuple[list[str], int]:
        cells: list[str] = []
        taken, size = 1, len(line)
        at = len(line) - len(line.lstrip(" ")) if self._aligned else 0

        def next_line() -> bool:
            nonlocal line, at, taken, size
            if not (following := next(more, "")):
                return False
            line, at, taken, size = following, 0, taken + 1, size + len(following)
            if size > limits.RECORD_BYTES:
                raise RecordTooLong
            return True

        def take(pattern: re.Pattern[str]) -> str:
            """What the pattern matches from here on. If that takes in the line end, it goes on in the next line."""
            nonlocal at
            parts = []
            while found := pattern.match(line, at):
                parts.append(found[0])
                at = found.end()
                if at < len(line) or not found[0].endswith(("\r", "\n")) or not next_line():
                    break
            return "".join(parts)

        while True:
            cell = ""
            if formula := self._formula.match(line, at):
                cell, at = formula[1], formula.end()
            elif opening := self._opening.match(line, at):
                at = opening.end()
                cell = take(self._inside)
                if self._quote * 2 in cell:
                    cell = self._doubled.sub(r"\1\2", cell)
                at = min(at + 1, len(line))
            cells.append(self.value(cell + take(self._bare)))
            if not (gap := self._gap.match(line, at)):
                return cells, taken
            at = gap.end()

    def value(self, cell: str) -> str:
        """What a cell stands for, once its quotes are off: escapes, `="02134"` and a lone NUL are resolved."""
        text = cell.strip()
        if text == "\0" or (self._escape == "\\" and text in ("\\N", "\\0")):
            return ""
        if self._escape and self._escape in cell:
            cell = self._escaped.sub(self._unescaped, cell)
            text = cell.strip()
        if self._quote and text.startswith('="') and _FORMULA.fullmatch(text):
            return text[2:-1].replace('""', '"')
        return cell

    def _unescaped(self, found: re.Match[str]) -> str:
        """No writer escapes an ordinary letter or digit, so an escape character before one is text."""
        character = found[1]
        if self._escape == "\\" and character in _CONTROLS:
            return _CONTROLS[character]
        return found[0] if character.isalnum() else character
