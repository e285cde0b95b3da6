"""Walks a JSON document of any size, holding one value at a time."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, TextIO

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.text.dialect import too_long
from appendload.parallel import stop_if_asked


class Number(str):
    """A JSON number as it was written, so that no digit is lost to a float."""


class TimeText(str):
    """A real date or time of a typed file, in ISO form."""


class ObjectWithRepeatedName(dict[str, Any]):
    """An object that has the same name more than once."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    return found if len(found) == len(pairs) else ObjectWithRepeatedName(found)


DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_object)
_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^\[\]{}"]+', re.DOTALL)


def too_deep(line: int) -> BadFile:
    return BadFile(
        f"the JSON is nested more than {limits.JSON_DEPTH} deep, which is the limit. {ASK_SUPPLIER}.",
        line,
        code="limit",
    )


def check_depth(text: str, line: int) -> None:
    if text.count("[") + text.count("{") > limits.JSON_DEPTH:
        steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
        if any(depth > limits.JSON_DEPTH for depth in accumulate(steps)):
            raise too_deep(line)


class Stream:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._ended = file, "", 0, False
        self.line = 1

    def _read_more(self) -> bool:
        stop_if_asked()
        if len(self._text) - self._at > limits.RECORD_BYTES:
            raise too_long(self.line)
        piece = "" if self._ended else self._file.read(max(limits.BLOCK_BYTES // 8, len(self._text) - self._at))
        self._text, self._at, self._ended = self._text[self._at :] + piece, 0, not piece
        return bool(piece)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._move(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _broken(self, fault: str, line: int) -> BadFile:
        return BadFile(f"the JSON is cut off or broken: {fault}. {ASK_SUPPLIER}.", line)

    def take(self, allowed: str) -> str:
        found = self.peek()
        if not found or found not in allowed:
            raise self._broken(f"expected {' or '.join(allowed)}", self.line)
        self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise too_deep(self.line) from None
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                maybe_cut = error.pos >= len(self._text) - 12 or error.msg.startswith("Unterminated")
                if maybe_cut and self._read_more():
                    continue
                raise self._broken(error.msg.lower().removesuffix(" at").removesuffix(" starting"), line) from None
            if end < len(self._text) - 3 or self._ended:  # Else it may be a number whose rest is yet to be read.
                check_depth(self._text[self._at : end], self.line)
                self._move(end)
                return value
            self._read_more()

    def elements(self) -> Iterator[tuple[int, Any]]:
        """The line and value of each element of the array that comes next."""
        for _ in self.places():
            self.peek()
            yield self.line, self.value()

    def places(self) -> Iterator[None]:
        """Stops before each element of the array that comes next. The caller must read that element."""
        self.take("[")
        if self.peek() == "]":
            self.take("]")
            return
        more = True
        while more:
            yield None
            more = self.take(",]") == ","

    def leaves(self, path: str = "", depth: int = 0, whole: str | None = None) -> Iterator[str]:
        """Walks into the next value, and yields the dotted path of each value in it that is not an object.

        The caller must read that value from the stream before it asks for the next path. An object at the path
        `whole` is not walked into.
        """
        if self.peek() != "{" or path == whole:
            yield path
            return
        if depth >= limits.JSON_DEPTH:
            raise too_deep(self.line)
        self.take("{")
        if self.peek() == "}":
            self.take("}")
            return
        more = True
        while more:
            if self.peek() != '"':
                raise self._broken("expected a name in double quotes", self.line)
            name = self.value()
            self.take(":")
            yield from self.leaves(f"{path}.{name}" if path else name, depth + 1, whole)
            more = self.take(",}") == ","
