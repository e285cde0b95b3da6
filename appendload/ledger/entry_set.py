"""Names the entries that a ledger had at one time, and finds them again once it has grown.

They are its first so many, and a hash of their names confirms that. Formats 1 and 2 had no order, so a set from then
also has a sketch (an invertible Bloom filter) that shows which entries a guess at the order got wrong.
"""

import base64
import hashlib
import struct
from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel, Field

from appendload import hashes
from appendload.ledger.commits import Entries
from appendload.ledger.ledger import Ledger

_ROWS, _WIDTH = 4, 64  # Each name is in one cell of each row. It mends a guess that is off by up to about 150.
_CELLS = struct.Struct(f">{_ROWS * _WIDTH}Q")


class EntrySet(BaseModel, frozen=True):
    count: int = Field(ge=0)
    digest: str
    sketch: str | None = Field(default=None, pattern=r"^[A-Za-z0-9+/]{2731}=$")

    @classmethod
    def of(cls, names: list[str]) -> Self:
        """They must be those of a ledger through which nothing has been written."""
        return cls(count=len(names), digest=hashes.of_value(sorted(names), 32))

    def find_in(self, ledger: Ledger) -> Entries | None:
        """None if the ledger lacks some of them."""
        entries = ledger.named_entries()
        for names in self._guesses(list(entries), ledger):
            if hashes.of_value(sorted(names), 32) == self.digest:
                return {name: entries[name] for name in names}
        return None

    def _guesses(self, names: list[str], ledger: Ledger) -> Iterator[list[str]]:
        yield names[: self.count]
        if self.sketch:
            yield _mended(self.sketch, names[: self.count], names)
            # The loaders' clocks may have disagreed. The store has one clock, but its times are lost in a copy.
            written = {
                loose.key.removeprefix(ledger.folder): loose.modified for loose in ledger.lake.store.list(ledger.folder)
            }
            by_store = sorted((name for name in names if name in written), key=written.__getitem__)
            yield _mended(self.sketch, by_store[: self.count], names)


def _mended(sketch: str, guess: list[str], names: list[str]) -> list[str]:
    """With the guess taken out of the sketch, a cell that has one name's number shows a name that is wrong."""
    by_number, cells = {_number(name): name for name in names}, list(_CELLS.unpack(base64.b64decode(sketch)))
    found = set(guess)
    for name in guess:
        _toggle(cells, _number(name))
    for _ in cells:
        if (wrong := next((cell for cell in cells if cell in by_number), None)) is None:
            break
        _toggle(cells, wrong)
        found ^= {by_number[wrong]}
    return list(found)


def _number(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def _toggle(cells: list[int], number: int) -> None:
    for row in range(_ROWS):
        cells[row * _WIDTH + (number >> 8 * row) % _WIDTH] ^= number
