"""Surveys an XML file: which elements and attributes it has at each path, and which of them repeat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.markup.xml_stream import SEPARATOR, XmlStream

_NOT_DATA = ("http://www.w3.org/2001/XMLSchema-instance", "urn:schemas-microsoft-com:xml-msdata")
_SPREADSHEETS = {
    f"urn:schemas-microsoft-com:office:spreadsheet{SEPARATOR}Workbook": "an Excel 2003 XML spreadsheet",
    f"urn:oasis:names:tc:opendocument:xmlns:office:1.0{SEPARATOR}document": "an OpenDocument XML spreadsheet",
}


@dataclass(eq=False)
class Element:
    """All the elements at one path."""

    parent: "Element | None" = None
    name: str = ""
    """The local name, or the prefixed one where a sibling in another namespace has the same."""
    children: list["Element"] = field(default_factory=list)
    by_tag: dict[str, "Element"] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    """The header for each attribute's tag. It is empty for those that only describe the XML, such as xsi:type."""
    has_text: bool = False
    count: int = 0
    repeats: bool = False
    """Whether one parent has several of them."""
    last_parent: int = -1

    @property
    def is_leaf(self) -> bool:
        return not self.children and not any(self.attributes.values())

    @property
    def lineage(self) -> list["Element"]:
        """The elements from the root to this one."""
        return [*self.parent.lineage, self] if self.parent else []

    @property
    def path(self) -> str:
        """The dotted path from below the root, as `read.records` takes it."""
        return ".".join(element.name for element in self.lineage[1:]) or self.name

    def descendants(self) -> Iterator["Element"]:
        """This element, and all that are inside it."""
        yield self
        for child in self.children:
            yield from child.descendants()

    def fields(self, include: Callable[["Element"], bool] = bool, prefix: str = "") -> Iterator[str]:
        """The headers that it has as a record. `include` says which descendants count."""
        if self.has_text or self.is_leaf:
            yield prefix[:-1] or self.name
        yield from (prefix + name for name in dict.fromkeys(self.attributes.values()) if name)
        for child in self.children:
            if include(child):
                yield from child.fields(include, f"{prefix}{child.name}.")


def field_tag(attributes: dict[str, str]) -> str:
    """The tag that stands for mysqldump's `<field name="id">`, as if it were `<id>`. Empty for any other `<field>`."""
    is_named = attributes.get("name") and all(name == "name" or name.startswith(_NOT_DATA) for name in attributes)
    return SEPARATOR + attributes["name"] if is_named else ""


def _without_prefix(tag: str) -> str:
    return SEPARATOR.join(tag.split(SEPARATOR)[:2])


def _names(tags: Iterable[str]) -> dict[str, str]:
    """A name for each tag: the local one, unless that would stand for two things."""
    parts = {tag: [*(tag.split(SEPARATOR) if SEPARATOR in tag else ["", tag]), ""][:3] for tag in tags}
    uses = Counter(local for _, local in {(space, local) for space, local, _ in parts.values()})
    names: dict[str, str] = {}
    taken: set[str] = set()
    for tag, (space, local, prefix) in parts.items():
        if _without_prefix(tag) not in names:
            name = f"{prefix}:{local}" if prefix and uses[local] > 1 else local
            name = names[_without_prefix(tag)] = f"{space}:{local}" if name in taken else name
            taken.add(name)
    return {tag: names[_without_prefix(tag)] for tag in parts}


def _name_parts(element: Element) -> None:
    names = _names(element.by_tag)
    for tag, child in element.by_tag.items():
        child.name = names[tag]
    taken = {*names.values(), *([element.name] if element.has_text else [])}
    for tag, name in _names(tag for tag in element.attributes if not tag.startswith(_NOT_DATA)).items():
        element.attributes[tag] = f"@{name}" if name in taken else name


class _Survey:
    def __init__(self, stream: XmlStream) -> None:
        self.stream, self.document = stream, Element()
        self.current = self.document
        self._known: dict[tuple[Element, str], Element] = {}
        self._paths = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.current
        is_in_row = tag == "field" and parent.parent and parent.parent.by_tag.get("row") is parent
        if is_in_row and (named := field_tag(attributes)):
            tag, attributes = named, {}
        element = self.current = parent.by_tag.get(tag) or self._add(parent, tag)
        element.count += 1
        if element.last_parent == parent.count:
            element.repeats = True
        element.last_parent = parent.count
        for name in attributes:
            if name not in element.attributes:
                self._count_path(name)
                element.attributes[name] = ""

    def end(self, tag: str) -> None:
        self.current = self.current.parent or self.document

    def text(self, text: str) -> None:
        if not self.current.has_text and not text.isspace():
            self.current.has_text = True

    def _add(self, parent: Element, tag: str) -> Element:
        self._count_path(tag)
        if parent is self.document and (kind := _SPREADSHEETS.get(_without_prefix(tag))):
            raise BadFile(f"it is {kind}, which cannot be read. Ask the supplier for xlsx or CSV.", code="format")
        if len(parent.lineage) >= limits.MARKUP_DEPTH:
            raise BadFile(
                f"the XML is nested more than {limits.MARKUP_DEPTH} deep, which is the limit. {ASK_SUPPLIER}.",
                self.stream.line,
                code="limit",
            )
        key = parent, _without_prefix(tag)
        if key not in self._known:
            self._known[key] = Element(parent)
            parent.children.append(self._known[key])
        parent.by_tag[tag] = self._known[key]
        return self._known[key]

    def _count_path(self, tag: str) -> None:
        self._paths += 1 + len(tag) // 200  # Long names count for more, which bounds their memory.
        if self._paths > limits.XML_PATHS:
            raise BadFile(
                f"the XML has more than {limits.XML_PATHS:,} different paths, which is the limit. {ASK_SUPPLIER}.",
                self.stream.line,
                code="limit",
            )


def outline(path: Path) -> Element:
    """The root element. The whole file is parsed, so `BadFile` is raised here if it is cut off or broken."""
    stream = XmlStream(path)
    survey, parser = _Survey(stream), stream.parser
    parser.StartElementHandler, parser.EndElementHandler = survey.start, survey.end
    parser.CharacterDataHandler = survey.text
    for _ in stream.blocks():
        pass
    for element in survey.document.descendants():
        _name_parts(element)
    return survey.document.children[0]
