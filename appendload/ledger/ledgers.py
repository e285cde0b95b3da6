"""The ledgers that one command has read, so that its steps share them."""

from appendload.ledger.ledger import Ledger
from appendload.store import Lake


class Ledgers:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._read: dict[str, Ledger] = {}

    def keep(self, ledger: Ledger) -> Ledger:
        self._read[ledger.feed_name] = ledger
        return ledger

    def known(self, feed_name: str) -> Ledger:
        """As it was when it was last looked at."""
        return self._read.get(feed_name) or self.fresh(feed_name)

    def fresh(self, feed_name: str) -> Ledger:
        """As it is now. If nobody has written to it, that costs one request."""
        known = self._read.get(feed_name)
        return self.keep(known.again() if known else Ledger(self._lake, feed_name))
