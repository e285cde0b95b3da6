"""Retries a store's transient faults."""

import logging
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from appendload.parallel import stop_if_asked
from appendload.store.base import Listing, Store, StoredObject, Transient, Unreachable

log = logging.getLogger(__name__)
Result = TypeVar("Result")
ATTEMPTS = 5
FIRST_PAUSE = 0.2


class Retrying:
    def __init__(self, store: Store, sleep: Callable[[float], None] = time.sleep) -> None:
        self._store, self._sleep = store, sleep
        self.url, self.root = store.url, store.root

    def _retry(self, call: Callable[[], Result]) -> Result:
        for attempt in range(ATTEMPTS):
            stop_if_asked()
            try:
                return call()
            except Transient as error:
                fault = error
                log.info("Try %d of %d failed: %s", attempt + 1, ATTEMPTS, error)
            if attempt < ATTEMPTS - 1:
                self._sleep(FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1.5))
        raise Unreachable(f"{fault} Gave up after {ATTEMPTS} tries. Nothing is lost: run again when it is back.")

    def names(self, folder: str) -> list[str]:
        return self._retry(lambda: self._store.names(folder))

    def peek(self) -> list[str]:
        return self._retry(self._store.peek)

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        return self._retry(lambda: self._store.list(prefix, versions=versions, depth=depth))

    def read(self, key: str) -> bytes:
        return self._retry(lambda: self._store.read(key))

    def download(self, what: str | StoredObject, target: Path) -> str:
        return self._retry(lambda: self._store.download(what, target))

    def create(self, key: str, content: bytes) -> bool:
        """False may also mean that an earlier try landed unseen, so a caller who cares reads the object back."""
        return self._retry(lambda: self._store.create(key, content))

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        self._retry(lambda: self._store.upload(key, source, replace=replace))

    def delete(self, key: str, version: str | None = None) -> None:
        self._retry(lambda: self._store.delete(key, version))
