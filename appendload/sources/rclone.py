"""Files on SharePoint, OneDrive, Google Drive, Dropbox, Box and the like, through the user's own rclone."""

import json
import re
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from appendload import hashes
from appendload.errors import StoreError, UsageError
from appendload.sources.files import FileSource, FileStore
from appendload.sources.settle import SETTLE_ON_A_SERVER
from appendload.store.base import Changed, Listing, Missing, StoredObject
from appendload.store.folder import disk_errors
from appendload.text import printable, shown

_NOT_FOUND = (3, 4)  # rclone's exit codes for a folder and for a file.
_DESCRIBED = ("--hash", "--no-mimetype")
_FILE_SERVERS = ("ftp", "sftp", "smb")
_HAS_A_NAMESAKE = "one of several"  # In place of a version.
_SECRET = re.compile(r"(?<=://)[^/\s]*@|\?[^\s\"]*")  # A URL's login, and its query.


def _rclone(url: str, verb: str, *options: str, paths: tuple[str, ...]) -> bytes:
    """rclone tries again by itself, and gives up on a server that does not answer."""
    command = ["rclone", verb, "--ask-password=false", "--quiet", *options, "--", *paths]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise UsageError("This source needs the program rclone. Install it, and run `rclone config`.") from None
    if done.returncode in _NOT_FOUND:
        raise Missing(f"{printable(url)} does not exist.")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoreError(f"{printable(url)}: rclone says {shown(_SECRET.sub('', said), 400)}.")
    return done.stdout


def _stored(key: str, item: dict[str, Any]) -> StoredObject:
    """A Google document has no hash, and no size until it is exported."""
    checksum = min(item.get("Hashes", {}).items(), default=("", ""))[1] or ("exported" if item["Size"] < 0 else "")
    return StoredObject(key, max(item["Size"], 0), datetime.fromisoformat(item["ModTime"]).astimezone(UTC), checksum)


class _Remote:
    def __init__(self, root: str) -> None:
        self._root, self.url, self.is_missing = root, f"rclone:{root}", False

    def _listing(self, folder: str, *options: str) -> Listing:
        try:
            items = json.loads(_rclone(self.url + folder, "lsjson", *options, paths=(self._root + folder,)))
        except Missing:
            self.is_missing = not folder
            return []
        return [_stored(folder + item["Path"] + ("/" if item["IsDir"] else ""), item) for item in items]

    def peek(self) -> list[str]:
        return [stored.key for stored in self._listing("")][:100]

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        found = self._listing("", "--recursive", "--files-only", f"--max-depth={depth or -1}", *_DESCRIBED)
        found = sorted(found, key=lambda stored: (stored.key, stored.modified))
        counts = Counter(stored.key for stored in found)
        newest = {stored.key: stored for stored in found if stored.key.startswith(prefix)}
        return [
            replace(stored, version=_HAS_A_NAMESAKE) if counts[key] > 1 else stored for key, stored in newest.items()
        ]

    def download(self, what: str | StoredObject, target: Path) -> str:
        key = what if isinstance(what, str) else what.key
        url, path = self.url + key, self._root + key
        if isinstance(what, StoredObject) and what.version == _HAS_A_NAMESAKE:
            raise StoreError(
                f"{printable(url)}: several files have that name, and rclone cannot choose among them. "
                "Have all but one renamed or deleted."
            )
        try:
            _rclone(url, "copyto", "--ignore-times", paths=(path, str(target.absolute())))
        except Missing:
            if "\N{REPLACEMENT CHARACTER}" in key:
                raise StoreError(f"{printable(url)}: rclone cannot copy a name that is not UTF-8. Rename it.") from None
            raise
        if isinstance(what, StoredObject) and self._has_changed(what, target):
            raise Changed(f"{url} changed while it was copied.")
        with disk_errors(target):
            digest = hashes.of_file(target)
            target.touch()  # rclone has given it the supplier's time.
        return digest

    def _has_changed(self, listed: StoredObject, copy: Path) -> bool:
        paths = (self._root + listed.key,)
        try:
            now = json.loads(_rclone(self.url + listed.key, "lsjson", "--stat", *_DESCRIBED, paths=paths))
        except StoreError:
            # A server may remove a file once it has been read. The copy is then all that there is.
            if copy.exists() and copy.stat().st_size == listed.size:
                return False
            raise
        return bool(now["IsDir"]) or _stored(listed.key, now) != listed


class RcloneSource(FileSource):
    fetches_on_workers = False  # They may lack rclone, or its config.
    store: _Remote

    def open_folder(self, folder: str) -> FileStore:
        return _Remote(f"{self.location.bucket}:{folder}")

    def default_settle(self) -> str | None:
        """A shared drive shows a file only once it is whole."""
        lines = _rclone("rclone", "listremotes", "--long", paths=()).decode(errors="replace").splitlines()
        types = {name: rest.strip().partition(" ")[0] for name, _, rest in (line.partition(":") for line in lines)}
        return SETTLE_ON_A_SERVER if types.get(self.location.bucket) in _FILE_SERVERS else None

    def has_gone(self) -> bool:
        return self.store.is_missing
