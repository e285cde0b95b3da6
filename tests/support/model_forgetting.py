"""Random histories in a real lake, with erasures and expiries. The model keeps every row, and only hides erased ids.

`python tests/support/model_forgetting.py erase,expire 30 0 100` plays seeds 0 to 99 with 30 suppliers.
"""

import random
import sys
import tempfile
import traceback
from collections import Counter
from dataclasses import replace
from hashlib import sha256

import duckdb
import pyarrow.parquet as pq
import pytest

from appendload import AppendloadError, DataError
from appendload.query.expired_needs import expired_needs
from support.histories import changed_rule, play, random_rule, themed_rule
from support.model import BY_SUPPLIER, Model, Row
from support.model_answers import assert_statuses_match, assert_views_match, assert_views_match_from
from support.model_crowd import Crowd
from support.model_driver import Driver, view_file
from support.site import Site, day

# The gaps that erased records leave have only the window and the scope of their time, so those stay as they are.
_CHANGES_AFTER_ERASURE = {
    "tombstones": [False, True],
    "despite_rejects": [False, True],
    "max_bad_rows": [0, 1],
    "min_rows": [None, 0, 2],
}


def _identity(file):
    return file.name, day(file.modified), sha256(file.text.encode()).hexdigest()


class ForgettingDriver(Driver):
    """Takes back in the model what the product refuses. `counts` says what happened."""

    def __init__(self, site, model, draw):
        super().__init__(site, model)
        self.draw, self.horizon, self.counts = draw, None, Counter()

    def __call__(self, step, subject):
        if step == "compact":
            self.site.project.compact()
        elif step in ("retract", "replace", "restore") and self.horizon:
            self.counts["retractions"] += 1
            try:
                super().__call__(step, subject)
            except DataError as error:
                assert "have expired" in str(error)
                self.count_alarm("retractions refused", self.model.suppliers.values())
                subject.retractions.pop()
        else:
            super().__call__(step, subject)

    def count_alarm(self, name, suppliers):
        """It is false if the lake still has every row that the model shows, from the horizon on."""
        tables = (
            pq.read_table(path, columns=[*Row._fields, "_file", "_row"])
            for path in self.site.lake.glob("f/data/**/*.parquet")
        )
        stored = {tuple(row.values()) for table in tables for row in table.to_pylist()}
        shown = {
            (*row, file, number)
            for supplier in suppliers
            for moment in (*range(self.horizon, 10), 99)
            for row, file, number in supplier.current(moment).values()
        }
        self.counts[name] += 1
        self.counts[f"{name}, needlessly"] += shown <= stored

    def is_readable(self):
        try:
            self.site.rows("from f limit 1" if self.horizon else "select 1")
        except AppendloadError as error:
            assert "have expired" in str(error)
            return False
        return True

    def in_need(self):
        """The suppliers that get the finding `expired`. This is quicker than `check`."""
        with self.site.project._session() as session:
            return {need.supplier for need in expired_needs(session.feed("f"))} if self.horizon else set()

    def erase(self):
        """One id of each supplier, in one list."""
        requests = []
        for name, supplier in self.model.suppliers.items():
            if ids := [row.id for one in supplier.deliveries for row in one.file.rows if row.id]:
                supplier.erased.add(chosen := self.draw.choice(ids))
                requests.append({"id": chosen} | ({"_supplier": name} if name else {}))
        if requests:
            receipt = self.site.project.erase("f", requests, reason="asked", allow_large=True)
            assert receipt["finished"], receipt
            self.counts["erased rows"] += sum(one["rows"] for one in receipt["rewritten"])

    def without_raw_copy(self):
        with self.site.project._session() as session:
            return {
                (copy.source_key.removeprefix("in/"), copy.modified_at, copy.sha256)
                for copy in session.feed("f").deliveries
                if not copy.raw
            }

    def expire(self):
        """What has expired must never be the cause of an alarm by itself."""
        draw, model = self.draw, self.model
        times = [supplier.time(one.file) for supplier in model.suppliers.values() for one in supplier.deliveries]
        asked, keeps_raw = max(draw.choice(times), draw.choice(times)), draw.random() < 0.5
        model.keep = {"history": "1d"} | ({} if keeps_raw else {"raw": "1d"})
        self("rule", None)
        in_need, had_none = self.in_need(), self.without_raw_copy()
        [done] = self.site.project.expire(at=day(asked + 1))
        assert not done.get("error"), done
        gone = self.without_raw_copy() - had_none
        assert done["raw_copies"] == len(gone) and not (keeps_raw and gone), done
        for supplier in () if keeps_raw else model.suppliers.values():
            supplier.drop_raw_copies(asked, lambda file: _identity(file) in gone | had_none)
        self.horizon, latest = int(done["horizon"][8:10]), max(asked, self.horizon or 0)
        assert self.horizon <= latest, done
        self.counts.update({"expiries": 1, "expired rows": done["rows"], "expired raw copies": len(gone)})
        assert self.in_need() <= in_need

    def change_rule(self, history):
        """A rule that the views refuse is put back."""
        draw, model = self.draw, self.model
        before = model.rule, model.own_rules, model.source
        if any(supplier.erased for supplier in model.suppliers.values()):
            name = draw.choice(list(_CHANGES_AFTER_ERASURE))
            model.configure(replace(model.rule, **{name: draw.choice(_CHANGES_AFTER_ERASURE[name])}), *before[1:])
            self("rule", None)
        elif not model.has_suppliers and draw.random() < 0.15:
            return history.configure(model.rule, BY_SUPPLIER)
        else:
            history.configure(changed_rule(draw, model.rule), model.source)
        self.counts["rule changes"] += 1
        if not self.is_readable():
            self.count_alarm("rule changes refused", model.suppliers.values())
            model.configure(*before)
            self("rule", None)

    def compare(self, through_view_file):
        """False if the views raise an error instead."""
        model, is_readable = self.model, self.is_readable()
        with view_file(self.site) if through_view_file else self.site.project.connect() as db:
            assert_statuses_match(db, model)
            if not self.horizon:
                assert_views_match(db, model, self.draw)
            elif is_readable:
                found = self.site.project.check()
                model.in_doubt = {one["supplier"] for one in found if one["check_name"] == "expired"}
                assert_views_match_from(self.horizon, db, model, self.draw)
            else:
                self.count_alarm("unreadable feeds", model.suppliers.values())
                with pytest.raises(duckdb.Error, match="have expired"):
                    db.execute("from f").fetchall()
        for name in model.in_doubt:
            self.count_alarm("findings", [model.suppliers[name]])
        self.counts["histories compared"] += (len(model.suppliers) - len(model.in_doubt)) * is_readable
        model.in_doubt = set()
        return is_readable


