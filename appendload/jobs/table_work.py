"""What a run has to do for a feed whose source is a table: one extraction, which is then an ordinary delivery."""

import time
import uuid
from dataclasses import replace
from pathlib import Path

from appendload import hashes, times
from appendload.config.source import FULL
from appendload.errors import UsageError
from appendload.extract import Offer, record_copy
from appendload.extract.tables import Extracted, extract_table
from appendload.jobs.comparison import Comparison
from appendload.jobs.work import FeedWork, Task
from appendload.ledger import Selection, deliveries
from appendload.ledger.entries import name_of
from appendload.ledger.watermarks import BACKFILL, CHANGES, Extractions, Reach, Scale, stream_of
from appendload.report import Outcome
from appendload.store.lake import RAW


class TableWork(FeedWork):
    reach: Reach | None = None

    @property
    def copies(self) -> int:
        return int(self.reach is not None)

    def _compare(self, listed: list[Offer]) -> None:
        asked = self.job.selection
        if not self.job.copy or asked.only:
            return
        # Here --since and --until are watermarks, and a shard takes the whole feed or none of it.
        mine = asked.owns(self.name)
        self.job = replace(self.job, selection=Selection(), load=self.job.load if mine else "nothing")
        if not mine:
            return
        self.past = Extractions(self.feed, self.ledger.entries(), deliveries(self.ledger, self.feed))
        if asked.since is None and asked.until is None:
            self.reach = Reach() if self.job.full or not self.feed.source.watermark else self.past.next_reach()
        elif self.job.full:
            raise UsageError("--full reads the whole table, so it takes no --since or --until.")
        elif self.feed.source.watermark:
            scale = Scale(self.feed)
            low, high = scale.given(asked.since, end=False), scale.given(asked.until, end=True)
            if low is not None and high is not None and low > high:
                raise UsageError("--since is later than --until.")
            self.reach = Reach(BACKFILL, low, high)
        else:
            self.report.warnings.append(f"{self.name}: it has no watermark for --since and --until, so was not read.")

    def first_round(self) -> list[Task]:
        if not self.reach:
            return []
        return [Task(Outcome(feed=self.name, file=f"{self.reach.kind}/", delivery="", status="to copy"), self._extract)]

    def _extract(self) -> Outcome | None:
        assert self.reach
        feed, reach, started = self.feed, self.reach, time.monotonic()
        with self.lake.scratch() as scratch:
            read = extract_table(feed, self.config.folder, reach, scratch / RAW)
            sha256, delivery = hashes.of_file(read.path), uuid.uuid4().hex[:20]
            timed = feed.source.watermark and (scale := Scale(feed)).kind != "int"
            ceiling = scale.number(read.began) if timed else None
            if self._adds_nothing(read, sha256, ceiling, scratch):
                if reach.kind == FULL and feed.source.reconcile_every:
                    entry = {"kind": "reconciled", "began_at": times.iso(read.began)}
                    self.ledger.append(name_of(delivery, "reconciled"), entry)
                return None
            file = f"{reach.kind}/{read.began:%Y%m%dT%H%M%SZ}-{delivery[:8]}.parquet"
            facts = {"delivery": delivery, "file": file, "source_key": file, "sequence": 0, "stream": stream_of(feed)}
            bounds = {"reach": reach.kind, "low": reach.low, "high": reach.high, "ceiling": ceiling}
            copied = record_copy(self.ledger, feed, read.path, sha256, read.began, facts | bounds)
            if self.courier.pipeline:
                self.tried.add(delivery)
                return self.courier.load_at_hand(copied, scratch, read.path, 0, started)
        return self.courier.pending(copied, started)

    def _adds_nothing(self, read: Extracted, sha256: str, ceiling: int | None, scratch: Path) -> bool:
        assert self.reach
        past, reach = self.past, self.reach
        if not past.known:
            return not read.rows and not self.ledger.entries("load")
        last = past.known[-1]
        if last.sha256 == sha256 and past.reach_of(last) == reach:
            self.report.warnings += [f"{self.name}: {line}" for line in (last.warnings or "").splitlines()]
            return True
        if past.would_supersede(reach) or any(one.status == "pending" for one in past.known):
            return False
        if (
            not any(one.status == "loaded" and past.reach_of(one).kind == FULL for one in past.known)
            and reach.kind == FULL
        ):
            return False
        comparison = Comparison(self.config, self.ledger, read, scratch, self.courier.pipeline)
        if comparison.result.error or comparison.result.rejected_rows:
            return False
        top = comparison.highest(reach.low, ceiling)
        if reach.kind in (FULL, CHANGES) and top is not None and (past.mark is None or top > past.mark):
            return False
        if same := comparison.is_known(whole=reach.kind == FULL):
            self.report.warnings += [f"{self.name}: {line}" for line in comparison.result.notes.warnings]
        return same
