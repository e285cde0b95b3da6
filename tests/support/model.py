"""What is current, in plain Python and with no thought for speed. It shares no code with the product."""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from support.model_removals import Gone, compare_keys, notice_removals, withdrawals

ONE_FOLDER, ALL_FOLDERS, BY_SUPPLIER = "in/a/*.csv", "in/*/*.csv", "in/{supplier}/*.csv"
REVISION = "_v([0-9]+)"


class Row(NamedTuple):
    id: int | None
    g: str | None  # The scope.
    w: int | None  # The window.
    n: int | None  # The record version.
    v: str  # "D" is a tombstone.


@dataclass(frozen=True)
class Rule:
    by_path: bool
    key: tuple
    w_may_be_null: bool = True
    mode: str = "upsert"
    scope: bool = False
    snapshots: bool = False
    order_by: bool = False
    tombstones: bool = False
    despite_rejects: bool = False
    min_rows: int | None = None
    max_window: int | None = None
    max_bad_rows: int = 0
    duplicate_keys: str = "fail"
    window_span: int | None = None
    hold_shrink: int | None = None  # In percent.
    revision: str | None = None
    withdraw: bool = False

    @property
    def has_snapshots(self):
        return self.mode == "snapshot" or self.snapshots

    def is_snapshot(self, file):
        return self.mode == "snapshot" or (self.snapshots and "full" in file)

    def too_wide(self, rows):
        values = [row.w for row in rows if row.w is not None]
        return self.max_window is not None and bool(values) and max(values) - min(values) > self.max_window

    def key_of(self, row):
        return tuple(getattr(row, part) for part in self.key)

    def refuses(self, file):
        """Whether the contract fails the file."""
        identities = [(self.key_of(row), row.n if self.order_by else None) for row in file.rows]
        return (
            file.bad > self.max_bad_rows
            or len(file.rows) < (self.min_rows or 0)
            or (self.too_wide(file.rows) and not self.is_snapshot(file.name))
            or (self.key and self.duplicate_keys == "fail" and len(set(identities)) < len(identities))
        )


@dataclass(frozen=True)
class File:
    """Named `FOLDER/2026010D...`, with the good rows first."""

    name: str
    modified: int
    rows: tuple
    bad: int = 0

    @cached_property
    def text(self):
        lines = [",".join("" if cell is None else str(cell) for cell in row) for row in self.rows]
        return "".join(f"{line}\n" for line in ["id,g,w,n,v", *lines, *["bad,a,1,1,x"] * self.bad])

    @property
    def identity(self):
        """All that a listing of a folder shows."""
        return self.name, self.modified, len(self.text)


def folder_of(name):
    return name.partition("/")[0]


def base_name(name):
    return name.partition("/")[2]


@cache
def day_in(name):
    return int(base_name(name)[7])


@cache
def _revision_in(name):
    """The name without its revision, and that revision's number."""
    found = re.search(REVISION, name)
    return (name.replace(found[0], "", 1), int(found[1])) if found else (name, -1)


class Recorded(NamedTuple):
    """How the ledger names a path. That depends on the feed's source at the time."""

    file: str
    supplier: str | None


@dataclass(eq=False)
class Delivery:
    file: File
    seen: int
    recorded: Recorded
    outcome: str | None = None
    loaded_under: Rule | None = None
    parts: int = 1
    has_raw_copy: bool = True
    is_released: bool = False  # Somebody has accepted that it is cut short.
    retractions: list = field(default_factory=list)  # "retract", "replace" or "restore".
    sightings: list = field(default_factory=list)  # A `Gone`, or None for a return.
    restated_at: set = field(default_factory=set)  # The numbers of those sightings.

    @property
    def retracted(self):
        return self.retractions[-1:] in (["retract"], ["replace"])

    @property
    def restated(self):
        return len(self.sightings) in self.restated_at

    @property
    def gone(self) -> Gone | None:
        return self.sightings[-1] if self.sightings else None


