"""Converts many numbers that are written alike, such as $1,234.50, with Arrow's kernels."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.formats.cells import exactly, sliced
from appendload.load.values.arrow import cast_plain
from appendload.load.values.numbers import split_sign

_AROUND_DIGITS = re.compile(r"([^0-9.,]{0,8})([0-9](?:.*[0-9])?)([^0-9.,]{0,8})")
_SEPARATOR = re.compile("[ \u00a0\u202f'’]")


@dataclass(frozen=True)
class NumberSpelling:
    """`mark` and `separator` are empty while the column's decimal mark is not known."""

    prefix: str
    suffix: str
    is_negative: bool
    mark: str
    separator: str

    @classmethod
    def of(cls, text: str, mark: str, native: bool) -> "NumberSpelling | None":
        if not (parts := _AROUND_DIGITS.fullmatch(text)):
            return None
        prefix, digits, suffix = parts.groups()
        if (sign := split_sign(f"{prefix}1{suffix}")[0]) is None:
            return None
        found = _SEPARATOR.search(digits)
        separator = "" if native or not mark else found[0] if found else ",."[mark == ","]
        return cls(prefix, suffix, sign == "-", mark, separator)

    def pattern(self, column: Column) -> str:
        """It fits only values that the column can hold, so that one bad value does not spoil the cast."""
        if column.kind == "decimal":
            precision, scale = column.digits
            most, fraction = precision - scale, f"[0-9]{{1,{scale}}}" if scale else "0{1,9}"
        else:
            most, fraction = (18, "0{1,9}") if column.kind == "int" else (15, "[0-9]{1,20}")
        wholes = [f"[0-9]{{1,{most}}}" if most else "0"]
        for groups in range(1, (most + 2) // 3) if self.separator else ():
            first = min(3, most - 3 * groups)
            wholes.append(f"[1-9][0-9]{{0,{first - 1}}}({exactly(self.separator)}[0-9]{{3}}){{{groups}}}")
        after_mark = f"({exactly(self.mark)}{fraction})?" if self.mark else ""
        return f"^{exactly(self.prefix)}({'|'.join(wholes)}){after_mark}{exactly(self.suffix)}$"

    def convert(self, texts: pa.Array, column: Column) -> pa.Array | None:
        """Texts that fit `pattern`. None if they are too long for Arrow's cast."""
        digits = sliced(texts, len(self.prefix.encode()), -len(self.suffix.encode()) or None)
        for old, new in ((self.separator, ""), (self.mark, ".")):
            if old and old != new and old.encode() in digits.buffers()[2].to_pybytes():
                digits = pc.replace_substring(digits, old, new)
        if column.kind == "int" and b"." in digits.buffers()[2].to_pybytes():
            digits = pc.list_element(pc.split_pattern(digits, "."), 0)
        values = cast_plain(digits, column)
        return pc.negate(values) if self.is_negative and values is not None else values
