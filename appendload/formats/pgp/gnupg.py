"""Runs `gpg` with a private, temporary keyring."""

import os
import shutil
import subprocess
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from appendload.errors import StoreError, UsageError
from appendload.store.base import BLOCK
from appendload.store.folder import disk_errors

_OPTIONS = (
    "--no-options",
    "--batch",
    "--no-tty",
    "--disable-dirmngr",
    "--trust-model=always",
    "--pinentry-mode=loopback",
)
# It waits for a line, or for this process to end, so the keys go and the agent stops even after `kill -9`.
_CLEANER = 'read line; gpgconf --homedir "$1" --kill gpg-agent; rm -rf "$1"'
_LONGEST_PARENT = 50  # The agent's socket is in the folder, and a socket's path must be short.


@dataclass(frozen=True)
class Result:
    exit_code: int
    statuses: dict[str, list[list[str]]]
    """The arguments of each status line, by its keyword. GnuPG's `doc/DETAILS` lists them."""


def _parent_folder() -> str:
    """In memory, where the system offers that."""
    folders = ("/dev/shm", tempfile.gettempdir())
    return next((folder for folder in folders if len(folder) < _LONGEST_PARENT and os.access(folder, os.W_OK)), "/tmp")


def _clean_up(cleaner: "subprocess.Popen[bytes]") -> None:
    cleaner.communicate(b"\n")


class GnuPG:
    def __init__(self) -> None:
        if not shutil.which("gpg"):
            raise UsageError("decrypt needs the program gpg, version 2.2 or later. Install the package gnupg.")
        with disk_errors(parent := _parent_folder()):
            self._home = tempfile.mkdtemp(prefix="appendload-keys-", dir=parent)
        cleaner = subprocess.Popen(
            ["sh", "-c", _CLEANER, "sh", self._home],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        weakref.finalize(self, _clean_up, cleaner)

    def run(
        self, arguments: list[str], file: Path, passphrase: str = "", write: Callable[[bytes], object] = len
    ) -> Result:
        """`write` gets the output. gpg's own messages are dropped, as they are translated and quote the file."""
        with tempfile.TemporaryFile(dir=self._home) as status:
            command = [
                "gpg",
                f"--homedir={self._home}",
                *_OPTIONS,
                f"--status-fd={status.fileno()}",
                "--passphrase-fd=0",
            ]
            with subprocess.Popen(
                [*command, "--output=-", *arguments, "--", file],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[status.fileno()],
            ) as process:
                assert process.stdin and process.stdout
                try:
                    process.stdin.write(os.fsencode(passphrase) + b"\n")
                    while block := process.stdout.read(BLOCK):
                        write(block)
                except BaseException:
                    process.kill()
                    raise
            if process.returncode < 0:
                raise StoreError(f"gpg was stopped by signal {-process.returncode}. Nothing is lost: run again.")
            status.seek(0)
            statuses = defaultdict(list)
            for _, keyword, *values in (line.decode(errors="replace").split() for line in status):
                statuses[keyword].append(values)
        return Result(process.returncode, dict(statuses))
