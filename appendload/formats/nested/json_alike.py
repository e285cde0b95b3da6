"""Splits the lines of JSON Lines that are laid out like one of them, with Arrow's kernels.

A line is split only if it matches a pattern that proves it to be valid JSON, with the same names in the same order.
"""

import json
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import NULL_TEXT, bytes_of, exactly, sliced

_END_OF_NAME = '":'
_HEX = "[0-9a-fA-F]"
# Text can hold no quote and cannot start with a colon, so `_END_OF_NAME` is found only after names. Surrogates are left
# to the careful path.
_ESCAPE = rf"\\[\\/bfnrt]|\\u(?:[0-9a-cefA-CEF]{_HEX}|[dD][0-7]){_HEX}{{2}}"
_TEXT = rf'"(?:(?:[^"\\\x00-\x1f:]|{_ESCAPE})(?:[^"\\\x00-\x1f]|{_ESCAPE})*)?"'
_VALUE = rf"(?:{_TEXT}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|null|true|false)"
_NAME = r'"[^"\\:][^"\\]*'
_OPENING = re.compile(rf" *\{{ *{_NAME}")
_VALUE_AND_NEXT = re.compile(rf"( *){_VALUE}([ }}]*(?:, *{_NAME})?)")
_MOST_FIELDS = 500


@dataclass(frozen=True)
class _Slot:
    """Where a value is: in which piece of the split line, and with how many bytes before and after it."""

    piece: int
    before: int
    after: int


@dataclass(frozen=True)
class LineLayout:
    pattern: str
    pieces: int
    slots: list[_Slot]

    @classmethod
    def of(cls, line: str) -> "LineLayout | None":
        """For a line that is a valid object. None if it has an array, an empty object or an unusual name."""
        patterns, slots = [], []
        for number, piece in enumerate(line.split(_END_OF_NAME, _MOST_FIELDS)):
            if _OPENING.fullmatch(piece):
                patterns.append(exactly(piece))
            elif number and (parts := _VALUE_AND_NEXT.fullmatch(piece)):
                patterns.append(parts[1] + _VALUE + exactly(parts[2]))
                slots.append(_Slot(number, len(parts[1]), len(parts[2].encode())))
            else:
                return None
        return cls(f"^{_END_OF_NAME.join(patterns)}$", len(patterns), slots)

    def values(self, lines: pa.Array, places: dict[str, int]) -> dict[str, tuple[pa.Array, pa.Array]]:
        """For lines that fit: the texts of the fields at these places, and which of them are numbers."""
        pieces, found = pc.split_pattern(lines, _END_OF_NAME).values, {}
        for name, place in places.items():
            slot = self.slots[place]
            written = pieces.take(pa.arange(slot.piece, len(pieces), self.pieces))
            found[name] = _decoded(sliced(written, slot.before, -slot.after))
        return found


def _decoded(written: pa.Array) -> tuple[pa.Array, pa.Array]:
    there = bytes(bytes_of(written))
    if not there.translate(None, b"0123456789-+.E"):
        return written, pa.repeat(True, len(written))
    first = sliced(written, 0, 1)
    is_number = pc.and_(pc.greater_equal(first, "-"), pc.less_equal(first, "9"))
    texts = pc.if_else(pc.equal(first, "n"), NULL_TEXT, pc.ascii_trim(written, '"'))
    if b"\\" in there:
        has_escapes = pc.match_substring(written, "\\")
        plain = json.loads(f"[{','.join(written.filter(has_escapes).to_pylist())}]")
        texts = pc.replace_with_mask(texts, has_escapes, pa.array(plain, pa.string()))
    return texts, is_number
