"""Random rules and histories: late, repeated, overwritten, resent, broken, half-copied, retracted and removed files."""

import os
from dataclasses import replace

from support.model import (
    ALL_FOLDERS,
    BY_SUPPLIER,
    ONE_FOLDER,
    REVISION,
    File,
    Model,
    Row,
    Rule,
    base_name,
    day_in,
    folder_of,
)

SCALE = int(os.environ.get("MODEL_SCALE", 1))
"""How many times the usual number of histories to try."""
_LAST_DAY = 31
_SETTINGS_ALONE = (
    *("key", "snapshots", "tombstones", "despite_rejects", "min_rows", "max_bad_rows", "duplicate_keys"),
    *("window_span", "hold_shrink", "revision", "withdraw"),
)
# Settings that seldom matter unless they meet, so some histories start with each of these.
_THEMES = [
    {"mode": "snapshot", "hold_shrink": 20, "scope": False, "by_path": True},
    {"mode": "window", "snapshots": True, "hold_shrink": 50, "scope": True},
    {"mode": "window", "window_span": 2},
    {"mode": "upsert", "snapshots": False, "key": ("id",), "revision": REVISION, "by_path": True, "max_bad_rows": 1},
    {"mode": "window", "snapshots": True, "revision": "modified", "by_path": True},
    {"revision": REVISION, "by_path": False, "withdraw": True},
    {"mode": "snapshot", "revision": REVISION, "by_path": True, "withdraw": True},
    {"revision": None, "by_path": True, "withdraw": True, "max_bad_rows": 1},
    {"mode": "snapshot", "hold_shrink": 20, "scope": True, "by_path": True},
    {"key": (), "revision": REVISION, "max_bad_rows": 1},
]


def _made_valid(rule):
    """Without the settings that the config would refuse beside the others."""
    covers, by_window = rule.has_snapshots or rule.mode == "window", rule.mode == "window"
    return replace(
        rule,
        scope=rule.scope and covers,
        snapshots=rule.snapshots and rule.mode != "snapshot",
        order_by=rule.order_by and bool(rule.key) and not covers,
        max_window=rule.max_window if by_window else None,
        window_span=rule.window_span if by_window else None,
        hold_shrink=rule.hold_shrink if rule.has_snapshots else None,
        revision=rule.revision if rule.by_path or rule.revision != "modified" else None,
    )


def random_rule(draw, before=None):
    """Every setting of the contract and the rule that can change an answer is drawn, and its default most often."""
    rule = Rule(
        by_path=before.by_path if before else draw.random() < 0.7,
        w_may_be_null=before.w_may_be_null if before else draw.random() < 0.5,
        key=draw.choice([("id",), ("id",), ("id", "g"), ("id", "w"), ("id", "g", "w"), ()]),
        mode=draw.choice(["upsert", "upsert", "upsert", "snapshot", "snapshot", "window", "window", "window"]),
        scope=draw.random() < 0.4,
        snapshots=draw.random() < 0.45,
        order_by=draw.random() < 0.45,
        tombstones=draw.random() < 0.4,
        despite_rejects=draw.random() < 0.2,
        min_rows=draw.choice([None, None, None, 0, 0, 2]),
        max_window=draw.choice([None, None, None, 1, 2]),
        max_bad_rows=draw.choice([0, 0, 0, 1, 1]),
        duplicate_keys=draw.choice(["fail", "fail", "last"]),
        window_span=draw.choice([None, None, 1, 2]),
        hold_shrink=draw.choice([None, None, 20, 50]),
        revision=draw.choice([None, None, None, REVISION, REVISION, "modified"]),
        withdraw=draw.random() < 0.4,
    )
    return _made_valid(rule)


def themed_rule(draw, number):
    return _made_valid(replace(random_rule(draw), **_THEMES[number % len(_THEMES)]))


def changed_rule(draw, rule):
    """Another rule altogether, or this one with just one setting changed."""
    other = random_rule(draw, rule)
    differing = [name for name in _SETTINGS_ALONE if getattr(other, name) != getattr(rule, name)]
    if not differing or draw.random() < 0.3:
        return other
    name = draw.choice(differing)
    return _made_valid(replace(rule, **{name: getattr(other, name)}))


