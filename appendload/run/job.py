"""What a run is asked to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal

from appendload.errors import UsageError
from appendload.ledger import Selection
from appendload.report import Progress
from appendload.text import as_names

WhatToLoad = Literal["nothing", "outstanding", "stale", "all"]


@dataclass(frozen=True)
class Job:
    """`copy` and `load` are the command's stages. The other fields are the user's `RunOptions`."""

    copy: bool
    load: WhatToLoad
    full: bool = False
    workers: int | None = None
    supplier: str | Iterable[str] | None = None
    only: str | None = None
    mended: str | None = None
    since: str | date | int | None = None
    until: str | date | int | None = None
    shard: tuple[int, int] | None = None
    dry_run: bool = False
    fail_fast: bool = False
    compact: bool = True
    dask: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError("workers must be at least 1.")

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.only, self.since, self.until, self.shard, as_names(self.supplier))
