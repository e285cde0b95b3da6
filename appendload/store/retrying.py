"""Retries a store's transient faults."""

import logging
import random
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TypeVar

from appendload.parallel import stop_if_asked
from appendload.store.base import Listing, Store, StoredObject, Throttled, Transient, Unreachable

log = logging.getLogger(__name__)
Result = TypeVar("Result")
ATTEMPTS = 5
THROTTLED_ATTEMPTS = 10  # About a minute in all. A store takes that long to make room.
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 20
LONGEST_ASKED_PAUSE = 300


def _pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        stop_if_asked()
        time.sleep(min(left, 0.5))


def retried(
    call: Callable[[], Result], attempts: int | None = None, sleep: Callable[[float], None] | None = None
) -> Result:
    """Call it again after a `Transient` fault, with growing pauses. Raises `Unreachable` after the last try."""
    for attempt in count(1):
        stop_if_asked()
        try:
            return call()
        except Transient as error:
            fault = error
        most = attempts or (THROTTLED_ATTEMPTS if isinstance(fault, Throttled) else ATTEMPTS)
        asked = fault.seconds if isinstance(fault, Throttled) else 0
        log.info("Try %d of %d failed: %s", attempt, most, fault)
        if attempt >= most or asked > LONGEST_ASKED_PAUSE:
            break
        usual = min(FIRST_PAUSE * 2 ** min(attempt - 1, 10), LONGEST_PAUSE) * random.uniform(0.5, 1.5)
        (sleep or _pause)(max(usual, asked))
    tries = "1 try" if attempt == 1 else f"{attempt} tries"
    raise Unreachable(f"{fault} Gave up after {tries}. Nothing is lost: run again when it is back.")


class Retrying:
    def __init__(self, store: Store, sleep: Callable[[float], None] | None = None, attempts: int | None = None) -> None:
        self._store, self._sleep, self._attempts = store, sleep, attempts
        self.url, self.root = store.url, store.root

    def _retry(self, call: Callable[[], Result]) -> Result:
        return retried(call, self._attempts, self._sleep)

    def names(self, folder: str, *, after: str = "") -> list[str]:
        return self._retry(lambda: self._store.names(folder, after=after))

    def folders(self) -> list[str]:
        return self._retry(self._store.folders)

    def peek(self) -> list[str]:
        return self._retry(self._store.peek)

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        return self._retry(lambda: self._store.list(prefix, versions=versions, depth=depth))

    def is_versioned(self, key: str) -> bool:
        return self._retry(lambda: self._store.is_versioned(key))

    def read(self, key: str) -> bytes:
        return self._retry(lambda: self._store.read(key))

    def read_part(self, key: str, start: int, length: int) -> bytes:
        return self._retry(lambda: self._store.read_part(key, start, length))

    def download(self, what: str | StoredObject, target: Path) -> str:
        return self._retry(lambda: self._store.download(what, target))

    def create(self, key: str, content: bytes) -> bool:
        """False may also mean that an earlier try landed unseen, so a caller who cares reads the object back."""
        return self._retry(lambda: self._store.create(key, content))

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        self._retry(lambda: self._store.upload(key, source, replace=replace))

    def delete(self, key: str, version: str | None = None) -> None:
        self._retry(lambda: self._store.delete(key, version))
