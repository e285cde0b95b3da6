"""The interface of a source."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Protocol

from appendload.config import Feed, Location
from appendload.errors import UsageError
from appendload.lazy import lazy
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import AnswersEntry, PresenceEntry, RefusedEntry, SourceFacts


class NotCopied(Exception):
    """No fault: the file is passed over with a warning."""


@dataclass(frozen=True)
class SourceContext:
    folder: Path
    """Where relative paths start."""
    lake_root: Path | None = None
    """The lake's own folder, whose files are never a supplier's."""
    warn: Callable[[str], None] = lambda message: None
    owner: str | None = None
    """The supplier whose own source this is. None for the feed's."""
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    other_feeds: Mapping[str, Feed] = field(default_factory=dict)
    """In a run, the rest of the config's. They may read the same files."""

    def local_path(self, setting: str | None) -> Path | None:
        return self.folder / Path(setting).expanduser() if setting else None


@dataclass(frozen=True)
class SourceFile:
    """One version of one file, or one read of a table, before it is fetched."""

    delivery: str
    """Its id, or "" if only fetching it will tell."""
    file: str
    source_key: str
    modified: datetime
    size: int
    sequence: int
    handle: Any
    """Whatever the source needs in order to fetch it. It must survive pickling."""
    supplier: str | None = None
    is_latest: bool = True
    """Whether it is what its path holds now."""
    ended: datetime | None = None
    """If not, when it was overwritten or deleted, where the source says."""

    def facts(self, etag: str = "", version: str | None = None) -> SourceFacts:
        facts = SourceFacts(
            delivery=self.delivery,
            file=self.file,
            source_key=self.source_key,
            sequence=self.sequence,
            etag=etag,
            version=version,
        )
        if self.supplier:
            facts["supplier"] = self.supplier
        return facts


@dataclass(frozen=True)
class Plan:
    """What a run should do with a source."""

    unseen: list[SourceFile]
    """All that the ledger lacks."""
    to_fetch: list[SourceFile]
    """Those of them that the run was asked for, oldest first."""
    to_load: Selection | None
    """Which of the deliveries that were copied earlier the run may load. None means none of them."""
    removals: list[PresenceEntry] = field(default_factory=list)
    """To record before anything is fetched."""
    suppliers: set[str] = field(default_factory=set)
    """Those of whom the source has a file."""
    answers: list[AnswersEntry] = field(default_factory=list)
    """To record, so that later runs need not ask a web server again."""
    refused: list[RefusedEntry] = field(default_factory=list)
    """To record, so that a person is asked about them."""
    errors: list[str] = field(default_factory=list)
    """Outages that hid only some of the files."""
    is_listing_outdated: bool = False
    """Whether a second listing showed a file that the first lacked."""


@dataclass(frozen=True)
class Fetched:
    """A delivery's bytes in scratch space."""

    path: Path
    sha256: str
    modified: datetime
    facts: SourceFacts


class TrialLoad(Protocol):
    """Fetched bytes, read under the contract but not stored."""

    @property
    def is_clean(self) -> bool:
        """Whether every row was accepted."""

    @property
    def warnings(self) -> list[str]: ...

    def highest_watermark(self, low: int | None, ceiling: int | None) -> int | None: ...

    def is_already_current(self, whole_table: bool) -> bool:
        """Whether loading it would leave the current rows as they are."""


class Source(ABC):
    """A run calls `list_files` while it lists the ledger, then `plan`, then `fetch` on many threads."""

    fetches_on_workers: ClassVar[bool] = True
    """Whether a Dask worker, which does not read the ledger, can fetch from it. Its files stay there once fetched."""
    plans_from_listing: ClassVar[bool] = False
    """Whether the same listing and the same ledger always give the same plan."""

    def __init__(self, feed: Feed, context: SourceContext) -> None:
        self.feed, self.context = feed, context

    @lazy
    def location(self) -> Location:
        """With its variables filled in. A database has none."""
        location = self.feed.of(self.context.owner).source.location
        assert isinstance(location, Location)
        return location.expanded(self.context.environment)

    @abstractmethod
    def list_files(self) -> list[SourceFile]:
        """All that is there now, oldest first within a path. Raises `StoreError` rather than return a part."""

    def list_without_ledger(self, sample: bool = False) -> list[SourceFile]:
        """For `init` and repairs, which make no plan. With `sample`, the newest files are enough."""
        return self.list_files()

    @abstractmethod
    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        """Choose what to fetch. `full` is the run's `--full`."""

    @abstractmethod
    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        """Write exactly that version to `target`. Raises `NotCopied` if it has changed or gone."""

    def received_at(self, file: SourceFile) -> datetime:
        return self.feed.of(file.supplier).contract.time_of(file.source_key, file.file, file.modified) or file.modified

    def adds_nothing(self, fetched: Fetched, ledger: Ledger, try_loading: Callable[[], TrialLoad]) -> bool:
        """For a source that can tell only from the bytes that they need not become a delivery."""
        return False

    def download_url(self, target: Path) -> None:
        """Take the source's URL for that of one file, and write that file to `target`."""
        raise UsageError("That source has no file with an address of its own. Give a local copy.")

    def close(self) -> None:  # noqa: B027 (most sources hold nothing)
        """Let go of connections and scratch files."""
