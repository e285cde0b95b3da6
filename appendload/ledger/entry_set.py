"""Names a set of ledger entries in 2 KB, however many they are, and finds that set again in a ledger that has grown.

The ledger has no sequence, so "the first N" is only a guess, made from the entries' times. A sketch of the set (an
invertible Bloom filter) then shows which entries the guess got wrong, and a SHA-256 of the names confirms the result.
So a wrong clock can spoil a guess, but never an answer.
"""

import base64
import hashlib
import struct
from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import BaseModel, Field

from appendload import hashes
from appendload.ledger.entries import Entry
from appendload.ledger.ledger import Ledger

_ROWS, _WIDTH = 4, 64  # Each name goes into one cell of each row. It mends a guess that is off by up to about 150.
_CELLS = struct.Struct(f">{_ROWS * _WIDTH}Q")
_ONE_PAGE = 1000


def _number(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def _toggle(cells: list[int], number: int) -> None:
    """Add a name's number to the sketch, or take it out if it is there."""
    for row in range(_ROWS):
        cells[row * _WIDTH + (number >> 8 * row) % _WIDTH] ^= number


def _toggled(cells: Iterable[int], numbers: Iterable[int]) -> list[int]:
    result = list(cells)
    for number in numbers:
        _toggle(result, number)
    return result


class EntrySet(BaseModel, frozen=True):
    count: int = Field(ge=0)
    digest: str
    sketch: str = Field(pattern=r"^[A-Za-z0-9+/]{2731}=$")

    @classmethod
    def of(cls, names: list[str]) -> Self:
        cells = _toggled([0] * _ROWS * _WIDTH, map(_number, names))
        sketch = base64.b64encode(_CELLS.pack(*cells)).decode()
        return cls(count=len(names), digest=hashes.of_value(sorted(names), 32), sketch=sketch)

    def find_in(self, ledger: Ledger) -> dict[str, Entry] | None:
        """None if the ledger lacks some of them, or no guess comes near enough."""
        entries = ledger.named_entries()
        by_number = {_number(name): name for name in entries}
        for ordered in _orders(ledger, entries):
            names = self._mended(set(ordered[: self.count]), by_number)
            if hashes.of_value(sorted(names), 32) == self.digest:
                return {name: entries[name] for name in names}
        return None

    def _mended(self, guess: set[str], by_number: dict[int, str]) -> set[str]:
        """With the guess taken out of the sketch, a cell that holds one name's number shows a name that is wrong."""
        cells = _toggled(_CELLS.unpack(base64.b64decode(self.sketch)), map(_number, guess))
        for _ in cells:
            if (wrong := next((cell for cell in cells if cell in by_number), None)) is None:
                break
            _toggle(cells, wrong)
            guess ^= {by_number[wrong]}
        return guess


def _orders(ledger: Ledger, entries: dict[str, Entry]) -> Iterator[list[str]]:
    """The loaders' clocks may disagree. The store has one clock, but its times are lost when a lake is copied."""
    by_loaders = sorted(entries, key=lambda name: entries[name]["written_at"])
    yield by_loaders
    stored = {item.key.removeprefix(ledger.folder): item.modified for item in ledger.lake.store.list(ledger.folder)}
    yield sorted((name for name in by_loaders if name in stored), key=stored.__getitem__)


def without_gaps(ledger: Ledger) -> Ledger:
    """The ledger up to its newest entry, with those that a long listing missed because loaders were at work.

    Each of them would count as a wrong guess later.
    """
    entries = ledger.named_entries()
    if len(entries) < _ONE_PAGE:
        return ledger
    newest = max(entry["written_at"] for entry in entries.values())
    again = Ledger(ledger.lake, ledger.feed_name)
    again.take_in(entries)
    return again.with_only({name: copy for name, copy in again.named_entries().items() if copy["written_at"] <= newest})