def play_forgetting(commands, suppliers, seed, site):
    """`commands` has "erase", "expire" or both. Returns what happened, as counts.

    With no `suppliers` it plays one history with every kind of step. That takes nearly as long as a crowd does.
    """
    draw = random.Random(f"{' '.join(commands)} {seed}")
    model = Model(themed_rule(draw, seed // 2) if seed % 2 else random_rule(draw))
    driver = ForgettingDriver(site, model, draw)
    history = Crowd(draw, model, driver, suppliers) if suppliers else play(draw, model, driver, files=6)
    for _ in range(3 * bool(suppliers)):
        history.advance()
    if not model.deliveries:
        return driver.counts
    for turn in range(2):
        for command in draw.sample(commands, len(commands)):
            getattr(driver, command)()
        for _ in range(draw.randint(1, 2)):
            history.advance()
        if draw.random() < 0.4:
            driver.change_rule(history)
        if draw.random() < 0.3:
            history.do("reprocess")
        if not driver.compare(through_view_file=(seed + turn) % 4 == 0):
            break
    report = site.project.verify(deep=True)
    assert report["ok"], report
    return driver.counts


if __name__ == "__main__":
    total = Counter()
    for seed in range(*map(int, sys.argv[3:])):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts = play_forgetting(sys.argv[1].split(","), int(sys.argv[2]), seed, Site(folder))
                print(f"Seed {seed} passed. {dict(+counts)}", flush=True)
                total += counts + Counter(["seeds passed"])
            except Exception:
                print(f"Seed {seed} failed. {traceback.format_exc(limit=-3)}", flush=True)
                total["seeds failed"] += 1
    print(dict(sorted(total.items())))
    sys.exit(bool(total["seeds failed"]))
