"""Reads XML as a table. Attributes and children are columns, and a nested one's header is its dotted path."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from appendload.formats import limits
from appendload.formats.cells import Cells
from appendload.formats.faults import BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.header import Headers
from appendload.formats.markup import xml_choice
from appendload.formats.markup.detect import looks_like_xml
from appendload.formats.markup.xml_outline import Element, field_tag, outline
from appendload.formats.markup.xml_stream import XmlStream, too_large
from appendload.formats.nested.json_table import record_cells, record_headers
from appendload.formats.nested.parents import Enter, Leave, Records, Step, with_parents, without_parents
from appendload.refusal import Fix
from appendload.text import shown


@dataclass(slots=True)
class _Role:
    """What to do with the elements at one path."""

    header: str | None = None
    """Where its text goes."""
    attributes: dict[str, str] = field(default_factory=dict)
    children: dict[str, "_Role"] = field(default_factory=dict)
    is_record: bool = False
    is_parent: bool = False


_IGNORED = _Role()


def _role(element: Element, prefix: str, records: Element, parents: dict[Element, str]) -> _Role:
    role = _Role(is_record=element is records, is_parent=element is not records and element in records.lineage)
    if role.is_record or role.is_parent:
        prefix = parents.get(element, "") if role.is_parent else ""
    in_record = records in element.lineage
    if not in_record and not role.is_parent and (not parents or (element.repeats and not element.is_leaf)):
        return _IGNORED  # Another list, which may be of any size, is no field of a parent.
    if (element.has_text or element.is_leaf) and not role.is_parent:
        role.header = prefix[:-1] or element.name
    role.attributes = {tag: prefix + name for tag, name in element.attributes.items() if name}
    roles = {child: _role(child, f"{prefix}{child.name}.", records, parents) for child in element.children}
    role.children = {tag: roles[child] for tag, child in element.by_tag.items()}
    return role


class _XmlWalker:
    def __init__(self, stream: XmlStream, document: _Role) -> None:
        self.stream = stream
        self.steps: list[Step] = []
        self._open: list[tuple[_Role, list[str] | None]] = [(document, None)]
        self._outer: list[tuple[dict[str, Any], int]] = []
        self._fields: dict[str, Any] = {}
        self._line = self._size = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        outer, outer_texts = self._open[-1]
        if tag == "field" and (named := field_tag(attributes)) in outer.children:
            tag = named
        role = outer.children.get(tag, _IGNORED)
        self._open.append((role, None if role.header is None and outer_texts is None else []))
        if role.is_record or role.is_parent:
            self._outer.append((self._fields, self._size))
            self._fields, self._size, self._line = {}, 0, self.stream.line
            if role.is_parent:
                self.steps.append(Enter())
        for name, value in attributes.items():
            if header := role.attributes.get(name):
                self._size += len(value)
                self._put(header, value)

    def text(self, text: str) -> None:
        if (texts := self._open[-1][1]) is not None:
            texts.append(text)
            self._size += len(text)
            if self._size > limits.RECORD_BYTES:
                raise too_large(self._line)

    def end(self, tag: str) -> None:
        role, texts = self._open.pop()
        if texts is not None:
            text = "".join(texts)
            if role.header is not None:
                self._put(role.header, text)
            if text and self._open[-1][1] is not None:  # Text with elements in it includes theirs.
                self.text(text)
        if role.is_record or role.is_parent:
            self.steps.append(Leave(self._fields) if role.is_parent else (self._line, self._fields))
            self._fields, self._size = self._outer.pop()

    def _put(self, header: str, text: str) -> None:
        if header not in self._fields:
            self._fields[header] = text
            return
        if not isinstance(values := self._fields[header], list):
            values = self._fields[header] = [values.strip()]
        values.append(text.strip())
        self._size += 8
        if self._size > limits.RECORD_BYTES:
            raise too_large(self._line)


def _walk(path: Path, document: _Role) -> Iterator[Step]:
    stream = XmlStream(path)
    walker, parser = _XmlWalker(stream, document), stream.parser
    parser.StartElementHandler, parser.EndElementHandler = walker.start, walker.end
    parser.CharacterDataHandler = walker.text
    for _ in stream.blocks():
        yield from walker.steps
        walker.steps.clear()


def _records(file: PlainFile, chosen: Element, headers: Headers | None, notes: Notes) -> Records:
    wanted, root = file.settings.records, chosen.lineage[0]
    parents = (xml_choice.prefixes(chosen, wanted) if wanted else None) or {}
    tags = root.parent.by_tag if root.parent else {}
    walk = partial(_walk, file.path, _Role(children=dict.fromkeys(tags, _role(root, "", chosen, parents))))
    return with_parents(walk, list, headers, notes) if wanted else without_parents(walk)


def _warn_of_lists(records: Records, headers: Headers, notes: Notes) -> Records:
    """A field that is there several times becomes a JSON array, which only a string column accepts."""
    seen: set[str] = set()
    for line, record in records:
        if list in map(type, record.values()):
            for header in [name for name, value in record.items() if type(value) is list and name not in seen]:
                seen.add(header)
                if headers.columns_for(header):
                    notes.warn(
                        f"{shown(header)} is in the record at line {line} more than once, so its values were read as "
                        "a JSON array. To get a row for each, set read.records to its path."
                    )
        yield line, record


def read_xml(file: PlainFile, headers: Headers, notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "xml"
    root, wanted = outline(file.path), file.settings.records
    chosen = xml_choice.at_path(root, wanted, headers) if wanted else xml_choice.with_columns(root, headers, notes)
    if chosen is None:
        if not wanted and any(root.attributes.values()):
            problem = f"its element {shown(root.name)} has no records, as a failed export can have."
            headers.doubt(BadFile(problem, code="records", fixes=[Fix("read.records", when="if it may have none")]))
        return
    if root.name == "mysqldump" and not wanted and chosen.parent and chosen.parent.count > 1:
        raise BadFile(
            "it is a mysqldump of several tables, whose rows would be mixed. Ask the supplier for a file for each.",
            code="format",
            fixes=[Fix("read.records", chosen.path, "if they all have the declared columns")],
        )
    notes.detected["records"] = chosen.path
    try:
        yield from record_cells(_warn_of_lists(_records(file, chosen, headers, notes), headers, notes), headers, notes)
    except BadFile as error:
        if wanted or error.code != "missing_column":
            raise
        when = f"to read other records than {shown(chosen.path)}, or to have them carry their parents' fields"
        raise error.or_set(Fix("read.records", when=when)) from None


def xml_headers(file: PlainFile) -> list[str]:
    root, wanted = outline(file.path), file.settings.records
    chosen = xml_choice.at_path(root, wanted, None) if wanted else xml_choice.likeliest(root)
    if chosen is None:
        return []
    first = record_headers(_records(file, chosen, None, Notes())) if wanted else []
    own = dict.fromkeys(chosen.fields())
    return [*(header for header in first if header not in own), *own]


XML = Format(names=("xml",), is_text=True, recognise=looks_like_xml, read=read_xml, guess_headers=xml_headers)
