"""A database table as a source. Each run makes one extraction, which is then an ordinary delivery."""

import uuid
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from appendload import hashes, times
from appendload.config.source import FULL
from appendload.errors import UsageError
from appendload.ledger import Ledger, Selection, deliveries
from appendload.ledger.entries import ReconciledEntry, SourceFacts, name_of
from appendload.sources.base import Fetched, Plan, Source, SourceFile, TrialLoad
from appendload.sources.database.extraction import extract_table
from appendload.sources.database.watermarks import BACKFILL, CHANGES, PastExtractions, ReadRange, WatermarkScale


class DatabaseSource(Source):
    fetches_on_workers = False

    def list_files(self) -> list[SourceFile]:
        return []  # What to read depends on the ledger, so `plan` decides it.

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        """Here `--since` and `--until` are watermarks, and a shard takes the whole feed or none of it."""
        if asked.only:
            return Plan([], [], asked)
        if not asked.owns(ledger.feed_name):
            return Plan([], [], None)
        wanted = self._range_to_read(ledger, asked, full)
        reads = [SourceFile("", f"{wanted.kind}/", "", times.now(), 0, 0, wanted)] if wanted else []
        return Plan(reads, reads, Selection())

    def _range_to_read(self, ledger: Ledger, asked: Selection, full: bool) -> ReadRange | None:
        watermark = self.feed.source.watermark
        if asked.since is None and asked.until is None:
            return self._past(ledger).next_range() if watermark and not full else ReadRange()
        if full:
            raise UsageError("--full reads the whole table, so it takes no --since or --until.")
        if not watermark:
            self.context.warn("it has no watermark for --since and --until, so was not read.")
            return None
        scale = WatermarkScale(self.feed)
        low, high = scale.parse(asked.since, end=False), scale.parse(asked.until, end=True)
        if low is not None and high is not None and low > high:
            raise UsageError("--since is later than --until.")
        return ReadRange(BACKFILL, low, high)

    def _past(self, ledger: Ledger) -> PastExtractions:
        return PastExtractions(self.feed, ledger.entries(), deliveries(ledger, self.feed))

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        read_range: ReadRange = wanted.handle
        began = extract_table(self.feed, self.context.folder, read_range, target).began
        delivery, ceiling = uuid.uuid4().hex[:20], None
        if self.feed.source.watermark and (scale := WatermarkScale(self.feed)).kind != "int":
            ceiling = scale.number(began)
        file = f"{read_range.kind}/{began:%Y%m%dT%H%M%SZ}-{delivery[:8]}.parquet"
        facts = SourceFacts(
            delivery=delivery,
            file=file,
            source_key=file,
            sequence=0,
            stream=self.feed.stream,
            reach=read_range.kind,
            low=read_range.low,
            high=read_range.high,
            ceiling=ceiling,
        )
        return Fetched(target, hashes.of_file(target), began, facts)

    def adds_nothing(self, fetched: Fetched, ledger: Ledger, try_loading: Callable[[], TrialLoad]) -> bool:
        if not self._is_known(fetched, ledger, try_loading):
            return False
        if fetched.facts["reach"] == FULL and self.feed.source.reconcile_every:
            entry = ReconciledEntry(kind="reconciled", began_at=times.iso(fetched.modified))
            ledger.append(name_of(fetched.facts["delivery"], "reconciled"), entry)
        return True

    def _is_known(self, fetched: Fetched, ledger: Ledger, try_loading: Callable[[], TrialLoad]) -> bool:
        """Whether it would change no current row, no status and not the watermark. Its warnings are still given."""
        past, read_range = self._past(ledger), ReadRange.of(fetched.facts)
        if not past.deliveries:
            return not pq.read_metadata(fetched.path).num_rows and not ledger.of_kind("load")
        last = past.deliveries[-1]
        if last.sha256 == fetched.sha256 and past.range_of(last) == read_range:
            warnings = (last.warnings or "").splitlines()
        else:
            is_first_snapshot = read_range.kind == FULL and not past.with_status("loaded", FULL)
            any_pending = any(delivery.status == "pending" for delivery in past.deliveries)
            fulls = [delivery for delivery in past.deliveries if past.range_of(delivery).kind == FULL]
            ends_a_hold = read_range.kind == FULL and fulls and fulls[-1].hold
            if is_first_snapshot or any_pending or ends_a_hold or past.would_supersede(read_range, fetched.modified):
                return False
            trial = try_loading()
            if not trial.is_clean:
                return False
            top = trial.highest_watermark(read_range.low, fetched.facts["ceiling"])
            moves_watermark = top is not None and (past.watermark is None or top > past.watermark)
            if moves_watermark and read_range.kind in (FULL, CHANGES):
                return False
            if not trial.is_already_current(whole_table=read_range.kind == FULL):
                return False
            warnings = trial.warnings
        for warning in warnings:
            self.context.warn(warning)
        return True
