"""Applies a feed's erasures to a file before anything of it is stored."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from appendload.config import Feed, plain_name
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.ledger.entries import WHOLE_FEED, ErasedValues, EraseEntry, name_of
from appendload.ledger.erasures import erasures_in
from appendload.ledger.suppliers import suppliers_of
from appendload.load import Lineage, Pipeline
from appendload.redact.examine import Unreadable, examine
from appendload.redact.matcher import Matcher, Values, joined_texts, salted
from appendload.redact.rewrite import without_records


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
        self.entries = erasures_in(ledger)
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
                        one | {"hashes": self.hashed(map(self.texts.__getitem__, one["hashes"]))} for one in values
                    ]

    def keep_first(self, count: int) -> None:
        """Take back erasures that were added only in this process."""
        del self.entries[count:]
        self._matchers.clear()

    def matcher(self, supplier: str | None, after: int = 0) -> Matcher:
        """For one supplier's files. The first `after` erasures are left out."""
        with self._lock:
            if (identity := (supplier, after, len(self.entries))) not in self._matchers:
                self._matchers[identity] = self._matcher_of(self.entries[after:], supplier)
            return self._matchers[identity]

    def _matcher_of(self, entries: list[EraseEntry], supplier: str | None) -> Matcher:
        listed = [one for entry in entries for one in entry["values"]]
        owners = suppliers_of(self.feed, [(one["supplier"], one["source_key"] or "") for one in listed])
        meant = [
            one
            for one, owner in zip(listed, owners, strict=True)
            if supplier is None or owner == supplier or (one["supplier"], one["source_key"]) == (None, None)
        ]
        hashes: dict[tuple[tuple[str, ...], bool], set[str]] = defaultdict(set)
        for one in meant:
            hashes[tuple(map(self._name_today, one["columns"])), one["is_key"]].update(one["hashes"])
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
            all(one["is_distinctive"] or one["is_key"] for one in meant),
            self._texts_of(phrases),
            frozenset(phrase for entry in self.entries for phrase in entry.get("shared_phrases", ())),
            None if rule.window in rule.scope else rule.window,
        )

    def _texts_of(self, hashes: set[str]) -> frozenset[str] | None:
        return frozenset(self.texts[one] for one in hashes) if hashes <= self.texts.keys() else None

    def _name_today(self, column: str) -> str:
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
        requests = tuple(one for one in matcher.values if not one.is_key and not set(one.columns) <= set(key))
        texts = self.keys_of(rows.filter(Matcher(self.salt, requests).rows(rows)))
        known = [one.hashes for one in matcher.values if one.is_key and sorted(one.columns) == key]
        return {text for text in texts if not any(salted(self.salt, text) in hashes for hashes in known)}

    def key_values(self, keys: Iterable[str], supplier: str | None, source_key: str) -> ErasedValues:
        return ErasedValues(
            columns=sorted(self.feed.key),
            hashes=self.hashed(keys),
            is_key=True,
            is_distinctive=False,
            supplier=supplier,
            source_key=source_key,
        )

    def add_keys_of(self, rows: pa.Table, supplier: str | None, source_key: str) -> bool:
        """Erase every version of these rows' keys too, or an older one would surface. Returns whether any is new."""
        with self._lock:
            if keys := self.new_keys(rows, supplier):
                self.add([self.key_values(keys, supplier, source_key)])
        return bool(keys)

    def kept_columns(self, supplier: str | None) -> list[str]:
        """What a batch covers is told from these, so an erased row's values of them stay."""
        rule = self.feed.of(supplier).rule
        return list(dict.fromkeys([*rule.scope, *filter(None, [rule.window])]))

    def redact(self, pipeline: Pipeline, raw: Path, lineage: Lineage, source_key: str, scratch: Path) -> RedactedFile:
        (folder := scratch / f"erasing-{secrets.token_hex(4)}").mkdir()
        supplier, has_records = lineage.supplier, False
        try:
            while True:
                count, matcher = len(self.entries), self.matcher(supplier)
                if not matcher.values:
                    return RedactedFile(raw, count)
                found = examine(pipeline, raw, lineage, matcher, folder)
                if not self.add_keys_of(found.records, supplier, source_key) and count == len(self.entries):
                    break
            if not (has_records := found.is_touched):
                return RedactedFile(raw, count)
            kept = self.kept_columns(supplier)
            return RedactedFile(without_records(pipeline, raw, lineage, matcher, found, kept, folder), count, True)
        except Unreadable as error:
            return RedactedFile(None if has_records or error.holds else raw, 0, unreadable=error.reason)


def erasures_of(ledger: Ledger, feed: Feed, record: bool = True) -> Erasures | None:
    """None for a feed that has none, which then pays nothing."""
    return Erasures(ledger, feed, record) if erasures_in(ledger) else None
