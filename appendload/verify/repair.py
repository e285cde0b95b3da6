"""Mends damage from what is left: entries from the pack, raw copies from the supplier, the rest from raw copies."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from appendload import hashes
from appendload.config import Config, Location
from appendload.errors import DataError
from appendload.extract import NotCopied, Offer, Supplier, copy_file
from appendload.jobs.compact import compact
from appendload.lazy import lazy
from appendload.ledger import Entry, Ledger
from appendload.ledger.entries import encode, name_of
from appendload.ledger.pack import packs
from appendload.load import Pipeline, load_delivery
from appendload.store import Changed, Denied, Missing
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
        except (DataError, NotCopied) as error:
            return str(error)
        return None

    @lazy
    def _supplier(self) -> Supplier:
        if not isinstance(self.feed.source.location, Location):
            raise DataError(f"A table cannot be read again as it was. {_BACKUP} Or retract it, and `run --full`.")
        return Supplier(self.feed.source.location, self.config.folder, self.store.root)

    @lazy
    def _offers(self) -> list[Offer]:
        return self._supplier.offers()

    def _entry(self, damage: Damage, scratch: Path) -> None:
        subject, kind = damage.key.rpartition("/")[2].split(".")[:2]
        if damage.entry:
            (scratch / "entry").write_bytes(encode(damage.entry))
            self.store.upload(damage.key, scratch / "entry", replace=True)
        elif kind == "contract" and subject == self.feed.contract.hash:
            self.store.delete(damage.key)
            self.ledger.record_contract(self.feed)
        elif kind in ("load", "failure"):
            copied = self.ledger.get(name_of(subject, "delivery"))
            raw = self.lake.fetch(copied["raw"], scratch)
            self.store.delete(damage.key)
            load_delivery(
                self.ledger, self.feed, Pipeline(self.feed.contract, self.config.folder), copied, scratch, raw=raw
            )
        elif kind == "delivery" and (offer := self._offer_of(subject)):
            self.store.delete(damage.key)
            copy_file(self.ledger, self.feed, self._supplier.store, offer, scratch / "raw")
        else:
            raise DataError(f"No other copy of this entry exists. {_BACKUP}")

    def _offer_of(self, delivery: str) -> Offer | None:
        copied = [entry for entry in self.found.entries.values() if entry["kind"] == "delivery"]
        return next((one for one in self._supplier.reconciled(self._offers, copied) if one.delivery == delivery), None)

    def _raw(self, damage: Damage, scratch: Path) -> None:
        copied = damage.entry or {}
        for twin in self.found.entries.values():
            if twin.get("sha256") == copied["sha256"] and twin["raw"] != damage.key:
                with suppress(Missing):
                    if self.store.download(twin["raw"], scratch / "raw") == copied["sha256"]:
                        return self.store.upload(damage.key, scratch / "raw", replace=True)
        for offer in self._offers:
            if (
                offer.file.rpartition("/")[2] == copied["file"].rpartition("/")[2]
                and offer.listed.size == copied["size"]
            ):
                with suppress(Changed, Denied, Missing):
                    if self._supplier.store.download(offer.listed, scratch / "raw") == copied["sha256"]:
                        return self.store.upload(damage.key, scratch / "raw", replace=True)
        raise DataError(f"The supplier no longer has these bytes of {copied['file']}. {_BACKUP}")

    def _parquet(self, damage: Damage, scratch: Path) -> None:
        """Another version of Arrow writes the same rows as other bytes. Those need a new name, and so a new entry."""
        outcome = damage.entry or {}
        if outcome in self._remade:
            return
        files = {
            part: path for part, path in zip(("data", "rejects"), self._replay(outcome, scratch), strict=True) if path
        }
        if hashes.of_file(files[damage.part])[:HASH_LENGTH] == hash_in(damage.key):
            return self.store.upload(damage.key, files[damage.part], replace=True)
        keys = {part: self.lake.put(outcome[part].rpartition("-")[0], ".parquet", path) for part, path in files.items()}
        Ledger(self.lake, self.name).record_again(outcome, keys)
        self._remade.append(outcome)
        for other in self.found.damage:
            if other.entry is outcome and other.key not in keys.values():
                self.store.delete(other.key)  # Or the globs of a view file would go on meeting it.

    def _cache(self, damage: Damage, scratch: Path) -> None:
        """A checkpoint is built from the one before, so none of them can be trusted."""
        if damage is not self.found.damage[-1]:
            return
        for item in self.store.list(self.ledger.derived.folder):
            if item.key not in packs(self.ledger.derived) or any(item.key == one.key for one in self.found.damage):
                self.store.delete(item.key)
        compact(self.config, Ledger(self.lake, self.name))