def random_own_rules(draw, model, rule):
    """The suppliers' rules, for a feed whose own is to be `rule`. How a file is timed never changes once it is sent."""
    found = {}
    for supplier in "abc":
        before = model.own_rules.get(supplier)
        timed_as = before or rule
        if not model.has_suppliers and not model.suppliers[None].offered and not model.deliveries:
            timed_as = draw.choice([rule, rule, random_rule(draw)])
        own = replace(rule, by_path=timed_as.by_path, w_may_be_null=timed_as.w_may_be_null)
        if before and draw.random() < 0.6:
            own = before
        elif draw.random() < 0.4:
            own = changed_rule(draw, own)
        if (own := _made_valid(replace(own, key=rule.key))) != rule:
            found[supplier] = own
    return found


def random_rows(draw, rule):
    windows = [1, 2, 2, 3, 4] + [None] * rule.w_may_be_null
    values = ([1, 1, 2, 2, 3, 4, None], ["a", "a", "b", None], windows, [1, 2, None], "xxyD")
    rows = tuple(Row(*map(draw.choice, values)) for _ in range(draw.choice([0, 1, 2, 3, 3, 4, 5])))
    # Most suppliers send a key once in a file.
    return tuple({row.id: row for row in rows}.values()) if draw.random() < 0.8 else rows


def _revised(draw, name):
    stem = name.removesuffix(".csv").partition("_v")[0]
    return f"{stem}{draw.choice(['', '_v1', '_v2', '_v2', '_v02', '_v10', '_v10'])}.csv"


def random_file(draw, rule, folder, earlier=()):
    """`earlier` has the files that may be sent again, of this supplier or of another."""
    name = f"{folder}/2026010{draw.randint(1, 4)}{draw.choice(['', '', '_b', '_full', '_full'])}.csv"
    file = File(name, draw.randint(1, 6), random_rows(draw, rule), draw.choice([0] * 9 + [1, 2]))
    earlier = [old for old in earlier if rule.w_may_be_null or all(row.w for row in old.rows)]
    if earlier and draw.random() < 0.5:
        old = draw.choice(earlier)
        name = f"{folder}/{base_name(old.name)}"
        if draw.random() < (0.7 if rule.revision else 0.1):
            name = _revised(draw, name)
        again = replace(old, name=name, modified=max(old.modified + draw.choice([-1, 1, 2]), 1))
        corrected = replace(file, name=name, modified=max(old.modified + draw.choice([-1, 0, 0, 1, 1, 2]), 1))
        file = draw.choice([again, corrected, corrected, replace(file, rows=old.rows[: draw.randint(1, 4)])])
    return replace(file, modified=min(file.modified, _LAST_DAY))


def random_part(draw, rule, beside):
    """Another part of a file's batch."""
    stem = beside.name[: len(folder_of(beside.name)) + 9]
    name = f"{stem}_{'full_' * ('full' in beside.name)}{draw.choice('ccd')}.csv"
    return replace(random_file(draw, rule, folder_of(name)), name=name)


def random_rewrite(draw, rule, beside, offered, sent):
    """A batch is written again, mostly in fewer parts. Returns the names to remove and the files to put."""
    batch = folder_of(beside.name), day_in(beside.name)
    old = [file for file in offered if (folder_of(file.name), day_in(file.name)) == batch]
    modified = min(max(file.modified for file in sent if day_in(file.name) == batch[1]) + 1, _LAST_DAY)
    new = {}
    for _ in range(draw.choice([1, 1, 2])):
        part, like = random_part(draw, rule, beside), draw.choice(old)
        part = draw.choice([part, replace(part, rows=like.rows), replace(part, rows=like.rows[1:] + part.rows[:1])])
        name = draw.choice([like.name, part.name])
        new[name] = replace(part, name=name, modified=modified)
    return [file.name for file in old if file.name not in new and draw.random() < 0.9], list(new.values())


