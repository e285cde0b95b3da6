"""Searches the objects of one delivery for erased records, and replaces those that have some."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from appendload.erase import entry_texts
from appendload.erase.stored_rows import StoredData, StoredRejects
from appendload.ledger import Entry
from appendload.ledger.entries import objects_needed
from appendload.ledger.erasures import ERASED_COPY
from appendload.load import Lineage, Pipeline
from appendload.load.stored_objects import FeedObject, raise_if_overtaken, replace
from appendload.query.older_contracts import source_column, stored_columns
from appendload.redact.erasures import Erasures
from appendload.redact.examine import Examined, Unreadable, examine, may_mention
from appendload.redact.rewrite import without_records
from appendload.store import Archived
from appendload.store.lake import Damaged


@dataclass(frozen=True)
class StoredDelivery:
    """A leftover counts as a delivery of its own, with no entries."""

    lineage: Lineage
    source_key: str
    objects: list[FeedObject]
    entries: dict[str, Entry]
    checked_through: int = 0


@dataclass
class Erased:
    """What one delivery had."""

    of: StoredDelivery
    rows: int = 0
    rejected_rows: int = 0
    raw_records: int = 0
    parts: set[str] = field(default_factory=set)
    mentions: list[tuple[int, int]] = field(default_factory=list)
    unreadable: str | None = None


class _ExaminedCopy(NamedTuple):
    stored: FeedObject
    path: Path
    examined: Examined


@dataclass
class _Found:
    """The objects that have erased records."""

    data: list[tuple[FeedObject, StoredData]] = field(default_factory=list)
    rejects: list[tuple[FeedObject, StoredRejects, set[int]]] = field(default_factory=list)
    raw: _ExaminedCopy | None = None
    records: pa.Table | None = None


class DeliverySearch:
    def __init__(self, stored: StoredDelivery, erasures: Erasures, pipeline: Pipeline, scratch: Path) -> None:
        self._one, self._erasures, self._pipeline, self._scratch = stored, erasures, pipeline, scratch
        self._ledger, self._supplier = erasures.ledger, stored.lineage.supplier
        self._feed = erasures.feed.of(self._supplier)
        self._matcher = erasures.matcher(self._supplier, stored.checked_through)
        self._result = Erased(stored)
        self._paths: dict[str, Path | None] = {}
        self._damaged: list[FeedObject] = []

    def _fetch(self, stored: FeedObject, key: str | None = None) -> Path | None:
        """None if it is missing or damaged."""
        key = key or stored.key
        if key not in self._paths:
            try:
                self._paths[key] = self._ledger.lake.fetch(key, self._scratch)
            except Archived as error:
                self._paths[key] = None
                self._note_unreadable(stored, f"it is archived. To restore it: {error.command}")
            except Damaged as error:
                raise_if_overtaken(self._ledger, stored)
                self._paths[key] = None
                if error.fault != "is missing" or stored.named in objects_needed(self._one.entries.values()):
                    self._note_unreadable(
                        stored, f"{error.url} {error.fault}. Try `appendload verify --deep --repair`."
                    )
        return self._paths[key]

    def _has(self, part: str) -> bool:
        return any(stored.part == part for stored in self._one.objects)

    @property
    def _may_quote_unknown_records(self) -> bool:
        """Whether its messages are about bad records, and nothing is left that could show whose those were."""
        entries = self._one.entries.values()
        had_bad_records = any(entry["kind"] == "failure" or entry.get("rejected_rows") for entry in entries)
        return had_bad_records and not self._has("raw") and not self._has("rejects")

    def _with_files(self, part: str) -> Iterator[tuple[FeedObject, Path]]:
        for stored in self._one.objects:
            if stored.part == part and (path := self._fetch(stored)):
                yield stored, path

    def _sources(self, stored: FeedObject) -> tuple[dict[str, str], list[str]]:
        """The stored name of each of today's columns that the data has, and its columns that are no longer declared."""
        columns = stored_columns(self._ledger, self._feed, stored.key.rsplit("-", 2)[1])
        sources = {today: was for today in self._feed.columns if (was := source_column(today, self._feed, columns))}
        return sources, [column for column in columns if column not in sources.values()]

    def _data(self) -> Iterator[tuple[FeedObject, StoredData]]:
        for stored, path in self._with_files("data"):
            yield stored, StoredData(path, self._sources(stored)[0], self._matcher, self._feed)

    def _note_renamed_columns(self) -> None:
        """With no raw copy to read, only a person can say that a column that has the value is today's."""
        for stored, path in self._with_files("data"):
            sources, undeclared = self._sources(stored)
            for today, was in product(sorted(self._matcher.columns - sources.keys()), undeclared):
                if len(StoredData(path, sources | {today: was}, self._matcher, self._feed).matches()):
                    advice = f"Make it an alias of {today}, or declare it again."
                    self._note_unreadable(stored, f"its column {was} has an erased value. {advice}")

    @property
    def _data_shows_every_record(self) -> bool:
        """Whether the raw copy can have no record that its data lacks."""
        contract, objects = self._pipeline.contract.hash, self._one.objects
        loads = [
            stored.entry
            for stored in objects
            if stored.part == "data" and stored.entry and stored.entry["kind"] == "load"
        ]
        # A load that has `stored_rows` left out erased records, which its raw copy may still have.
        is_whole = any(
            load["contract"] == contract and not load["rejected_rows"] and "stored_rows" not in load for load in loads
        )
        return is_whole and all(self._paths.values()) and not any(stored.last_rewrite for stored in objects)

    def _examine(self) -> _ExaminedCopy | None:
        for stored, path in self._with_files("raw"):
            try:
                examined = examine(self._pipeline, path, self._one.lineage, self._matcher, self._folder())
                return _ExaminedCopy(stored, path, examined)
            except Unreadable as error:
                self._note_unreadable(stored, error.reason)
        return None

    def _folder(self) -> Path:
        (folder := self._scratch / f"step{len(list(self._scratch.iterdir()))}").mkdir()
        return folder

    def matches(self) -> list[pa.Table]:
        """Its erased rows, each once for every object that has it. Nothing is written."""
        if not self._matcher.values:
            return []
        found = [data.matches() for _, data in self._data()]
        if not self._data_shows_every_record and (raw := self._examine()):
            found.append(raw.examined.records)
        return found

    def with_value_in_scope(self) -> list[pa.Table]:
        """Its rows whose scope has a distinctive value, whoever's they are."""
        if not self._matcher.phrases or not self._feed.rule.scope:
            return []
        return [rows for _, data in self._data() for rows in data.with_value_in_scope()]

    def erase(self, dry_run: bool, drop_unreadable: bool) -> Erased:
        """Messages go first and the raw copy last, so that after a crash it still shows what else has to go."""
        if not self._matcher.values:
            return self._result
        found = self._find()
        if dry_run:
            self._clean_texts(bool(self._result.parts), dry_run)
            return self._result
        if self._result.parts:
            self._clean_texts(True, dry_run)
            self._replace(found)
        drops = bool(self._damaged) and (drop_unreadable or not self._one.entries)
        if drops or not self._result.parts:
            self._clean_texts(drops or self._may_quote_unknown_records, dry_run)
        if drops:
            self._drop({stored.named for stored, *_ in found.rejects})
        return self._result

    def _find(self) -> _Found:
        result, found = self._result, _Found()
        matches = [rows for _, data in self._data() if len(rows := data.matches())]
        raw = self._examine() if matches or not self._data_shows_every_record or self._may_mention() else None
        if raw:
            found.records, result.mentions = raw.examined.records, list(raw.examined.mentions)
            matches.append(found.records)
        else:
            self._note_renamed_columns()
        if self._matcher.phrase_texts and not self._has("raw"):
            result.mentions = sorted({place for _, data in self._data() for place in data.mentions()})
        for rows in matches:
            self._erasures.note_spared_keys(rows, self._one.lineage, self._one.source_key)

        for stored, data in self._data():
            count = len(data.matches(self._alike(stored, found.records))) if any(map(len, matches)) else 0
            spans = self._fetch(stored, stored.spans) if stored.spans and self._matcher.phrases else None
            if count or (spans and data.has_persons_scope(spans)):
                found.data.append((stored, data))
                result.rows = max(result.rows, count)
        for stored, path in self._with_files("rejects"):
            rejects = StoredRejects(path, self._matcher, self._feed)
            if numbers := rejects.erased_rows(self._alike(stored, found.records)):
                found.rejects.append((stored, rejects, numbers))
                result.rejected_rows = max(result.rejected_rows, len(numbers))
        if raw and raw.examined.is_touched:
            found.raw, result.raw_records = raw, len(raw.examined.records)
        result.parts |= {part for part in ("data", "rejects", "raw") if getattr(found, part)}
        return found

    def _replace(self, found: _Found) -> None:
        kept = self._erasures.kept_columns(self._supplier)
        for stored, data in found.data:
            old_spans = self._fetch(stored, stored.spans) if stored.spans else None
            if stored.spans and not old_spans:
                continue
            new, count, spans = data.write(self._alike(stored, found.records), kept, old_spans, self._folder())
            replace(self._ledger, stored, new, "erase", stored_rows=count, spans=spans)
        for stored, rejects, numbers in found.rejects:
            replace(self._ledger, stored, rejects.write(numbers, self._folder()), "erase")
        if not found.raw:
            return
        stored, path, examined = found.raw
        try:
            copy = without_records(
                self._pipeline, path, self._one.lineage, self._matcher, examined, kept, self._folder()
            )
        except Unreadable as error:
            self._result.parts.remove("raw")
            self._note_unreadable(stored, error.reason)
        else:
            replace(self._ledger, stored, copy, "erase", extension=ERASED_COPY)

    def _note_unreadable(self, stored: FeedObject, reason: str) -> None:
        self._result.unreadable = reason
        self._damaged.append(stored)

    def _drop(self, replaced: set[str]) -> None:
        """Rejects go with an unreadable file, as nothing tells whose they are. Data is only ever repaired."""
        for stored in self._one.objects:
            goes = stored in self._damaged or (stored.part == "rejects" and stored.named not in replaced)
            if goes and not (stored.part == "data" and stored.entry):
                replace(self._ledger, stored, None, "erase")
                self._result.parts.add(f"{stored.part} (dropped)")
        if not any(stored.part == "data" and stored.entry for stored in self._damaged):
            self._result.unreadable = None

    def _may_mention(self) -> bool:
        files = self._with_files("raw") if self._matcher.phrases else ()
        return any(may_mention(path, self._matcher, self._folder()) for _, path in files)

    def _alike(self, stored: FeedObject, records: pa.Table | None) -> pa.Table | None:
        """The raw copy's records, if this object numbers its rows as they do. It may be from another sheet."""
        if not stored.entry or stored.entry["kind"] == "delivery":
            return None
        was = self._ledger.contract(stored.entry["contract"])["settings"]
        return records if was.get("read") == self._pipeline.contract.settings.get("read") else None

    def _clean_texts(self, had_records: bool, dry_run: bool) -> None:
        for name, entry in self._one.entries.items():
            if entry_texts.cleaned(entry, self._matcher, self._one.lineage.file, had_records) != entry:
                self._result.parts.add("messages")
                if not dry_run:
                    entry_texts.record_scrub(self._ledger, name, self._supplier, self._one.lineage.file, had_records)
