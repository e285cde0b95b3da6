"""A local file that a download is written to."""

import hashlib
from pathlib import Path
from typing import Self

from appendload.parallel import stop_if_asked
from appendload.store.base import Transient
from appendload.store.folder import disk_errors


class Download:
    """It raises no `OSError`, so a full disk cannot be taken for a fault of the network."""

    def __init__(self, target: Path) -> None:
        self._target, self._digest, self.size = target, hashlib.sha256(), 0

    def __enter__(self) -> Self:
        with disk_errors(self._target):
            self._file = self._target.open("wb")
        return self

    def __exit__(self, *raised: object) -> None:
        with disk_errors(self._target):
            self._file.close()

    def write(self, block: bytes) -> None:
        stop_if_asked()
        self._digest.update(block)
        with disk_errors(self._target):
            self.size += self._file.write(block)

    def check_size(self, expected: int, url: str) -> None:
        if self.size != expected:
            raise Transient(f"{url} came with {self.size:,} bytes, and should have {expected:,}.")

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()
