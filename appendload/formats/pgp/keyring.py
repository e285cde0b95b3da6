"""A feed's keys: it decrypts with them, judges signatures, and encrypts what an erasure leaves."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from appendload.config.decrypt import Decrypt
from appendload.config.variables import expand
from appendload.errors import UsageError
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.pgp.gnupg import GnuPG, Result
from appendload.parallel import stop_if_asked
from appendload.text import some

_SECRET_KEY_FLAG = 16
_NO_OR_BAD_PASSPHRASE = (11, 177)  # The low 16 bits of an error's code.
_DAMAGE = {"DECRYPTION_FAILED", "BADMDC", "NODATA", "UNEXPECTED", "BADARMOR", "BADSIG"}
_ARMOR = re.compile(rb"-----BEGIN PGP (?:SIGNED )?MESSAGE-----")


@dataclass(frozen=True)
class Message:
    is_encrypted: bool
    is_from_supplier: bool
    """Whether a key of `signed_by` has signed it."""
    is_from_us: bool
    signers: list[str]


def _lacks_passphrase(result: Result) -> bool:
    errors = (*result.statuses.get("ERROR", ()), *result.statuses.get("FAILURE", ()))
    codes = (re.match("[0-9]*", values[-1]) for values in errors)
    return any(code and int(code[0] or 0) & 0xFFFF in _NO_OR_BAD_PASSPHRASE for code in codes)


def _has_several_messages(raw: Path) -> bool:
    """gpg passes over what follows the first message's armor."""
    with raw.open("rb") as file:
        if b"-----BEGIN PGP" not in file.read(512):
            return False
        file.seek(0)
        return sum(bool(_ARMOR.search(line)) for line in iter(lambda: file.readline(1 << 16), b"")) > 1


class Keyring:
    """Making it raises `UsageError` if a key cannot be read, or a passphrase is not set."""

    def __init__(self, settings: Decrypt, folder: Path) -> None:
        self._passphrases = [expand(passphrase) for passphrase in settings.passphrases] or [""]
        self._gpg, self._folder = GnuPG(), folder
        self._ours = [key for file in settings.key_file for key in self._import("key_file", file)]
        self._suppliers = {key for file in settings.signed_by for key in self._import("signed_by", file)}

    def _import(self, setting: str, file: str) -> list[str]:
        """The fingerprints of the keys in the file."""
        if not (path := self._folder / Path(expand(file)).expanduser()).is_file():
            raise UsageError(f"decrypt.{setting}: there is no file {path}.")
        imported, needs_secret = self._gpg.run(["--import"], path).statuses.get("IMPORT_OK", []), setting == "key_file"
        if keys := [values[1] for values in imported if int(values[0]) & _SECRET_KEY_FLAG or not needs_secret]:
            return keys
        kind, option = ("secret", "--export-secret-keys") if needs_secret else ("public", "--export")
        raise UsageError(f"decrypt.{setting}: {path} has no {kind} key that can be read. Make it with `gpg {option}`.")

    def _run(self, arguments: list[str], source: Path, target: Path, check_size: Callable[[int], None]) -> Result:
        """With each passphrase in turn."""

        def write(block: bytes) -> None:
            stop_if_asked()
            check_size(out.tell() + len(block))
            out.write(block)

        for passphrase in self._passphrases:
            with target.open("wb") as out:
                result = self._gpg.run(arguments, source, passphrase, write)
            if not result.exit_code or not _lacks_passphrase(result):
                return result
        raise UsageError('A key in decrypt.key_file needs another passphrase. Set decrypt.passphrase = "${NAME}".')

    def open(self, raw: Path, target: Path, check_size: Callable[[int], None]) -> Message:
        """Writes the whole plain text to `target`. It must not be read if this raises `BadFile`."""
        result = self._run(["--decrypt"] + (["--skip-verify"] if not self._suppliers else []), raw, target, check_size)
        statuses = result.statuses
        is_encrypted = bool(statuses.keys() & {"BEGIN_DECRYPTION", "ENC_TO", "NEED_PASSPHRASE_SYM"})
        if "NEED_PASSPHRASE_SYM" in statuses and "ENC_TO" not in statuses:
            raise BadFile(
                "it is encrypted with a password. Ask the supplier to encrypt it to your public key.", code="encrypted"
            )
        if "NO_SECKEY" in statuses and len(statuses["NO_SECKEY"]) >= len(statuses.get("ENC_TO", ())):
            keys = some(values[0] for values in statuses["NO_SECKEY"])
            raise BadFile(
                f"it is encrypted to the key {keys}, which decrypt.key_file lacks. "
                "Add that key, or ask the supplier to encrypt it to yours.",
                code="encrypted",
            )
        if len(statuses.get("PLAINTEXT", ())) > 1 or _has_several_messages(raw):
            raise BadFile("it has several PGP messages, one after another. Ask the supplier to send each as a file.")
        fails_only_by_signer = bool(statuses.keys() & {"ERRSIG", "EXPSIG"}) and "ERROR" not in statuses
        # gpg stops at a signature that has expired, before its own check. That signature has proved the text, though.
        is_checked = "DECRYPTION_OKAY" in statuses or statuses.keys() >= {"EXPSIG", "VALIDSIG"}
        is_whole = "PLAINTEXT" in statuses and (is_checked or not is_encrypted)
        if not is_whole or statuses.keys() & _DAMAGE or (result.exit_code and not fails_only_by_signer):
            raise BadFile(f"it is a PGP message that is cut off or altered, or has no integrity check. {ASK_SUPPLIER}.")
        # A key or a signature that has expired since is good, or old raw copies could not be read again.
        valid = set() if "REVKEYSIG" in statuses else {values[-1] for values in statuses.get("VALIDSIG", ())}
        signatures = (
            values
            for kind in ("GOODSIG", "EXPSIG", "EXPKEYSIG", "REVKEYSIG", "ERRSIG")
            for values in statuses.get(kind, ())
        )
        return Message(
            is_encrypted,
            bool(valid & self._suppliers),
            not valid.isdisjoint(self._ours),
            [signature[0] for signature in signatures],
        )

    def seal(self, plain: Path, target: Path, sign: bool) -> bool:
        """Encrypts to the first of our keys that has not expired. False if none will do."""
        for key in self._ours:
            signing = ["--sign", f"--local-user={key}"] if sign else []
            arguments = ["--encrypt", f"--recipient={key}", "--compress-level=0", "--set-filename", "", *signing]
            if not self._run(arguments, plain, target, lambda size: None).exit_code:
                return True
        return False
