"""Files on an SFTP server, through asyncssh."""

import asyncio
import logging
import os
import shlex
import stat
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from appendload.errors import StoreError, UsageError, extra
from appendload.sources.login import TIMEOUT, Login
from appendload.sources.server.pool import Connection, FolderItem
from appendload.sources.server.source import ServerSource
from appendload.store.base import Denied, Missing, Transient
from appendload.text import printable, shown

with extra("sftp"):
    import asyncssh

Result = TypeVar("Result")
_REFUSED = "access was refused. Ask the supplier to allow it, then run again."
_BLOCK = 4 << 20  # asyncssh asks for its pieces all at once, which hides the network's delay.
_SLOWEST_CALL = 10 * TIMEOUT  # Keep-alives notice a dead server sooner. This is for one that lives but is stuck.
_starting = threading.Lock()
logging.getLogger("asyncssh").setLevel(logging.ERROR)


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One thread serves all connections. A forked process needs its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sftp", daemon=True).start()
    return loop


def _wait_for(call: Callable[[], Awaitable[Result]]) -> Result:
    async def in_time() -> Result:
        return await asyncio.wait_for(call(), _SLOWEST_CALL)

    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(in_time(), loop).result()


@contextmanager
def _errors(url: str) -> Iterator[None]:
    url = printable(url)
    try:
        yield
    except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath):
        raise Missing(f"{url} does not exist.") from None
    except asyncssh.SFTPPermissionDenied:
        raise Denied(f"{url}: {_REFUSED}") from None
    except asyncssh.PermissionDenied:
        raise StoreError(f"{url}: the login was refused. Check the user, and key_file or password.") from None
    except asyncssh.KeyExchangeFailed as error:
        raise StoreError(f"{url}: the server has no safe algorithm in common with us ({shown(error, 200)}).") from None
    except (asyncssh.Error, OSError) as error:
        raise Transient(f"{url}: {printable(str(error).rstrip('.')) or 'the server did not answer'}.") from None


def _known_hosts_file(login: Login) -> Path:
    return login.known_hosts or Path("~/.ssh/known_hosts").expanduser()


def _read_known_hosts(login: Login) -> asyncssh.SSHKnownHosts:
    try:
        lines = _known_hosts_file(login).read_text(errors="replace").splitlines()
    except FileNotFoundError:
        lines = []
    except OSError as error:
        raise UsageError(f"known_hosts {_known_hosts_file(login)} cannot be read: {error.strerror}.") from None
    known = asyncssh.SSHKnownHosts()
    for line in lines:
        with suppress(ValueError):  # OpenSSH too passes over a line that it cannot read.
            known.load(line)
    return known


def _unknown_host(login: Login, known: asyncssh.SSHKnownHosts) -> StoreError:
    port, file = login.port or 22, _known_hosts_file(login)
    with _errors(login.url()):
        key = _wait_for(lambda: asyncssh.get_server_host_key(login.host, port, config=None))
    assert key
    name = login.host if port == 22 else f"[{login.host}]:{port}"
    line = f"{name} {' '.join(key.export_public_key().decode().split()[:2])}"
    fault = f"this host is not in known_hosts ({file})."
    if known.match(login.host, "", None if port == 22 else port)[0]:
        fault = f"this host's key is not the one in known_hosts ({file}), so someone may be posing as it."
    return StoreError(
        f"{login.url()}: {fault} Its {key.get_algorithm()} key has the fingerprint {key.get_fingerprint()}. "
        f"If the supplier confirms that, add it: echo {shlex.quote(line)} >> {shlex.quote(str(file))}"
    )


def _credentials(login: Login) -> dict[str, Any]:
    """What the config names is all that is offered, since servers allow few tries. Else, the agent and `~/.ssh`."""
    given: dict[str, Any] = {"password": login.password, "passphrase": login.passphrase}
    if not login.key_file:
        return given | ({"client_keys": None} if login.password else {"ignore_encrypted": True})
    try:
        key = asyncssh.read_private_key(login.key_file, login.passphrase)
    except OSError as error:
        raise UsageError(f"key_file {login.key_file} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        advice = 'It must be a private key in OpenSSH\'s or PEM form, with passphrase = "${NAME}" if it has one.'
        raise UsageError(f"key_file {login.key_file} cannot be opened ({error}). {advice}") from None
    return given | {"client_keys": [key], "agent_path": None}


def _item(name: str, attributes: asyncssh.SFTPAttrs) -> FolderItem:
    modified = None if attributes.mtime is None else datetime.fromtimestamp(attributes.mtime, UTC)
    return FolderItem(name, stat.S_ISDIR(attributes.permissions or 0), attributes.size or 0, modified)


class _SftpConnection:
    def __init__(self, login: Login) -> None:
        self._url, known = login.url, _read_known_hosts(login)
        options: dict[str, Any] = _credentials(login) | ({"username": login.user} if login.user else {})
        options |= {"known_hosts": known, "config": None, "gss_host": None, "x509_trusted_certs": None}
        options |= {"connect_timeout": TIMEOUT / 2, "keepalive_interval": TIMEOUT / 4}
        with _errors(login.url()):
            try:
                self._ssh = _wait_for(lambda: asyncssh.connect(login.host, login.port or 22, **options))
            except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed):
                raise _unknown_host(login, known) from None
            try:
                self._sftp = _wait_for(lambda: self._ssh.start_sftp_client(path_errors="surrogateescape"))
            except BaseException:
                self.close()
                raise

    def items(self, folder: str) -> list[FolderItem]:
        with _errors(self._url(folder)):
            return _wait_for(lambda: self._items(folder))

    async def _items(self, folder: str) -> list[FolderItem]:
        real = await self._sftp.realpath(folder or ".")
        found = [FolderItem(".", True, identity=real)]
        for entry in await self._sftp.readdir(folder or "."):
            name, attributes = os.fsdecode(entry.filename), entry.attrs
            if name in (".", ".."):
                continue
            try:
                if stat.S_ISLNK(attributes.permissions or 0) or None in (attributes.mtime, attributes.size):
                    attributes = await self._sftp.stat(folder + name)
            except asyncssh.SFTPNoSuchFile:  # A link that leads nowhere.
                continue
            except asyncssh.SFTPPermissionDenied:
                refusal = f"{printable(self._url(folder + name))}: {_REFUSED}"
                found.append(FolderItem(name, False, refusal=refusal))
                continue
            if stat.S_IFMT(attributes.permissions or 0) in (stat.S_IFDIR, stat.S_IFREG, 0):
                found.append(_item(name, attributes))
        return found

    def describe(self, path: str) -> FolderItem:
        with _errors(self._url(path)):
            return _item(path.rpartition("/")[2], _wait_for(lambda: self._sftp.stat(path)))

    def read(self, path: str, write: Callable[[bytes], None]) -> None:
        with _errors(self._url(path)):
            file = _wait_for(lambda: self._sftp.open(path, "rb"))
            try:
                while block := _wait_for(lambda: file.read(_BLOCK)):
                    assert isinstance(block, bytes)
                    write(block)
            except asyncssh.SFTPPermissionDenied:  # The connection goes on being used.
                _wait_for(file.close)
                raise
            _wait_for(file.close)

    def close(self) -> None:
        async def close() -> None:
            self._ssh.close()
            await asyncio.wait_for(self._ssh.wait_closed(), 5)

        with suppress(asyncssh.Error, OSError):
            _wait_for(close)


class SftpSource(ServerSource):
    @staticmethod
    def connect(login: Login) -> Connection:
        return _SftpConnection(login)
