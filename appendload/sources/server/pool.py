"""A few connections to a file server, which all the feeds of a process that log in alike share."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Protocol

from appendload.parallel import stop_if_asked
from appendload.store.base import Changed, Denied, Missing, Transient


@dataclass(frozen=True)
class FolderItem:
    name: str
    is_folder: bool
    size: int = 0
    modified: datetime | None = None
    identity: str = ""
    """Of `.`: the same by whichever link it is reached. Empty if the server does not say."""
    refusal: str = ""
    """Set if the server lists the name, and will say no more of it."""


class Connection(Protocol):
    """Its methods raise the errors of `store/base.py`. One thread uses it at a time."""

    def items(self, folder: str) -> list[FolderItem]:
        """The files and folders in it, with links followed. It may have the folder itself, as `.`."""

    def describe(self, path: str) -> FolderItem:
        """A file, as `items` would show it now."""

    def read(self, path: str, write: Callable[[bytes], None]) -> None: ...

    def close(self) -> None:
        """Never raises."""


class Pool:
    _shared: ClassVar[dict[Hashable, "Pool"]] = {}
    _sharing: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, login: Hashable, connect: Callable[[], Connection], most: int) -> None:
        self._login, self._connect, self._most = login, connect, most
        self._idle: list[Connection] = []
        self._open = self._users = 0
        self._changed = threading.Condition()

    @classmethod
    def shared(cls, login: Hashable, connect: Callable[[], Connection], most: int) -> "Pool":
        """Call `release` when done with it. Of several limits, the lowest holds."""
        with cls._sharing:
            pool = cls._shared.setdefault(login, Pool(login, connect, most))
            pool._users, pool._most = pool._users + 1, min(pool._most, most)
            return pool

    def release(self) -> None:
        with self._sharing:
            self._users -= 1
            if self._users:
                return
            del self._shared[self._login]
        self._close_idle()

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._take()
        try:
            yield connection
        except (Changed, Denied, Missing):  # The server answered, so the connection is sound.
            self._put_back(connection)
            raise
        except BaseException as error:
            connection.close()
            self._put_back(None)
            if isinstance(error, Transient):  # What broke this one has most likely broken the others.
                self._close_idle()
            raise
        self._put_back(connection)

    def _take(self) -> Connection:
        while True:
            with self._changed:
                while not self._idle and self._open >= self._most:
                    stop_if_asked()
                    self._changed.wait(0.5)
                if self._idle:
                    return self._idle.pop()
                self._open += 1
            try:
                return self._connect()
            except BaseException as error:
                with self._changed:
                    self._open -= 1
                    self._changed.notify()
                    if not (isinstance(error, (Transient, Denied)) and self._open):
                        raise
                    self._most = self._open  # The server allows fewer than we do, so wait for one of those.

    def _put_back(self, connection: Connection | None) -> None:
        with self._changed:
            if connection:
                self._idle.append(connection)
            else:
                self._open -= 1
            self._changed.notify()

    def _close_idle(self) -> None:
        with self._changed:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()
            self._put_back(None)
