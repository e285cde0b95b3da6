"""Applies a feed's erasures to a file before anything of it is stored."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Feed, plain_name
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.ledger.entries import WHOLE_FEED, ErasedValues, EraseEntry, SparedEntry, name_of
from appendload.ledger.erasures import erasures_in, lifts_in
from appendload.ledger.suppliers import suppliers_of
from appendload.load import Lineage, Pipeline
from appendload.redact.examine import Unreadable, examine
from appendload.redact.matcher import Matcher, Values, joined_texts, salted
from appendload.redact.rewrite import without_records

_LINES_NOTED = 10


@dataclass(frozen=True)
class RedactedFile:
    path: Path | None
    """The file without erased records. None if it has some that cannot be taken out."""
    erasures: int = 0
    """How many erasures it is known to be clear of."""
    is_rewritten: bool = False
    unreadable: str | None = None
    """Why it could not be checked."""


class Erasures:
    """One feed's erasures, shared between threads. With `record` false, what is added stays in this process."""

    def __init__(self, ledger: Ledger, feed: Feed, record: bool = True) -> None:
        self.ledger, self.feed, self._record, self._lock = ledger, feed, record, threading.RLock()
        self.entries, self._lifts = erasures_in(ledger), lifts_in(ledger)
        self.salt = self.entries[0]["salt"] if self.entries else secrets.token_hex(16)
        self.texts: dict[str, str] = {}
        """What each hash stands for, where this process knows."""
        self._matchers: dict[tuple[str | None, int, int], Matcher] = {}

    def hashed(self, texts: Iterable[str]) -> list[str]:
        found = {salted(self.salt, text): text for text in texts}
        self.texts |= found
        return sorted(found)

    def add(
        self,
        values: list[ErasedValues],
        reason: str | None = None,
        phrases: Iterable[str] = (),
        shared_phrases: Iterable[str] = (),
    ) -> None:
        """Record one more erasure. The hashes must have come from `hashed`."""
        with self._lock:
            lengths = sorted({phrase.count(" ") + 1 for phrase in phrases})
            while True:
                entry = EraseEntry(
                    kind="erase",
                    number=len(self.entries) + 1,
                    reason=reason,
                    salt=self.salt,
                    values=values,
                    phrases=self.hashed(phrases),
                    phrase_lengths=lengths,
                )
                if shared := self.hashed(shared_phrases):
                    entry["shared_phrases"] = shared
                name = name_of(WHOLE_FEED, "erase", entry["number"])
                written = self.ledger.append(name, entry) if self._record else entry
                self.entries.append(written)
                if (written["values"], written["phrases"]) == (values, entry["phrases"]):
                    return
                if written["salt"] != self.salt:  # Two first erasures have raced.
                    self.salt = written["salt"]
                    values = [
                        request | {"hashes": self.hashed(map(self.texts.__getitem__, request["hashes"]))}
                        for request in values
                    ]

    def keep_first(self, kept: int) -> None:
        """Take back erasures that were added only in this process."""
        del self.entries[kept:]
        self._matchers.clear()

    def matcher(self, supplier: str | None, after: int = 0) -> Matcher:
        """For one supplier's files. The first `after` erasures are left out."""
        with self._lock:
            if (identity := (supplier, after, len(self.entries))) not in self._matchers:
                self._matchers[identity] = self._matcher_of(self.entries[after:], supplier)
            return self._matchers[identity]

    def without_lifted(self, erasure: EraseEntry) -> EraseEntry:
        for lift in (lift for lift in self._lifts if lift["erasures"] >= erasure["number"]):
            left = [_without(values, lift["values"]) for values in erasure["values"]]
            phrases = [phrase for phrase in erasure["phrases"] if phrase not in lift["phrases"]]
            erasure = erasure | {"values": [values for values in left if values["hashes"]], "phrases": phrases}
        return erasure

    def _matcher_of(self, entries: list[EraseEntry], supplier: str | None) -> Matcher:
        entries = list(map(self.without_lifted, entries))
        listed = [values for entry in entries for values in entry["values"]]
        owners = suppliers_of(self.feed, [(values["supplier"], values["source_key"] or "") for values in listed])
        meant = [
            values
            for values, owner in zip(listed, owners, strict=True)
            if supplier is None or owner == supplier or (values["supplier"], values["source_key"]) == (None, None)
        ]
        hashes: dict[tuple[tuple[str, ...], bool], set[str]] = defaultdict(set)
        for values in meant:
            hashes[tuple(map(self.name_today, values["columns"])), values["is_key"]].update(values["hashes"])
        phrases = {phrase for entry in entries for phrase in entry["phrases"]} if meant else set()
        rule = self.feed.of(supplier).rule
        return Matcher(
            self.salt,
            tuple(
                Values(columns, frozenset(some), is_key, self._texts_of(some))
                for (columns, is_key), some in hashes.items()
            ),
            frozenset(phrases),
            frozenset(length for entry in entries for length in entry["phrase_lengths"]),
            all(values["is_distinctive"] or values["is_key"] for values in meant),
            self._texts_of(phrases),
            frozenset(phrase for entry in self.entries for phrase in entry.get("shared_phrases", ())),
            None if rule.window in rule.scope else rule.window,
        )

    def _texts_of(self, hashes: set[str]) -> frozenset[str] | None:
        return frozenset(self.texts[hashe] for hashe in hashes) if hashes <= self.texts.keys() else None

    def name_today(self, column: str) -> str:
        if column in self.feed.columns:
            return column
        for name, declared in self.feed.columns.items():
            if plain_name(column) in map(plain_name, (name, *declared.aliases)):
                return name
        raise UsageError(
            f"Records of {self.ledger.feed_name} have been erased by the column {column}, and without it they could "
            "come back. Declare it again (optional = true will do), or make it an alias of the column that replaced it."
        )

    def keys_of(self, rows: pa.Table) -> set[str]:
        """A rejected row has none if a part of its key could not be read."""
        key = sorted(self.feed.key)
        if not key or not set(key) <= set(rows.column_names):
            return set()
        for column in (column for column in key if not self.feed.contract.nullable(column)):
            rows = rows.filter(rows[column].is_valid())
        return set(joined_texts(rows, key).to_pylist()) if len(rows) else set()

    def new_keys(self, rows: pa.Table, supplier: str | None) -> set[str]:
        """The keys of those rows that have a request's values, unless they are erased already."""
        key, matcher = sorted(self.feed.key), self.matcher(supplier)
        if not len(rows):
            return set()
        # A request that names only key columns finds every version by itself.
        requests = tuple(
            values for values in matcher.values if not values.is_key and not set(values.columns) <= set(key)
        )
        texts = self.keys_of(rows.filter(Matcher(self.salt, requests).rows(rows)))
        erased = self._erased_keys(supplier)
        return {text for text in texts if salted(self.salt, text) not in erased}

    def _erased_keys(self, supplier: str | None) -> set[str]:
        of_keys = (values for values in self.matcher(supplier).values if set(values.columns) == set(self.feed.key))
        return {hashed for values in of_keys for hashed in values.hashes}

    def key_values(self, keys: Iterable[str], supplier: str | None, source_key: str) -> ErasedValues:
        return ErasedValues(
            columns=sorted(self.feed.key),
            hashes=self.hashed(keys),
            is_key=True,
            is_distinctive=False,
            supplier=supplier,
            source_key=source_key,
        )

    def note_spared_keys(self, rows: pa.Table, lineage: Lineage, source_key: str) -> None:
        """Record the keys of rows that are about to be left out, as far as nobody has erased those keys.

        They may be other people's, so their stored versions stay until a person decides.
        """
        if self._record and lineage.delivery and (texts := self.new_keys(rows, lineage.supplier)):
            theirs = rows.filter(pc.is_in(joined_texts(rows, sorted(self.feed.key)), pa.array(sorted(texts))))
            keys = self.key_values(texts, lineage.supplier, source_key)
            lines = sorted(theirs["_line"].to_pylist())[:_LINES_NOTED]
            self.record_spared(lineage.delivery, keys, lines)

    def record_spared(self, delivery: str, keys: ErasedValues, lines: list[int]) -> None:
        """Make the delivery's last `spared` entry have these keys and its own, less those that have been erased."""
        [supplier] = suppliers_of(self.feed, [(keys["supplier"], keys["source_key"] or "")])
        erased, hashes = self._erased_keys(supplier), set(keys["hashes"])
        known = (spared["number"] for spared in self.ledger.of_kind("spared") if spared["delivery"] == delivery)
        for number in count(max(known, default=1)):
            left = keys | {"hashes": sorted(hashes - erased)}
            entry = SparedEntry(
                kind="spared", delivery=delivery, number=number, keys=left, key_count=len(left["hashes"]), lines=lines
            )
            written = self.ledger.append(name_of(delivery, "spared", number), entry)
            if written["keys"] == left:
                return
            if written["keys"]["columns"] == keys["columns"]:
                hashes.update(written["keys"]["hashes"])

    def kept_columns(self, supplier: str | None) -> list[str]:
        """What a batch covers is told from these, so an erased row's values of them stay."""
        rule = self.feed.of(supplier).rule
        return list(dict.fromkeys([*rule.scope, *filter(None, [rule.window])]))

    def redact(self, pipeline: Pipeline, raw: Path, lineage: Lineage, source_key: str, scratch: Path) -> RedactedFile:
        (folder := scratch / f"erasing-{secrets.token_hex(4)}").mkdir()
        supplier, has_records = lineage.supplier, False
        applied, matcher = len(self.entries), self.matcher(supplier)
        if not matcher.values:
            return RedactedFile(raw, applied)
        try:
            found = examine(pipeline, raw, lineage, matcher, folder)
            self.note_spared_keys(found.records, lineage, source_key)
            if not (has_records := found.is_touched):
                return RedactedFile(raw, applied)
            kept = self.kept_columns(supplier)
            return RedactedFile(without_records(pipeline, raw, lineage, matcher, found, kept, folder), applied, True)
        except Unreadable as error:
            return RedactedFile(None if has_records or error.has_the_person else raw, 0, unreadable=error.reason)


def _without(erased: ErasedValues, lifted: list[ErasedValues]) -> ErasedValues:
    alike = (values for values in lifted if erased | {"hashes": values["hashes"]} == values)
    return erased | {"hashes": sorted(set(erased["hashes"]).difference(*(values["hashes"] for values in alike)))}


def erasures_of(ledger: Ledger, feed: Feed, record: bool = True) -> Erasures | None:
    """None for a feed that has none, which then pays nothing."""
    return Erasures(ledger, feed, record) if erasures_in(ledger) else None
