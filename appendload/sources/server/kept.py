"""Files that a server removed as soon as they were read. They stay here until their feeds have them.

Whatever command read such a file, and whatever failed afterwards, the next run finds it here as if it were listed.
"""

import json
import shutil
from datetime import datetime
from pathlib import Path

from appendload import hashes, times
from appendload.store import FolderStore, StoredObject
from appendload.store.folder import disk_errors
from appendload.store.local_cache import LocalCache


def places_to_keep(project: Path) -> list[Path]:
    """The second is for a project whose folder is read-only."""
    return [project / ".appendload", LocalCache().folder]


class KeptFiles:
    """Those of one login. A key is a file's whole path on the server."""

    def __init__(self, project: Path, login: str) -> None:
        self._folders = [place / f"kept-{hashes.of_value(login)}" for place in places_to_keep(project)]

    @staticmethod
    def _name(listed: StoredObject) -> str:
        return hashes.of_value([listed.key, listed.size, times.iso(listed.modified)])

    def list(self) -> list[StoredObject]:
        notes = (json.loads(path.read_text()) for folder in self._folders for path in folder.glob("*.json"))
        return [StoredObject(key, size, datetime.fromisoformat(modified)) for key, size, modified in notes]

    def path_of(self, listed: StoredObject) -> Path | None:
        paths = (folder / self._name(listed) for folder in self._folders)
        return next((path for path in paths if path.with_suffix(".json").exists()), None)

    def keep(self, listed: StoredObject, copy: Path) -> Path:
        try:
            return self._keep_in(self._folders[0], listed, copy)
        except OSError:
            with disk_errors(self._folders[1]):
                return self._keep_in(self._folders[1], listed, copy)

    def _keep_in(self, folder: Path, listed: StoredObject, copy: Path) -> Path:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        store, name = FolderStore(folder), self._name(listed)
        store.upload(name, Path(shutil.copyfile(copy, copy.with_name("to-keep"))), replace=True)
        store.create(f"{name}.json", json.dumps([listed.key, listed.size, times.iso(listed.modified)]).encode())
        return folder / name

    def forget(self, listed: StoredObject) -> None:
        if path := self.path_of(listed):
            with disk_errors(path):
                path.with_suffix(".json").unlink(missing_ok=True)
                path.unlink(missing_ok=True)
