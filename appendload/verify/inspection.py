"""Tells damage from harmless leftovers. It writes nothing to the lake."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.config import Config, Feed
from appendload.ledger import Entry, Ledger, memo
from appendload.ledger.entries import newest_outcomes, objects_named_by
from appendload.ledger.erasures import ERASED_COPY, stale_caches, why_unfinished
from appendload.ledger.late_entries import late_entries
from appendload.ledger.rewrites import last_rewrites, objects_in_use, replaced_objects, with_rewrites
from appendload.parallel import each
from appendload.query import Session
from appendload.query.checkpoints.compare import wrong_manifests
from appendload.store import Archived, Lake
from appendload.store.lake import MARKER, VIEW_FILE, VIEW_FILE_NOTES, Damaged
from appendload.verify.commits import DamagedCommit, damaged_commits

Part = Literal["marker", "entry", "raw", "data", "spans", "rejects", "cache"]
_WORKERS = 8


@dataclass(frozen=True)
class Damage:
    """`entry` is the one that names the object."""

    key: str
    fault: str
    part: Part
    entry: Entry | None = None
    commit: DamagedCommit | None = None


def _rows_in(path: Path, part: Part) -> int:
    if part in ("data", "spans"):
        return int(pq.read_metadata(path).num_rows)
    return int(pc.count_distinct(pq.ParquetFile(path).read(["_row"])["_row"]).as_py())


class Inspection:
    """`sound` has the keys whose bytes need no second look, and is added to."""

    def __init__(self, config: Config, lake: Lake, name: str, deep: bool, sound: set[str]) -> None:
        self.lake, self.ledger, self._deep, self._sound = lake, Ledger(lake, name), deep, sound
        self.entries: dict[str, Entry] = {}
        self.archived: list[str] = []
        """The objects that are there, but could not be read."""
        self.damage = self._check_entries()
        self._has_erasures = any(entry["kind"] == "erase" for entry in self.entries.values())
        # Objects are written before their entries, so a listing made now has all that these name.
        self._sizes = {
            stored_object.key: stored_object.size for stored_object in lake.store.list(f"{lake.folder_of(name)}/")
        }
        if self.entries and MARKER not in lake.store.names(""):
            self.damage.append(Damage(MARKER, "is missing", "marker"))

        needed = self._needed()
        cached = (key for key in self._sizes if deep and self.entries and key.startswith(self.ledger.cache.folder))
        caches = [Damage(key, "", "cache") for key in cached if not key.endswith(memo.NAME)]
        self.damage += sorted(filter(None, each(self._check, needed + caches, _WORKERS)), key=lambda damage: damage.key)
        self.damage.sort(key=lambda damage: get_args(Part).index(damage.part))
        self.checked = len(self.entries) + len(needed)
        if deep and not self.damage:
            self._check_checkpoint(config)

        named = objects_in_use(list(self.entries.values()))
        ours = tuple(
            f"{lake.folder_of(name)}/{start}"
            for start in (
                "ledger/",
                "cache/",
                "cache-empty/",
                "data-empty/",
                "rejects/none-",
                VIEW_FILE,
                VIEW_FILE_NOTES,
            )
        )
        judged = () if any(damage.commit for damage in self.damage) else self._sizes
        self.leftovers = [lake.store.url + key for key in judged if key not in named and not key.startswith(ours)]

    def unfinished_erasure(self, feed: Feed) -> str | None:
        if not self._has_erasures or any(damage.part == "entry" for damage in self.damage):
            return None
        entries, left = list(self.entries.values()), why_unfinished(self.ledger, feed)
        erased = {entry["replaces"] for entry in entries if entry["kind"] == "rewrite" and entry["cause"] == "erase"}
        if not left and (erased & replaced_objects(entries) & self._sizes.keys() or stale_caches(self.ledger)):
            left = "objects from before it are still there", f"appendload erase {self.ledger.feed_name} --resume"
        return left and f"{left[0]}. Run: {left[1]}"

    def _check_entries(self) -> list[Damage]:
        """With a damaged commit, nothing is known of the objects. They are checked once it is mended."""
        ledger = self.ledger
        if found := [Damage(bad.key, bad.fault, "entry", commit=bad) for bad in damaged_commits(ledger.log)]:
            return found
        self.entries = ledger.named_entries()
        fault = "was written by an older release after the upgrade, and does not count yet"
        return [Damage(ledger.folder + name, fault, "entry") for name in late_entries(ledger)]

    def _needed(self) -> list[Damage]:
        """The objects that some config could need, each as the damage that it might be."""
        rewrites = last_rewrites(self.entries.values())
        entries = with_rewrites(list(self.entries.values()), rewrites)
        raws = [
            Damage(entry["raw"], "", "raw", entry) for entry in entries if entry["kind"] == "delivery" and entry["raw"]
        ]
        parts: tuple[Part, ...] = ("data", "spans", "rejects")
        made = (
            Damage(key, "", part, outcome)
            for outcome in newest_outcomes(entries)
            for part in parts
            if (key := objects_named_by(outcome).get(part))
        )
        return list({damage.key: damage for damage in (*raws, *made)}.values())

    def _check(self, damage: Damage) -> Damage | None:
        size = self._sizes.get(damage.key)
        if size is None:
            fault = "is missing"
        elif (
            damage.entry
            and damage.entry["kind"] == "delivery"
            and size != damage.entry["size"]
            and not damage.key.endswith(ERASED_COPY)
        ):
            fault = f"has {size:,} bytes, and {damage.entry['size']:,} were written"
        elif not size and damage.part in ("data", "rejects"):
            fault = "is empty"
        else:
            fault = self._read(damage) if self._deep and damage.key not in self._sound else ""
        return Damage(damage.key, fault, damage.part, damage.entry) if fault else None

    def _read(self, damage: Damage) -> str:
        self.lake.check_cached(damage.key)
        with self.lake.scratch(beside_lake=False) as scratch:
            try:
                path = self.lake.fetch(damage.key, scratch)
                if damage.entry and damage.part != "raw":
                    rows, stored = (
                        _rows_in(path, damage.part),
                        damage.entry.get("stored_rows", damage.entry.get("rows")),
                    )
                    expected = stored if damage.part == "data" else damage.entry.get("rejected_rows")
                    # Nothing says how many spans there are, or how many rejects an erasure has left.
                    is_counted = damage.part == "data" or (damage.part == "rejects" and not self._has_erasures)
                    if rows != expected and is_counted:
                        return f"has {rows:,} rows, and its ledger entry says {expected:,}"
            except Damaged as error:
                return "" if damage.part == "cache" and error.fault == "is missing" else error.fault
            except Archived:
                self.archived.append(self.lake.store.url + damage.key)
                return ""
            except pa.ArrowException:
                return "is not Parquet"
        self._sound.add(damage.key)
        return ""

    def _check_checkpoint(self, config: Config) -> None:
        with Session(config, self.lake, ledgers=[self.ledger]) as session, session.errors():
            for group in session.feed(self.ledger.feed_name).groups:
                for key in wrong_manifests(group):
                    self.damage.append(Damage(key, "does not agree with the plain rule", "cache"))
