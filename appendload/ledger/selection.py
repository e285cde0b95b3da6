"""Which deliveries a command is asked to work on."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from appendload import hashes, times
from appendload.config import Feed
from appendload.config.patterns import name_regex
from appendload.errors import UsageError


@dataclass(frozen=True)
class Selection:
    only: str | None = None
    since: str | date | int | None = None
    until: str | date | int | None = None
    shard: tuple[int, int] | None = None
    suppliers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.shard and not 0 <= self.shard[0] < self.shard[1]:
            raise UsageError("A shard is I/N with I from 0 to N-1, such as 0/4.")

    def bounds(self, feed: Feed) -> tuple[datetime | None, datetime | None]:
        """Both are included. A bare date means that whole day in the feed's time zone."""
        since = times.instant(self.since, feed.contract.zone) if self.since else None
        until = times.instant(self.until, feed.contract.zone, end_of_day=True) if self.until else None
        if since and until and since > until:
            raise UsageError("--since is later than --until.")
        return since, until

    def owns(self, path: str) -> bool:
        """By path, so that all versions of a file go to one shard."""
        return not self.shard or int(hashes.of_value(path), 16) % self.shard[1] == self.shard[0]

    def has_supplier(self, supplier: str | None) -> bool:
        return not self.suppliers or supplier in self.suppliers

    def has(self, feed: Feed, supplier: str | None, file: str, received_at: datetime) -> bool:
        since, until = self.bounds(feed.of(supplier))
        return (
            self.has_supplier(supplier)
            and (self.only is None or re.fullmatch(name_regex(self.only), file) is not None)
            and self.owns(file)
            and (since is None or since <= received_at)
            and (until is None or received_at <= until)
        )
