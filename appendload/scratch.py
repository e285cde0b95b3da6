"""Temporary folders. Each is locked while it is in use, so that those of killed processes can be told apart."""

import atexit
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = "appendload-scratch-"
_SETTLE_SECONDS = 2  # A file that is being stored has no lock, and a new folder has none yet.
_lasting: dict[tuple[int, str], Path] = {}
_lock = threading.Lock()


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    try:
        with _descriptor(folder) as descriptor:
            with suppress(OSError):  # Some network file systems have no such locks.
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def process_folder() -> Path:
    """A scratch folder in `TMPDIR` that lasts as long as this process."""
    with _lock:
        owner, parent = key = os.getpid(), tempfile.gettempdir()
        if key not in _lasting or not _lasting[key].is_dir():
            cleanup = ExitStack()
            _lasting[key] = cleanup.enter_context(scratch_folder(Path(parent)))
            atexit.register(lambda: cleanup.close() if os.getpid() == owner else None)
        return _lasting[key]


def clear_after_dead_processes() -> None:
    remove_abandoned(Path(tempfile.gettempdir()).glob(f"{PREFIX}*"))


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Remove those that no process is using. It may wait a moment to be sure."""
    for path in list(paths):
        with suppress(OSError), _descriptor(path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            changed = path.stat().st_ctime
            time.sleep(min(max(changed + _SETTLE_SECONDS - time.time(), 0), _SETTLE_SECONDS))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.stat().st_ctime == changed:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
