"""Finds the records in JSON Lines, a JSON array, or an array inside a document."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.faults import BadFile, Notes
from appendload.formats.nested.json_nested import walk_json
from appendload.formats.nested.json_stream import DECODER, Stream, check_depth
from appendload.formats.nested.parents import Records, Walk, without_parents
from appendload.formats.text.dialect import too_long
from appendload.refusal import Fix
from appendload.text import shown, some


@dataclass(frozen=True)
class NotJson:
    """A line of JSON Lines that does not parse."""

    text: str
    fault: str


def looks_like_json(start: str, name: str) -> bool:
    """Whether text that starts this way is JSON. A bracket is not enough: a CSV header can be `[id],[name]`."""
    named = re.search(r"\.(nd)?jsonl?(\.\w+)?$", name, re.I)
    return bool(
        re.match(r'\s*(\[\s*(\{|\]\s*$)|\{\s*("[^\n]*"\s*:|\}))', start)
        or re.match(r'\s*(?:[^\n,;\t|]*\n){1,5}\{"[^\n]*\}\s*(\n|$)', start[:20_000])
        or (named and (re.match(r"\s*([\[{]|$)", start) or '\n{"' in start))
    )


def _parsed(text: str, line: int) -> Any:
    check_depth(text, line)
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        return NotJson(text.strip(), error.msg.lower().removesuffix(" at").removesuffix(" starting"))


def parsed_line(text: str, line: int) -> Any:
    return _parsed(text.lstrip("\ufeff"), line)


def _lines(file: TextIO) -> Records:
    line = 0
    while text := file.readline(limits.RECORD_BYTES + 1):
        line += 1
        if len(text) > limits.RECORD_BYTES:
            raise too_long(line)
        if text.strip():
            yield line, parsed_line(text, line)


def _is_json_lines(file: TextIO) -> bool:
    """Whether the file has several values, each on a line of its own."""
    first: list[str] = []
    while len(first) < 2 and (text := file.readline(1 << 20)) and len(text) < 1 << 20:
        if text.strip():
            first.append(text.strip())
    file.seek(0)
    if len(first) < 2:
        return False
    one, two = (_parsed(text, 1) for text in first)
    return not isinstance(one, NotJson) or (isinstance(two, dict) and not re.match(r"\[|.*[\[:]$", first[0]))


def has_a_record_a_line(file: TextIO, read: Reading) -> bool:
    if not read.records:
        return read.format == "jsonl" or _is_json_lines(file)
    if read.format != "jsonl":
        return False
    first_name = read.records.partition(".")[0]
    has_path = any(isinstance(value, dict) and first_name in value for _, value in islice(_lines(file), 1000))
    file.seek(0)
    return not has_path


def _survey(stream: Stream) -> tuple[list[str], dict[str, Any]]:
    """The paths in the first object, and the first object of each array in it."""
    paths: list[str] = []
    arrays: dict[str, Any] = {}
    for path in stream.leaves():
        if len(paths) <= limits.COLUMNS:
            paths.append(path)
        if stream.peek() != "[":
            stream.value()
            continue
        arrays[path] = None
        for _, value in stream.elements():
            if arrays[path] is None and isinstance(value, dict):
                arrays[path] = value
    return paths, arrays


def _find_array(stream: Stream, score: Callable[[Any], int]) -> str | None:
    """The path of the array that has the declared columns. None if the document is itself the record."""
    paths, arrays = _survey(stream)
    document_score = score(dict.fromkeys(path for path in paths if path not in arrays))
    scores = {path: score(first or {}) for path, first in arrays.items()}
    best = max([document_score, *scores.values()])
    found = [path for path in arrays if scores[path] == best]
    if not found or stream.peek():
        return None
    if len(found) > 1 or (document_score == best and document_score):
        raise BadFile(
            f"the records could be in {some(map(shown, found))} or elsewhere.",
            code="records",
            fixes=[Fix("read.records", when="to their path")],
        )
    return found[0]


def records(
    path: Path, read: Reading, score: Callable[[Any], int], carry: Callable[[Walk], Records], notes: Notes
) -> Records:
    """Yields each record with its line.

    `score` says how well an object fits the declared columns. `carry` adds the parents' fields under `read.records`.
    """
    with path.open(encoding="utf-8-sig") as file:
        if has_a_record_a_line(file, read):
            notes.detected["format"] = "jsonl"
            yield from _lines(file)
            return
        notes.detected["format"] = "json"
        wanted, stream = read.records, Stream(file)
        if not wanted and stream.peek() == "{":
            wanted = _find_array(stream, score)
            file.seek(0)
            stream = Stream(file)
        if wanted:
            notes.detected["records"] = wanted
            yield from (carry if read.records else without_parents)(partial(walk_json, path, wanted))
            return
        while opening := stream.peek():
            yield from stream.elements() if opening == "[" else [(stream.line, stream.value())]
