"""Gives each nested record its parents' fields, including those that come after it in the file."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from typing import IO, Any, NamedTuple

from appendload.formats.faults import Notes
from appendload.formats.header import Headers

Records = Iterator[tuple[int, Any]]  # Line and value.


class Enter(NamedTuple):
    """A parent begins."""


class Leave(NamedTuple):
    """The innermost parent ends, so its fields are all known."""

    fields: dict[str, Any]


class Child(dict[str, Any]):
    """A record with the fields that it takes from its parents. It remembers the parents' other fields too."""

    own: dict[str, Any]
    parents: dict[str, Any]


Step = Enter | Leave | tuple[int, Any]  # The last is a record with its line.
Walk = Callable[[], Iterator[Step]]
_MARKS = (Enter, Leave)


def without_parents(walk: Walk) -> Records:
    return (step for step in walk() if not isinstance(step, _MARKS))


def with_parents(walk: Walk, paths: Callable[[Any], list[str]], headers: Headers | None, notes: Notes) -> Records:
    """Yields the records of `walk`, each with the fields of its parents.

    A parent fills only a declared column that no record of the file has, so a record that lacks its `id` never gets
    the document's. Without `headers`, every field is carried. `paths` lists the fields of a record.

    A first walk puts the parents' fields in temporary files, one for each depth. It stops as soon as the records turn
    out to have every column themselves.
    """
    columns_for = lru_cache(10_000)(headers.columns_for if headers else lambda path: {path})
    lacking, offered = set(headers.wanted if headers else ()), set[str]()
    keeps_all = bool(headers and headers.wants_undeclared)
    with ExitStack() as stack:
        saved: list[IO[bytes]] = []
        depth = 0
        for step in walk():
            if isinstance(step, Enter):
                depth += 1
                if depth > len(saved):
                    saved.append(stack.enter_context(tempfile.TemporaryFile()))
            elif isinstance(step, Leave):
                depth -= 1
                fields = {path: value for path, value in step.fields.items() if keeps_all or columns_for(path)}
                offered.update(*map(columns_for, fields))
                pickle.dump(fields, saved[depth])
            elif headers:
                lacking.difference_update(*map(columns_for, paths(step[1])))
                if not lacking and not keeps_all:
                    break
        if headers and not lacking & offered and not keeps_all:
            yield from without_parents(walk)
            return
        if headers:
            notes.detected["parent_columns"] = sorted(lacking & offered)
        for file in saved:
            file.seek(0)
        carried: list[dict[str, Any]] = [{}]
        inherited: list[dict[str, Any]] = [{}]
        for step in walk():
            if isinstance(step, Enter):
                fields = pickle.load(saved[len(carried) - 1])
                inherited.append(inherited[-1] | fields if keeps_all else {})
                fields = {path: value for path, value in fields.items() if columns_for(path)}
                usable = {path: value for path, value in fields.items() if not headers or columns_for(path) <= lacking}
                carried.append(carried[-1] | usable)
            elif isinstance(step, Leave):
                carried.pop()
                inherited.pop()
            elif keeps_all and type(step[1]) is dict:
                child = Child(carried[-1] | step[1])
                child.own, child.parents = step[1], inherited[-1]
                yield step[0], child
            else:
                line, record = step
                yield line, carried[-1] | record if type(record) is dict else record