class History:
    def __init__(self, draw, model, act, folders):
        self.draw, self.model, self.act, self.folders = draw, model, act, folders
        self.sent, self.is_punctual, self.number = [], draw.random() < 0.3, 0

    def configure(self, rule, source):
        own_rules = random_own_rules(self.draw, self.model, rule) if source == BY_SUPPLIER else {}
        self.model.configure(rule, own_rules, source)
        self.act("rule", None)

    def offered(self):
        return [file for supplier in self.model.suppliers.values() for file in supplier.offered.values()]

    def put(self, file):
        self.sent.append(file)
        self.model.sender(file.name).offered[file.name] = file
        self.act("put", file)

    def remove(self, name):
        del self.model.sender(name).offered[name]
        self.act("remove", name)

    def do(self, command, only=None):
        asked = {"only": only and base_name(only.name)}
        if self.model.has_suppliers and self.model.deliveries and self.draw.random() < 0.15:
            asked["supplier"] = folder_of(self.draw.choice(self.model.deliveries).file.name)
        self.model.do(command, **asked)
        self.act(command, asked)

    def look(self):
        step = self.draw.choice(["run"] * 6 + ["extract", "extract", "only", "only", "wait"])
        if step == "only":
            self.do("run", self.draw.choice(self.sent))
        elif step != "wait":
            self.do(step)

    def send(self, number):
        draw, model = self.draw, self.model
        folder = "a" if model.source == ONE_FOLDER else draw.choice(self.folders)
        rule = model.own_rules.get(folder, model.rule)
        own = [file for file in self.sent if folder_of(file.name) == folder]
        file = random_file(draw, rule, folder, own * 3 + self.sent)
        if self.is_punctual and number < 10:  # Most suppliers send each file after the one before.
            file = replace(file, name=f"{folder}/2026010{number}{base_name(file.name)[8:]}", modified=number)
        self.put(file)
        if draw.random() < (0.45 if rule.withdraw else 0.25):
            self.put(random_part(draw, rule, file))
            if draw.random() < 0.5:  # The other part is left out of this run.
                return self.do("run", file)
        self.look()

    def take_away(self):
        """A supplier prunes a file, writes a batch again, or puts back what a path held before."""
        draw, file = self.draw, self.draw.choice(self.offered())
        supplier = self.model.sender(file.name)
        if draw.random() > (0.6 if supplier.rule.withdraw else 0.1):
            return
        way = draw.choice(["prune", "rewrite", "rewrite", "put back"])
        if way == "prune":
            self.remove(file.name)
        elif way == "rewrite":
            dropped, new = random_rewrite(draw, supplier.rule, file, self.offered(), self.sent)
            steps = [(self.remove, name) for name in dropped] + [(self.put, part) for part in new]
            for step, subject in draw.sample(steps, len(steps)):
                step(subject)
                if draw.random() < 0.1:
                    self.look()
        else:
            self.put(draw.choice([old for old in self.sent if old not in self.offered()] or [file]))
        self.look()

    def operate(self):
        draw, model = self.draw, self.model
        if model.deliveries and draw.random() < 0.2:
            one = draw.choice([one for one in model.deliveries if one.retracted] * 4 + model.deliveries)
            ways = ["retract", "replace"] + ["restore"] * 4 * one.retracted
            one.retractions.append(draw.choice([way for way in ways if [way] != one.retractions[-1:]]))
            self.act(one.retractions[-1], one)
        pending = [one for one in model.deliveries if not one.outcome]
        if pending and draw.random() < 0.3:  # Loads need not follow the order of the copies.
            self.do("load", draw.choice(pending).file)
        if draw.random() < 0.08:
            self.do("reprocess")
        if draw.random() < 0.45:
            self.act("compact", None)

    def advance(self):
        self.number += 1
        self.send(self.number)
        self.take_away()
        self.operate()


def play(draw, model, act=lambda *step: None, files=9):
    """Take the model through a history. `act` is told of each step, to do the same to a real lake.

    Returns the history, which can be advanced further.
    """
    history, gains_suppliers = History(draw, model, act, "aaaaabbbc"), draw.random() < 0.35
    history.configure(model.rule, draw.choice([ONE_FOLDER] * 4 + [ALL_FOLDERS] * 2 + [BY_SUPPLIER] * 2))
    for _ in range(draw.randint(3, files)):
        history.advance()
        if draw.random() < 0.12:
            history.configure(changed_rule(draw, model.rule), model.source)
        if gains_suppliers and not model.has_suppliers and draw.random() < 0.3:
            history.configure(model.rule, BY_SUPPLIER)
    return history


def crowd(draw, rule, size):
    """A feed of many suppliers under one rule, each with a history of its own. One query then checks them all."""
    everyone = Model(rule)
    everyone.configure(rule, {}, BY_SUPPLIER)
    for name in (f"s{number}" for number in range(size)):
        alone = Model(rule)
        alone.configure(rule, {}, BY_SUPPLIER)
        history = History(draw, alone, lambda *step: None, [name])
        for _ in range(draw.randint(2, 8)):
            history.advance()
        everyone.suppliers |= alone.suppliers
    return everyone
