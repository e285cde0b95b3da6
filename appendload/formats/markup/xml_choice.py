"""Chooses the XML elements that are the records."""

from collections.abc import Callable

from appendload.formats.faults import BadFile, Notes
from appendload.formats.header import Headers
from appendload.formats.markup.xml_outline import Element
from appendload.refusal import Fix
from appendload.text import shown, some


def _candidates(root: Element) -> list[Element]:
    return [element for element in root.descendants() if element.repeats or not element.is_leaf]


def _columns(element: Element, headers: Headers, include: Callable[[Element], bool] = bool) -> set[str]:
    return set[str]().union(*map(headers.columns_for, element.fields(include)))


def _score(element: Element, headers: Headers) -> tuple[int, ...]:
    """How many declared columns it has: outside nested lists of records, with one value each, and at all."""
    counts: list[Callable[[Element], bool]] = [
        lambda element: element.is_leaf or not element.repeats,
        lambda element: not element.repeats,
        bool,
    ]
    return tuple(len(_columns(element, headers, include)) for include in counts)


def _ambiguous(found: list[Element]) -> BadFile:
    return BadFile(
        f"the records could be in {some(shown(element.path) for element in found)}.",
        code="records",
        fixes=[Fix("read.records", when="to their path")],
    )


def likeliest(root: Element) -> Element | None:
    """The records, going by shape alone: the outermost elements that repeat or, if none do, the fullest."""
    found = _candidates(root)
    outermost = [element for element in found if [above for above in element.lineage if above.repeats] == [element]]
    if tables := [element for element in outermost if not element.is_leaf]:
        return max(tables, key=lambda element: element.count * len(list(element.fields())))

    def own_fields(element: Element) -> int:
        leaves = sum(not child.children and child.has_text and not child.repeats for child in element.children)
        return leaves + sum(map(bool, element.attributes.values())) + element.has_text

    return max(reversed(found), key=own_fields, default=None)


def with_columns(root: Element, headers: Headers, notes: Notes) -> Element | None:
    """The elements that have most of the declared columns. None if the document is an empty list."""
    scores = {element: _score(element, headers) for element in _candidates(root)}
    best = max(scores.values(), default=(0,))
    if not best[0]:
        if not any(
            element.has_text or element.repeats or (element.attributes and element is not root)
            for element in root.descendants()
        ):
            return None
        likely = likeliest(root) or root
        raise BadFile(
            f"it is XML, and lacks the columns {some(headers.wanted, 10)}. "
            f"Its element {shown(likely.path)} has {some(map(shown, likely.fields()), 15)}.",
            code="missing_column",
            fixes=[Fix("columns.NAME.aliases", when="to the file's spelling"), Fix("read.records")],
        )
    chosen, *equals = (element for element, score in scores.items() if score == best)
    if equals:
        raise _ambiguous([chosen, *equals])
    required = {name for name, column in headers.wanted.items() if not column.optional}
    apart = [
        element
        for element in scores
        if scores[element][0] and element not in chosen.lineage and chosen not in element.lineage
    ]
    most = max(len(headers.wanted) // 2, 1)
    alike = [
        element
        for element in apart
        if (required and required <= _columns(element, headers)) or scores[element][0] > most
    ]
    if alike:
        raise _ambiguous([chosen, *alike])
    if apart:
        notes.warn(
            f"only {shown(chosen.path)} was read, though some of the columns are also in "
            f"{some(shown(element.path) for element in apart)}. Set read.records to choose."
        )
    return chosen


def prefixes(records: Element, wanted: str) -> dict[Element, str] | None:
    """The prefix of each parent's fields, or None if `wanted` does not lead to `records`.

    The path may name the root, and may leave out wrappers. Fields are named by the path as it is written.
    """
    rest, prefix = f"{wanted}.", ""
    found: dict[Element, str] = {}
    for element in records.lineage:
        if rest.startswith(f"{element.name}.") and not (
            element is records.lineage[0] and records.path == wanted != element.name
        ):
            rest, prefix = rest[len(element.name) + 1 :], f"{prefix}{element.name}."
        found[element] = prefix if found else ""
    return None if rest else found


def at_path(root: Element, wanted: str, headers: Headers | None) -> Element | None:
    """The elements at `read.records`. None if the path ends early at an empty list."""
    named = [
        element
        for element in root.descendants()
        if f".{wanted}".endswith(f".{element.name}") and prefixes(element, wanted)
    ]
    found = [element for element in named if element.path == wanted][-1:] or named
    if len(found) > 1:
        raise _ambiguous(found)
    if not found:
        empty = [element for element in root.descendants() if not element.children and not element.has_text]
        if any(element is root or f".{element.name}." in f".{wanted}" for element in empty):
            return None
        paths = some(element.path for element in _candidates(root) if element is not root)
        raise BadFile(
            f"it has no element at {shown(wanted)}, only at: {paths or 'its root'}.",
            code="records",
            fixes=[Fix("read.records")],
        )
    chosen = found[0]
    if chosen.is_leaf and not chosen.has_text:
        return None
    if len(chosen.children) == 1 and not chosen.has_text:  # It may be a wrapper, as <lines> is around each <line>.
        inner = chosen.children[0]
        if headers and _score(inner, headers) > _score(chosen, headers):
            return inner
        if not headers and not chosen.repeats and (inner.repeats or not inner.is_leaf):
            return inner
    return chosen
