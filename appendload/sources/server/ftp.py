"""Files on an FTP server, with or without TLS, through the standard library."""

import ftplib
import os
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from appendload.errors import StoreError
from appendload.sources.login import TIMEOUT, Login
from appendload.sources.server.pool import Connection, FolderItem
from appendload.sources.server.source import ServerSource
from appendload.sources.tls import not_trusted, verifying_context
from appendload.store.base import BLOCK, Denied, Missing, Transient
from appendload.text import printable, shown

_IMPLICIT_TLS_PORT = 990
_UNKNOWN_COMMAND = ("500", "501", "502", "504")
_BYTES_AS_TEXT = "latin-1"  # A name need not be UTF-8, so ftplib is given each byte as a letter.


class _Ftps(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        """Most servers demand that a transfer goes on with the TLS session of the login."""
        channel, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        return self.context.wrap_socket(channel, server_hostname=self.host, session=self.sock.session), size

    def connect_with_tls(self, host: str, port: int) -> None:
        """TLS from the first byte, which ftplib does not offer."""
        self.host, self.port = host, port
        self.sock = self.context.wrap_socket(socket.create_connection((host, port), TIMEOUT), server_hostname=host)
        self.af, self.file = self.sock.family, self.sock.makefile("r", encoding=self.encoding)
        self.welcome = self.getresp()


def _sent(text: str) -> str:
    return os.fsencode(text).decode(_BYTES_AS_TEXT)


def _received(text: str) -> str:
    return os.fsdecode(text.encode(_BYTES_AS_TEXT))


def _time(text: str) -> datetime | None:
    """Fractions of a second are left out, since a server may give them for one command and not for another."""
    with suppress(ValueError):
        return datetime.strptime(text[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
    return None


class _FtpConnection:
    def __init__(self, login: Login) -> None:
        self._login, self._has_mlsd = login, True
        self._ftp = ftplib.FTP(timeout=TIMEOUT, encoding=_BYTES_AS_TEXT)
        if login.scheme == "ftps://":
            self._ftp = _Ftps(context=verifying_context(login.ca_file), timeout=TIMEOUT, encoding=_BYTES_AS_TEXT)
        try:
            with self._errors(""):
                self._log_in()
        except BaseException:
            self._ftp.close()
            raise

    def _log_in(self) -> None:
        ftp, login = self._ftp, self._login
        if isinstance(ftp, _Ftps) and login.port == _IMPLICIT_TLS_PORT:
            ftp.connect_with_tls(login.host, login.port)
        else:
            ftp.connect(login.host, login.port or 21)
            if isinstance(ftp, _Ftps):
                ftp.auth()
        try:
            ftp.login(_sent(login.user or ""), _sent(login.password or ""))
        except ftplib.error_perm as error:  # The server's words may quote the password.
            advice = "Check the user and password" + (
                ", and whether it needs ftps://" if login.scheme == "ftp://" else ""
            )
            raise Denied(f"{login.url()}: the login was refused ({str(error)[:3]}). {advice}.") from None
        if isinstance(ftp, _Ftps):
            ftp.prot_p()
        with suppress(ftplib.error_perm):
            ftp.sendcmd("OPTS UTF8 ON")
        self._home = ftp.pwd().removesuffix("/") + "/"

    @contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        url, password = printable(self._login.url(path)), self._login.password
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise not_trusted(url, error) from None
        except (ftplib.Error, OSError, EOFError, ValueError) as error:
            words = str(error).replace(_sent(password), "***") if password else str(error)
            if isinstance(error, ftplib.error_perm):
                raise Denied(
                    f"{url}: the server answered {shown(words, 200)}. Check the path and its rights."
                ) from None
            if isinstance(error, ValueError):
                raise StoreError(f"{url}: the server's answer is not understood: {shown(words, 200)}.") from None
            raise Transient(f"{url}: {printable(words[:200].rstrip('.')) or 'the connection was closed'}.") from None

    def _whole(self, path: str) -> str:
        return _sent(path) if path.startswith("/") else self._home + _sent(path)

    def items(self, folder: str) -> list[FolderItem]:
        """FTP has one answer for a folder that is missing and one that is refused, so both are errors."""
        with self._errors(folder):
            self._ftp.cwd(self._whole(folder))
            if self._has_mlsd:
                try:
                    return self._items_with_facts(folder)
                except ftplib.error_perm as error:
                    if not str(error).startswith(_UNKNOWN_COMMAND):
                        raise
                    self._has_mlsd = False
            names = [_received(name).rstrip("/").rpartition("/")[2] for name in self._names()]
            return [self._listed_by_asking(folder + name) for name in names if name not in (".", "..")]

    def _names(self) -> list[str]:
        try:
            return self._ftp.nlst()
        except (ftplib.error_perm, ftplib.error_temp) as error:
            if "no files" in str(error).lower():
                return []
            raise

    def _items_with_facts(self, folder: str) -> list[FolderItem]:
        found = []
        for sent_name, facts in list(self._ftp.mlsd()):
            name, kind = _received(sent_name), facts.get("type", "").lower()
            if kind == "cdir":
                found.append(FolderItem(".", True, identity=facts.get("unique", "")))
            elif kind == "dir":
                found.append(FolderItem(name, True))
            elif kind == "file" and "size" in facts and "modify" in facts:
                found.append(FolderItem(name, False, int(facts["size"]), _time(facts["modify"])))
            elif kind != "pdir":  # Such as a link.
                found.append(self._listed_by_asking(folder + name))
        return found

    def _listed_by_asking(self, path: str) -> FolderItem:
        try:
            with self._errors(path):
                return self._asked_about(path)
        except Denied as error:
            return FolderItem(path.rpartition("/")[2], False, refusal=str(error))

    def _asked_about(self, path: str) -> FolderItem:
        """Three commands for each name, for a server whose listing says too little."""
        name, whole = path.rpartition("/")[2], self._whole(path)
        with suppress(ftplib.error_perm):
            self._ftp.cwd(whole)
            return FolderItem(name, True)
        self._ftp.voidcmd("TYPE I")
        return FolderItem(name, False, self._ftp.size(whole) or 0, _time(self._ftp.voidcmd(f"MDTM {whole}")[4:]))

    def describe(self, path: str) -> FolderItem:
        """It asks as the listing did, since some servers give local time for one command and UTC for another."""
        with self._errors(path):
            if self._has_mlsd:
                with suppress(ftplib.error_perm, KeyError, IndexError):
                    line = self._ftp.sendcmd(f"MLST {self._whole(path)}").splitlines()[1]
                    pairs = (fact.partition("=") for fact in line.strip().partition(" ")[0].lower().split(";"))
                    facts = {name: value for name, _, value in pairs}
                    if facts["type"] == "file":
                        return FolderItem(path.rpartition("/")[2], False, int(facts["size"]), _time(facts["modify"]))
        folder, name = path[: path.rfind("/") + 1], path.rpartition("/")[2]
        with self._errors(path), suppress(ftplib.error_perm):
            if not self._has_mlsd:
                return self._asked_about(path)
        for child in self.items(folder):
            if child.name == name and child.refusal:
                raise Denied(child.refusal)
            if child.name == name:
                return child
        raise Missing(f"{printable(self._login.url(path))} does not exist.")

    def read(self, path: str, write: Callable[[bytes], None]) -> None:
        try:
            with self._errors(path):
                self._ftp.retrbinary(f"RETR {self._whole(path)}", write, BLOCK)
        except Denied:
            self.describe(path)  # It raises `Missing` if the file has gone.
            raise

    def close(self) -> None:
        with suppress(*ftplib.all_errors):
            self._ftp.putcmd("QUIT")
        self._ftp.close()


class FtpSource(ServerSource):
    @staticmethod
    def connect(login: Login) -> Connection:
        return _FtpConnection(login)
