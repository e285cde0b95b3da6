"""What is current, in plain Python and with no thought for speed. It shares no code with the product."""

from dataclasses import dataclass, field
from typing import NamedTuple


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
    """Named `2026010D...`, with the good rows first."""

    name: str
    modified: int
    rows: tuple
    bad: int = 0

    @property
    def text(self):
        lines = [",".join("" if cell is None else str(cell) for cell in row) for row in self.rows]
        return "".join(f"{line}\n" for line in ["id,g,w,n,v", *lines, *["bad,a,1,1,x"] * self.bad])


@dataclass(eq=False)
class Delivery:
    file: File
    seen: int
    outcome: str | None = None
    retractions: list = field(default_factory=list)
    loaded_under: Rule | None = None


class Model:
    def __init__(self, rule):
        self.rule, self.deliveries, self.supplier, self.listed = rule, [], {}, set()

    def time(self, file):
        return int(file.name[7]) if self.rule.by_path else file.modified

    def place(self, one):
        return self.time(one.file), one.file.modified, one.file.name, one.seen

    def batch(self, one):
        return self.time(one.file) if self.rule.by_path else one

    def versions(self, name):
        return sorted((one for one in self.deliveries if one.file.name == name), key=self.place)

    def extract(self, only=None):
        known = {(one.file.name, one.file.modified, len(one.file.text)) for one in self.deliveries}
        for file in self.supplier.values():
            if only in (None, file.name) and (file.name, file.modified, len(file.text)) not in known:
                self.deliveries.append(Delivery(file, len(self.deliveries)))
        begun = {self.time(one.file) for one in self.deliveries}
        self.listed |= {file.name for file in self.supplier.values() if self.time(file) in begun}

    def load(self, only=None, again=False):
        """Where loading a file again fails, its older load goes on serving."""
        asked = [one for one in self.deliveries if only in (None, one.file.name) and self.counts(one)]
        for one in [one for one in asked if again or not one.outcome or self.status(one) == "failed"]:
            if not self.rule.refuses(one.file):
                one.outcome, one.loaded_under = "load", self.rule
            one.outcome = one.outcome or "failure"

    def outcome(self, one):
        """An empty snapshot counts as failed, whatever the mode was when it loaded."""
        empty_snapshot = not one.file.rows and self.rule.min_rows is None and self.rule.is_snapshot(one.file.name)
        return "failure" if one.outcome and empty_snapshot else one.outcome

    def is_repeat(self, one):
        versions = self.versions(one.file.name)
        return versions[0] is not one and versions[versions.index(one) - 1].file.text == one.file.text

    def counts(self, one):
        return one.retractions[-1:] != ["retract"] and not self.is_repeat(one)

    def status(self, one):
        if not self.counts(one):
            return "retracted" if one.retractions[-1:] == ["retract"] else "repeat"
        versions = self.versions(one.file.name)
        for later in versions[versions.index(one) + 1 :]:
            clean = self.batch(later) == self.batch(one) and later.file.rows and not later.file.bad
            if self.outcome(later) == "load" and self.counts(later) and (self.outcome(one) == "failure" or clean):
                return "superseded"
        return {"load": "loaded", "failure": "failed", None: "pending"}[self.outcome(one)]

    def covers(self, parts, row):
        """Whether the batch whose loaded deliveries are `parts` covers the row."""
        rule, names = self.rule, {one.file.name for one in parts}
        if rule.by_path:
            paths = self.listed | {one.file.name for one in self.deliveries}
            if names != {name for name in paths if int(name[7]) == self.batch(parts[0])}:
                return False
        theirs = [each for one in parts for each in one.file.rows]
        if (any(one.file.bad for one in parts) and not rule.despite_rejects) or (not theirs and rule.min_rows != 0):
            return False
        in_scope = [each for each in theirs if not rule.scope or each.g == row.g]
        if all(map(rule.is_snapshot, names)):
            return bool(in_scope) or not rule.scope
        values = [each.w for each in in_scope if each.w is not None]
        if rule.mode != "window" or rule.too_wide(theirs) or row.w is None or not values:
            return False
        return min(values) <= row.w <= max(values)

    def current(self, as_of=99):
        """Key -> (row, file name, row number)."""
        rule = self.rule
        loaded = [one for one in self.deliveries if self.status(one) == "loaded" and self.time(one.file) <= as_of]
        loaded.sort(key=self.place)
        candidates = {}
        for one in loaded:
            if rule.key or one is [other for other in loaded if other.file.name == one.file.name][-1]:
                for number, row in enumerate(one.file.rows, 1):
                    key = rule.key_of(row) or (one.file.name, number)
                    rank = ((row.n or 0) if rule.order_by else 0, self.place(one), number)
                    candidates.setdefault(key, []).append((rank, one, row, number))
        found = {}
        for key, rows in candidates.items():
            _, one, row, number = max(rows, key=lambda candidate: candidate[0])
            later = {self.batch(other) for other in loaded[loaded.index(one) + 1 :]} - {self.batch(one)}
            covered = any(self.covers([part for part in loaded if self.batch(part) == b], row) for b in later)
            if not covered and not (rule.tombstones and row.v == "D"):
                found[key] = (row, one.file.name, number)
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
