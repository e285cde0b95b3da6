"""Where a table is, and who may write there."""

import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from appendload.config import Config, Location, Publication
from appendload.config.patterns import SUPPLIER, WILDCARD
from appendload.errors import UsageError
from appendload.export.targets.request import Request
from appendload.scratch import process_folder
from appendload.store import Missing, Store, open_lake
from appendload.store.folder import disk_errors

TARGET, LAKE = "appendload.target", "appendload.lake"
_OWN_FILE = re.compile(r"(?:data|metadata|_appendload)/v([0-9]+)-[0-9a-f]{32}[^/]*")


def new_stem(version: int) -> str:
    """Starts the name of each file of one try at this version. Clearing tells from it whether the try is over."""
    return f"v{version}-{uuid.uuid4().hex}"


def version_in(key: str) -> int | None:
    """The version that a file was written for. None if its name did not come from `new_stem`."""
    return int(found[1]) if (found := _OWN_FILE.fullmatch(key)) else None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with disk_errors(tempfile.gettempdir()):
        folder = tempfile.TemporaryDirectory(dir=process_folder())
    with folder:
        yield Path(folder.name)


@dataclass(frozen=True)
class TableLocation:
    store: Store
    location: Location
    wanted: Publication
    owner: dict[str, str]
    """Table properties that name the target and the lake's id."""

    @property
    def url(self) -> str:
        return self.store.url.rstrip("/")

    def read_if_there(self, key: str) -> bytes | None:
        with suppress(Missing):
            return self.store.read(key)
        return None

    def create(self, key: str, content: bytes) -> bool:
        """Whether the key now holds this content. A write that timed out may have landed, so it is read back."""
        return self.store.create(key, content) or self.store.read(key) == content

    def point(self, key: str, newest: Callable[[], bytes]) -> None:
        """Keep a pointer up to date. A slow racer can move it back, so whoever writes it looks again afterwards."""
        while (content := newest()) != self.read_if_there(key):
            with scratch_folder() as folder, disk_errors(folder):
                (folder / "pointer").write_bytes(content)
                self.store.upload(key, folder / "pointer", replace=True)


def open_location(request: Request) -> TableLocation:
    """Refuses a place that overlaps the lake, a source or another table, since clearing deletes files there."""
    config, location = request.config, _filled(request.name, request.wanted)
    here = _address(location, location.path, config)
    for what, there in _taken(request):
        if here.startswith(there) or there.startswith(here):
            raise UsageError(f"{location.url} overlaps {what}. Give the table a folder of its own.")
    owner = {TARGET: request.name, LAKE: request.lake.id or ""}
    return TableLocation(open_lake(location, config.folder).store, location, request.wanted, owner)


def _filled(name: str, wanted: Publication) -> Location:
    location = wanted.iceberg or wanted.delta
    assert location
    try:
        location = location.expanded()
    except UsageError as error:
        raise UsageError(str(error).replace("A source:", f"publish.{name}:")) from None
    if location.scheme and not location.is_s3:
        raise UsageError(f"publish.{name} must be at s3://bucket/path or a local path.")
    return location


def _address(location: Location, path: str, config: Config) -> str:
    if not location.is_s3:
        return str((config.folder / Path(path).expanduser()).resolve()).rstrip("/") + "/"
    return "s3://" + "".join(f"{part}/" for part in (location.bucket, *path.split("/")) if part)


def _taken(request: Request) -> Iterator[tuple[str, str]]:
    """A place whose variables are not set here cannot be compared."""
    config = request.config
    yield "the lake", _address(config.lake, config.lake.path, config)
    for name, other in config.publish.items():
        if name != request.name and not other.database:
            with suppress(UsageError):
                location = _filled(name, other)
                yield f"the table of publish.{name}", _address(location, location.path, config)
    for name, feed in config.feeds.items():
        for source in (own.source.location for own in feed.with_suppliers):
            if isinstance(source, Location):
                with suppress(UsageError):
                    source = source.expanded()
                    if source.is_s3 or not source.scheme:
                        yield f"the source of {name}", _address(source, _searched_folder(source.path), config)


def _searched_folder(pattern: str) -> str:
    """The folder below which a source takes files. One that looks in a single folder takes none from a table in it."""
    parts = pattern.split("/")
    wild = next((at for at, part in enumerate(parts) if WILDCARD.search(part) or SUPPLIER.search(part)), None)
    if wild is None or (wild == len(parts) - 1 and "**" not in parts[wild] and not SUPPLIER.search(parts[wild])):
        return pattern
    return "".join(f"{part}/" for part in parts[:wild])