class Supplier:
    """One supplier's files and deliveries, or all those of a feed without suppliers."""

    def __init__(self, rule):
        self.rule, self.deliveries, self.offered, self.listed = rule, [], {}, {}
        self.erased = set()  # Ids. Their rows count for everything, and are left out of the answers.

    def time(self, file):
        return day_in(file.name) if self.rule.by_path else file.modified

    def batch(self, one):
        return self.time(one.file) if self.rule.by_path else one

    def paths(self, batch):
        """All that the batch is known to have, copied or not."""
        copied = {one.file.name for one in self.deliveries if self.batch(one) == batch}
        return copied | {name for name in self.listed if day_in(name) == batch}

    def file_id(self, name):
        if self.rule.revision == "modified":
            return day_in(name)
        return _revision_in(name)[0] if self.rule.revision else name

    def version(self, one):
        number = _revision_in(one.file.name)[1] if self.rule.revision == REVISION else -1
        return number, one.file.modified, one.file.name, one.seen

    def versions(self, name):
        alike = (one for one in self.deliveries if self.file_id(one.file.name) == self.file_id(name))
        return sorted(alike, key=self.version)

    def place(self, one):
        """In delivery order. Within a batch, a revision never ranks before a lower one."""
        versions = [other for other in self.versions(one.file.name) if self.batch(other) == self.batch(one)]
        modified = max(other.file.modified for other in versions[: versions.index(one) + 1])
        return self.time(one.file), modified, self.file_id(one.file.name), self.version(one)

    def do(self, command, only, record):
        """The command is `run`, `extract`, `load` or `reprocess`, which here means `reprocess --all`."""
        copies = self.extract(only, record) if command in ("run", "extract") else []
        if command != "extract":
            for one in copies:
                self.read(one)
            self.load(only, again=command == "reprocess")
            compare_keys(self)

    def extract(self, only, record):
        """Returns the copies that are the only version of their path. A run loads those without asking."""
        notice_removals(self)
        known, copies = {one.file.identity for one in self.deliveries}, []
        for name, file in self.offered.items():
            if only in (None, base_name(name)) and file.identity not in known:
                earlier = [one.recorded.file for one in self.deliveries if one.file.name == name]
                recorded = record(name)._replace(file=earlier[0]) if earlier else record(name)
                self.deliveries.append(Delivery(file, len(self.deliveries), recorded))
                copies += self.deliveries[-1:] * (not earlier)
        if self.rule.by_path:
            self.listed = {name: record(name) for name in self.offered if self.paths(day_in(name))} | self.listed
        return copies

    def read(self, one):
        """Where loading a file again fails, its older load goes on serving."""
        resends = [other for other in self.versions(one.file.name) if other.file.text == one.file.text]
        can_borrow = self.outcome(one) != "load" and any(other.has_raw_copy for other in resends)
        if (one.has_raw_copy or can_borrow) and not self.rule.refuses(one.file):
            one.outcome, one.loaded_under, one.parts = "load", self.rule, len(self.paths(self.batch(one)))
        one.outcome = one.outcome or "failure"

    def drop_raw_copies(self, horizon, has_gone):
        """Follows `expire`, which must keep what is still to load, and drop every old copy if all is settled."""
        statuses = self.statuses()
        waiting = [delivery for delivery, status in statuses.items() if status in ("pending", "failed")]
        is_settled = all(batch.has_all_parts for batch in self.batches(statuses)) and all(
            delivery.loaded_under == self.rule and delivery not in waiting for delivery in self.deliveries
        )
        for delivery in (delivery for delivery in self.deliveries if delivery.has_raw_copy):
            is_due = self.time(delivery.file) <= horizon and delivery not in waiting
            delivery.has_raw_copy = not has_gone(delivery.file)
            assert not (is_due and is_settled) if delivery.has_raw_copy else is_due, delivery

    def load(self, only=None, again=False):
        for one, status in self.statuses().items():
            is_wanted = status not in ("retracted", "repeat", "withdrawn") and only in (None, base_name(one.file.name))
            if is_wanted and (again or not one.outcome or status == "failed"):
                self.read(one)

    def outcome(self, one):
        """An empty snapshot counts as failed, whatever the mode was when it loaded."""
        empty_snapshot = not one.file.rows and self.rule.min_rows is None and self.rule.is_snapshot(one.file.name)
        return "failure" if one.outcome and empty_snapshot else one.outcome

    def statuses(self):
        withdrawn, found = withdrawals(self), {}
        for one in self.deliveries:
            # A version that stays is no repeat of one that was withdrawn.
            alike = [other for other in self.versions(one.file.name) if (other in withdrawn) == (one in withdrawn)]
            if one.retracted:
                found[one] = "retracted"
            elif alike[0] is not one and alike[alike.index(one) - 1].file.text == one.file.text:
                found[one] = "repeat"
            elif one in withdrawn:
                found[one] = "withdrawn"
        usable = [one for one in self.deliveries if one not in found and self.outcome(one) == "load"]
        for one in [one for one in self.deliveries if one not in found]:
            versions = self.versions(one.file.name)
            if any(self.supersedes(later, one) for later in versions[versions.index(one) + 1 :] if later in usable):
                found[one] = "superseded"
            else:
                found[one] = {"load": "loaded", "failure": "failed", None: "pending"}[self.outcome(one)]
        return found

    def supersedes(self, later, one):
        is_higher_revision = not self.rule.by_path and self.version(later)[0] > self.version(one)[0]
        is_clean_correction = (self.batch(later) == self.batch(one) or is_higher_revision) and not later.file.bad
        came_first = self.time(later.file) < self.time(one.file)
        return self.outcome(one) == "failure" or (later.file.rows and (is_clean_correction or came_first))

    def batches(self, statuses):
        """Those that have a loaded delivery, oldest first."""
        parts = {}
        for one in sorted((one for one in self.deliveries if statuses[one] == "loaded"), key=self.place):
            parts.setdefault(self.batch(one), []).append(one)
        dropped = {one for one, cause in withdrawals(self).items() if cause == "dropped"}

        def is_replaced(name, batch):
            """Another part has taken the file's place, and no version of it is still to load."""
            versions = [one for one in self.versions(name) if self.batch(one) == batch]
            paths = {other for other in self.paths(batch) if self.file_id(other) == self.file_id(name)}
            return (
                any(one.retractions[-1:] == ["replace"] or (one in dropped and not one.retracted) for one in versions)
                and not any(statuses[one] in ("loaded", "failed", "pending") for one in versions)
                and paths == {one.file.name for one in versions}
            )

        found = []
        for batch, loaded in parts.items():
            needed = [name for name in self.paths(batch) if not is_replaced(name, batch)]
            has_all_parts = set(map(self.file_id, needed)) == {self.file_id(one.file.name) for one in loaded}
            found.append(Batch(loaded, has_all_parts, all(map(self.rule.is_snapshot, needed))))
        return found

    def covers(self, batch, before, row):
        """Whether the batch, which follows the batches `before`, covers the row."""
        rule = self.rule

        def in_scope(batch):
            return [each for each in batch.rows if not rule.scope or each.g == row.g]

        def rejected(batch):
            return sum(part.file.bad for part in batch.loaded)

        if not batch.has_all_parts or (rejected(batch) and not rule.despite_rejects):
            return False
        if not in_scope(batch) and (rule.scope or rule.min_rows != 0):
            return False
        if batch.is_snapshot:
            snapshots = [other for other in (*before, batch) if other.is_snapshot and other.has_all_parts]
            if rule.scope:  # A rejected row has no known scope.
                whole = (other for other in snapshots if rule.despite_rejects or not rejected(other))
                sizes = [(len(in_scope(other)), other) for other in whole if in_scope(other)]
            else:
                sizes = [(len(other.rows) + rejected(other), other) for other in snapshots]
            last_whole = 0  # What was held is no measure for the next.
            for size, other in sizes:
                is_whole = rule.hold_shrink is None or 100 * (last_whole - size) <= rule.hold_shrink * last_whole
                is_whole |= any(part.is_released for part in other.loaded)
                last_whole = size if is_whole else last_whole
            return is_whole
        values = [each.w for each in in_scope(batch) if each.w is not None]
        if rule.mode != "window" or rule.too_wide(batch.rows) or row.w is None or not values:
            return False
        return min(values) <= row.w <= max(values) and (not rule.window_span or row.w > max(values) - rule.window_span)

    def current(self, as_of=99):
        """Key -> (row, file name, row number)."""
        rule = self.rule
        batches = [batch for batch in self.batches(self.statuses()) if self.time(batch.loaded[0].file) <= as_of]
        loaded = [(one, age) for age, batch in enumerate(batches) for one in batch.loaded]
        newest = {self.file_id(one.file.name): one for one, _ in loaded}
        candidates = {}
        for place, (one, age) in enumerate(loaded):
            if rule.key or one in newest.values():
                for number, row in enumerate(one.file.rows, 1):
                    key = rule.key_of(row) or (one.file.name, number)
                    rank = ((row.n or 0) if rule.order_by else 0, place, number)
                    candidates.setdefault(key, []).append((rank, age, (row, one.recorded.file, number)))
        found = {}
        for key, rows in candidates.items():
            _, age, (row, *lineage) = max(rows, key=lambda candidate: candidate[0])
            covered = any(self.covers(batches[later], batches[:later], row) for later in range(age + 1, len(batches)))
            if not covered and not (rule.tombstones and row.v == "D") and row.id not in self.erased:
                found[key] = (row, *lineage)
        return found

    def history(self):
        """(row, first day, day after the last or None), found by asking for every day in turn."""
        spans, running = [], {}
        for day in range(1, 40):
            today = {key: row for key, (row, _, _) in self.current(day).items()}
            for key in [key for key, (row, _) in running.items() if today.get(key) != row]:
                spans.append((*running.pop(key), day))
            running |= {key: (row, day) for key, row in today.items() if key not in running}
            if all(self.time(one.file) <= day for one in self.deliveries):
                break
        return spans + [(row, since, None) for row, since in running.values()]

    def changes(self, first, second):
        before, after = ({key: row for key, (row, _, _) in self.current(day).items()} for day in (first, second))
        return [
            ("insert" if key not in before else "delete" if key not in after else "update", *(before | after)[key])
            for key in before | after
            if before.get(key) != after.get(key)
        ]


