"""Walks JSON to the records at `read.records`, a path that may lead through arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from appendload.formats import limits
from appendload.formats.faults import BadFile
from appendload.formats.nested.json_stream import ObjectWithRepeatedName, Stream
from appendload.formats.nested.parents import Enter, Leave, Step
from appendload.refusal import Fix
from appendload.text import shown, some

_ELEMENTS_TO_PROBE = 1000


def no_array(wanted: str, arrays: list[str], line: int | None = None) -> BadFile:
    return BadFile(
        f"it has no array at {shown(wanted)}, only at: {some(arrays) or 'nowhere'}.",
        line,
        "records",
        [Fix("read.records")],
    )


class _JsonWalker:
    def __init__(self, stream: Stream, wanted: str) -> None:
        self.stream, self.wanted = stream, wanted
        self.found = False
        """Whether the records' place has been seen, or an empty array on the way to it."""
        self.arrays: dict[str, None] = {}

    def parent(self, prefix: str = "", is_document: bool = False) -> Iterator[Step]:
        """Walks the value that comes next. `prefix` is the path of the array that it is in."""
        stream, wanted = self.stream, self.wanted
        if stream.peek() != "{":
            line, value = stream.line, stream.value()
            if is_document:
                raise no_array(wanted, [], line)
            if value is not None:
                yield line, [value]  # It is reported as a record that is not an object.
            return
        yield Enter()
        fields: dict[str, Any] = {}
        arrays: list[str] = []
        has_path, size = False, 0
        # Where converters from XML have a lone record, they write an object in place of an array.
        for path in stream.leaves(prefix, whole=None if is_document else wanted):
            is_array, on_the_way = stream.peek() == "[", f"{wanted}.".startswith(f"{path}.")
            has_path |= on_the_way
            if is_array and len(arrays) < 100:
                arrays.append(path)
            if is_array and path == wanted:
                self.found = True
                yield from stream.elements()
            elif is_array and on_the_way:
                yield from self._parents(path)
            elif is_array:
                for _ in stream.elements():
                    pass
            elif len(fields) > limits.COLUMNS or size > limits.RECORD_BYTES:
                stream.value()  # A column that needs this field is reported as missing.
            elif on_the_way:
                line, value = stream.line, stream.value()
                if value is not None and is_document:
                    raise no_array(wanted, arrays, line)
                if value is not None:
                    self.found |= isinstance(value, dict)
                    yield line, value
            else:
                value = stream.value()
                size += len(value) if isinstance(value, str) else 0
                # A name that is there twice makes bad rows of the records that carry it.
                fields[path] = ObjectWithRepeatedName({path: value}) if path in fields else value
        if len(self.arrays) < 100:
            self.arrays.update(dict.fromkeys(arrays))
        if is_document and not has_path:
            raise no_array(wanted, arrays, stream.line)
        yield Leave(fields)

    def _parents(self, path: str) -> Iterator[Step]:
        is_empty = True
        for _ in self.stream.places():
            is_empty = False
            yield from self.parent(path)
        self.found |= is_empty


def _holds_parents(path: Path, wanted: str) -> bool:
    """Whether a file that is one bare array has the records further in. If not, its elements are the records."""
    with path.open(encoding="utf-8-sig") as file:
        walker = _JsonWalker(Stream(file), wanted)
        for _ in zip(range(_ELEMENTS_TO_PROBE), walker.stream.places(), strict=False):
            if any(walker.found for _ in walker.parent()):
                return True
    return False


def walk_json(path: Path, wanted: str) -> Iterator[Step]:
    """Walks each document of the file. Raises `BadFile` if one has nothing at the path."""
    with path.open(encoding="utf-8-sig") as file:
        stream = Stream(file)
        walker, searched = _JsonWalker(stream, wanted), False
        holds_parents = stream.peek() == "[" and _holds_parents(path, wanted)
        while opening := stream.peek():
            if opening != "[":
                searched = True
                yield from walker.parent(is_document=True)
            elif holds_parents:
                for _ in stream.places():
                    yield from walker.parent()
            else:
                yield from stream.elements()
        if searched and not walker.found:
            raise no_array(wanted, list(walker.arrays))


def walk_value(line: int, parent: Any, wanted: str, prefix: str = "") -> Iterator[Step]:
    """As `walk_json`, for a document in memory that has every field of its schema."""
    if not isinstance(parent, dict):
        yield line, [parent]
        return
    yield Enter()
    fields: dict[str, Any] = {}
    pending = [(prefix + name, value) for name, value in parent.items()]
    if not any(f"{wanted}.".startswith(f"{path}.") for path, _ in pending):
        raise no_array(wanted, [path for path, value in pending if isinstance(value, list)], line)
    for path, value in pending:
        if f"{wanted}.".startswith(f"{path}."):
            for item in value if isinstance(value, list) else [] if value is None else [value]:
                yield from [(line, item)] if path == wanted else walk_value(line, item, wanted, f"{path}.")
        elif isinstance(value, dict):
            pending += [(f"{path}.{name}", inner) for name, inner in value.items()]
        elif not isinstance(value, list):
            fields[path] = value
    yield Leave(fields)
