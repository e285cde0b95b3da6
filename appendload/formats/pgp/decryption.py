"""Applies a contract's `decrypt` setting to a raw file."""

import shutil
import threading
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path

from appendload.config import Contract
from appendload.formats.archive.unpack import Unpacker
from appendload.formats.faults import BadFile, Notes
from appendload.formats.pgp.keyring import Keyring
from appendload.formats.pgp_start import is_pgp
from appendload.text import some


@dataclass(frozen=True)
class Opened:
    path: Path
    """The plain text."""
    is_encrypted: bool = False
    is_signed: bool = False
    """By a key of `signed_by`."""
    refusal: str = ""
    """Why its rows must not be loaded, although it can be read."""
    is_signed_by_us: bool = False


def _without_bom(raw: Path, scratch: Path) -> Path:
    """Windows programs put one before the armor, and gpg then finds no message."""
    with raw.open("rb") as source, (scratch / "armored").open("wb") as out:
        source.seek(len(BOM_UTF8))
        shutil.copyfileobj(source, out)
    return scratch / "armored"


class Decryption:
    """Shared between threads. The keys are read when they are first needed."""

    def __init__(self, contract: Contract, folder: Path) -> None:
        self._settings, self._read, self._folder = contract.decrypt, contract.read, folder
        self._keyring: Keyring | None = None
        self._lock = threading.Lock()

    def keyring(self) -> Keyring | None:
        with self._lock:
            if self._settings and not self._keyring:
                self._keyring = Keyring(self._settings, self._folder)
            return self._keyring

    def open(self, raw: Path, scratch: Path) -> Opened:
        """Raises `BadFile` if it cannot be decrypted. With no `decrypt`, it is left for the readers to refuse."""
        if not (self._settings and (keyring := self.keyring())):
            return Opened(raw)
        with raw.open("rb") as file:
            start = file.read(512)
        if not is_pgp(start):
            return Opened(raw, refusal=self._refusal([]))
        plain, limit = scratch / "decrypted", Unpacker(raw.stat().st_size, self._read, scratch, Notes())
        plain.touch(mode=0o600)
        try:
            raw = _without_bom(raw, scratch) if start.startswith(BOM_UTF8) else raw
            message = keyring.open(raw, plain, limit.check_unpacked)
        except BadFile:
            plain.unlink()
            raise
        refusal = "" if message.is_from_supplier else self._refusal(message.signers)
        return Opened(plain, message.is_encrypted, message.is_from_supplier, refusal, message.is_from_us)

    def _refusal(self, signers: list[str]) -> str:
        if not (self._settings and self._settings.signed_by):
            return ""
        if not signers:
            return "it is not signed, and decrypt.signed_by demands that. Ask the supplier to sign it."
        return (
            f"it is signed by the key {some(signers)}, which is not in decrypt.signed_by, or is revoked. "
            "If the supplier confirms that the key is theirs, add it."
        )

    def to_load(self, opened: Opened, notes: Notes) -> Path:
        """The plain text of a file whose rows may be loaded. Raises `BadFile` for any other."""
        if opened.refusal:
            raise BadFile(opened.refusal, code="encrypted")
        if self._settings and not opened.is_encrypted and not opened.is_signed:
            notes.warn("it is not encrypted, although the feed has decrypt.")
        return opened.path

    def sealed_like(self, original: Opened, copy: Path) -> Path | None:
        """The copy, made as safe as the file that it replaces. None if none of our keys can do that."""
        if not (original.is_encrypted or original.is_signed) or not (keyring := self.keyring()):
            return copy
        sealed = copy.with_name("sealed")
        return sealed if keyring.seal(copy, sealed, sign=original.is_signed) else None