class Batch(NamedTuple):
    loaded: list
    has_all_parts: bool
    is_snapshot: bool

    @property
    def rows(self):
        return [row for one in self.loaded for row in one.file.rows]


class Model:
    """A feed. Its suppliers know nothing of each other. Without suppliers, all its files are under None."""

    def __init__(self, rule):
        self.rule, self.own_rules, self.source, self.keep = rule, {}, ALL_FOLDERS, {}
        self.suppliers = {None: Supplier(rule)}
        self.in_doubt = (
            set()
        )  # The suppliers whose rows are not compared, as the product says that some may be missing.

    @property
    def has_suppliers(self):
        return self.source == BY_SUPPLIER

    @property
    def deliveries(self):
        return [one for supplier in self.suppliers.values() for one in supplier.deliveries]

    def configure(self, rule, own_rules, source):
        """A feed that gains suppliers gives each what came from its folder."""
        self.rule, self.own_rules, self.source = rule, own_rules, source
        if self.has_suppliers and (shared := self.suppliers.pop(None, None)):
            for one in shared.deliveries:
                own = self.sender(one.file.name).deliveries
                one.seen = len(own)
                own.append(one)
            for name, file in shared.offered.items():
                self.sender(name).offered[name] = file
            for name, recorded in shared.listed.items():
                self.sender(name).listed[name] = recorded
        for name, supplier in self.suppliers.items():
            supplier.rule = own_rules.get(name, rule)

    def sender(self, name):
        """The supplier of a path."""
        supplier = self.record(name).supplier
        return self.suppliers.setdefault(supplier, Supplier(self.own_rules.get(supplier, self.rule)))

    def record(self, name):
        file = base_name(name) if self.source == ONE_FOLDER else name
        return Recorded(file, folder_of(name) if self.has_suppliers else None)

    def do(self, command, only=None, supplier=None):
        """A supplier who is left out of a run still has its keys compared."""
        for name, own in self.suppliers.items():
            if supplier in (None, name):
                own.do(command, only, self.record)
            elif command != "extract":
                compare_keys(own)

    def current(self):
        return {(name, key): row for name, own in self.suppliers.items() for key, row in own.current().items()}
