"""Mends damage from what is left: commits from their copies, raw copies from the supplier, the rest from raw copies."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from appendload import hashes, times
from appendload.config import Config
from appendload.errors import DataError
from appendload.ledger import DeliveryEntry, Entry, Ledger, commits
from appendload.ledger.entries import objects_named_by
from appendload.ledger.erasures import ERASED_COPY
from appendload.ledger.late_entries import take_in_late_entries
from appendload.ledger.suppliers import suppliers_of
from appendload.load import Lineage, Pipeline
from appendload.redact.erasures import RedactedFile, erasures_of
from appendload.run.compact import compact
from appendload.sources import open_source, owner_of, source_owners
from appendload.sources.base import Fetched, NotCopied, Source, SourceContext, SourceFile
from appendload.store import Archived, Denied, Missing
from appendload.store.lake import HASH_LENGTH, MARKER, Damaged, hash_in, marker
from appendload.verify.inspection import Damage, Inspection
from appendload.verify.replay import replayer

_BACKUP = "Restore it from a backup, or from the bucket's older versions."


class Repair:
    def __init__(self, config: Config, found: Inspection) -> None:
        self.config, self.found, self.lake, self.store = config, found, found.lake, found.lake.store
        self.name, self.feed = found.ledger.feed_name, config.feed(found.ledger.feed_name)
        self.ledger = Ledger(self.lake, self.name)
        self._replay = replayer(config, self.ledger)
        self._remade: list[Entry] = []
        self._listings: dict[str | None, tuple[Source, list[SourceFile]]] = {}

    def close(self) -> None:
        for source, _ in self._listings.values():
            source.close()

    def mend(self, damage: Damage) -> str | None:
        """Returns what to do if it cannot."""
        ways: dict[str, Callable[[Damage, Path], None]] = {"entry": self._entry, "raw": self._raw, "cache": self._cache}
        try:
            with self.lake.scratch() as scratch:
                if damage.part == "marker":
                    self.store.create(MARKER, marker())
                else:
                    ways.get(damage.part, self._parquet)(damage, scratch)
        except Damaged as other:
            return f"It is made from {other.url}, which {other.fault}."
        except Archived as error:
            return f"It is made from a file that is archived. To restore that: {error.command}"
        except (DataError, NotCopied) as error:
            return str(error)
        return None

    def _listed_by(self, owner: str | None) -> list[SourceFile]:
        if self.feed.source.is_database:
            raise DataError(f"A table cannot be read again as it was. {_BACKUP} Or retract it, and `run --full`.")
        if owner not in source_owners(self.feed):
            return []
        if owner not in self._listings:
            source = open_source(self.feed, SourceContext(self.config.folder, self.store.root, owner=owner))
            self._listings[owner] = source, source.list_without_ledger()
        return self._listings[owner][1]

    def _fetch(self, listed: SourceFile, scratch: Path) -> Fetched:
        return self._listings[owner_of(self.feed, listed.supplier)][0].fetch(listed, scratch / "raw")

    def _supplier_of(self, copied: DeliveryEntry) -> str | None:
        return suppliers_of(self.feed, [(copied.get("supplier"), copied["source_key"])])[0]

    def _entry(self, damage: Damage, scratch: Path) -> None:
        if not (commit := damage.commit):
            take_in_late_entries(Ledger(self.lake, self.name))
        elif commit.entries is not None:
            self.ledger.log.replace(commit.number, commit.entries)
            if not damage.key.endswith((commits.name_of_copy(commit.number, commit.entries), ".jsonl")):
                self.store.delete(damage.key)  # The copy of a commit that was given up.
        else:
            raise DataError(
                f"Its copy is lost too. {_BACKUP} To go on without its entries, which may be retractions or erasures, "
                f"remove {self.store.url}{self.ledger.feed_folder}/cache/ and give the commit this one line: "
                + commits.encode(commit.number, {}).decode().strip()
            )

    def _raw(self, damage: Damage, scratch: Path) -> None:
        """Take the same bytes from another raw copy, or else from the supplier."""
        copied = damage.entry
        assert copied and copied["kind"] == "delivery"
        if damage.key.endswith(ERASED_COPY):
            raise DataError(f"Records were erased from {copied['file']}, so it is not fetched again. {_BACKUP}")
        for other in self.found.entries.values():
            if (
                other["kind"] == "delivery"
                and other["raw"]
                and other["sha256"] == copied["sha256"]
                and other["raw"] != damage.key
            ):
                with suppress(Missing, Archived):
                    if self.store.download(other["raw"], scratch / "raw") == copied["sha256"]:
                        return self._put_back(copied, scratch)
        for listed in self._listed_by(owner_of(self.feed, self._supplier_of(copied))):
            if listed.file.rpartition("/")[2] == copied["file"].rpartition("/")[2] and listed.size == copied["size"]:
                with suppress(NotCopied, Denied, Archived):
                    if self._fetch(listed, scratch).sha256 == copied["sha256"]:
                        return self._put_back(copied, scratch)
        raise DataError(f"The supplier no longer has these bytes of {copied['file']}. {_BACKUP}")

    def _redacted(
        self, raw: Path, supplier: str | None, file: str, source_key: str, scratch: Path
    ) -> RedactedFile | None:
        erasures = erasures_of(self.ledger, self.feed)
        if not erasures:
            return None
        pipeline = Pipeline(self.feed.of(supplier).contract, self.config.folder)
        return erasures.redact(pipeline, raw, Lineage("", file, times.now(), supplier), source_key, scratch)

    def _put_back(self, copied: DeliveryEntry, scratch: Path) -> None:
        """It may have been lost before an erasure, which then could not check it."""
        redacted = self._redacted(
            scratch / "raw", self._supplier_of(copied), copied["file"], copied["source_key"], scratch
        )
        if redacted and (redacted.is_rewritten or redacted.unreadable):
            drop = f"appendload erase {self.name} --resume --drop-unreadable"
            raise DataError(f"The supplier's {copied['file']} may hold erased records. To go on without it: {drop}")
        self.store.upload(copied["raw"], scratch / "raw", replace=True)

    def _parquet(self, damage: Damage, scratch: Path) -> None:
        """Another version of Arrow writes the same rows as other bytes. Those need a new name, and so a new entry."""
        outcome = damage.entry
        assert outcome and (outcome["kind"] == "load" or outcome["kind"] == "failure")
        if outcome in self._remade:
            return
        files = self._replay(outcome, scratch)
        if damage.part in files and hashes.of_file(files[damage.part])[:HASH_LENGTH] == hash_in(damage.key):
            return self.store.upload(damage.key, files[damage.part], replace=True)
        stems = {part: key.rpartition("-")[0] for part, key in objects_named_by(outcome).items()}
        keys = {part: self.lake.put(stems[part], ".parquet", path) for part, path in files.items() if part in stems}
        if damage.part not in keys:
            raise DataError(f"Its raw copy no longer gives it. {_BACKUP}")
        Ledger(self.lake, self.name).record_again(outcome, keys)
        self._remade.append(outcome)
        for other in self.found.damage:
            if other.entry is outcome and other.key not in keys.values():
                self.store.delete(other.key)  # Or the globs of a view file would go on meeting it.

    def _cache(self, damage: Damage, scratch: Path) -> None:
        """A checkpoint is built from the one before, so none of them can be trusted."""
        if damage is not self.found.damage[-1]:
            return
        for stored in self.store.list(self.ledger.cache.folder):
            self.store.delete(stored.key)
        compact(self.config, Ledger(self.lake, self.name))
