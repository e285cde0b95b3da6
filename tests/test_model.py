"""The views against a plain-Python model, over random histories in every mode."""

import os
import tempfile
import tomllib

import duckdb
import pyarrow as pa
import pytest
from histories import COLUMNS, assert_current_matches, assert_views_match, play, random_rule, settings_for
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from model import Model, Row
from site_ import Site, day

from appendload import hashes, times
from appendload.config import Feed
from appendload.ledger import State
from appendload.load.parquet import data_schema
from appendload.query.definitions import definition
from appendload.rule import Steps, scratch_cursor

DRAWS = st.randoms(use_true_random=True)  # Seeded by Hypothesis, and spread more evenly than its own choices.
SCALE = int(os.environ.get("MODEL_SCALE", 1))


def ledger_and_rows(model, feed):
    entries, rows = [], []
    for one in model.deliveries:
        file, when = one.file, day(model.time(one.file))
        common = {"delivery": hashes.of_value(one.seen), "timing": feed.contract.timing, "received_at": times.iso(when)}
        copied = {"file": file.name, "modified_at": times.iso(day(file.modified)), "sequence": one.seen}
        entries.append(common | copied | {"kind": "delivery", "sha256": file.text})
        entries += [common | {"kind": kind, "number": number} for number, kind in enumerate(one.marks, 1)]
        if one.outcome:
            counts = {"number": 1, "rows": len(file.rows), "rejected_rows": file.bad, "parts": 1}
            entries.append(common | counts | {"kind": one.outcome, "contract": feed.contract.hash})
        for number, row in enumerate(file.rows, 1) if one.outcome == "load" else ():
            lineage = {"_received_at": when, "_file": file.name, "_row": number, "_delivery": common["delivery"]}
            rows.append(Row._asdict(row) | lineage)
    for name in model.listed if model.rule.by_path else ():
        entries.append(
            {
                "kind": "batch",
                "timing": feed.contract.timing,
                "received_at": times.iso(day(int(name[7]))),
                "paths": [name],
            }
        )
    return entries, pa.Table.from_pylist(rows, data_schema(feed.contract))


@pytest.mark.parametrize("part", range(2))
@settings(max_examples=40 * SCALE, phases=[Phase.generate])
@given(draw=DRAWS)
def test_the_sql_agrees_with_the_model(part, draw):
    """With no files, so that many histories fit in a quick test. `make mutants` shows what it catches."""
    draw.seed(f"{part} {draw.random()}")
    model = Model(random_rule(draw))
    play(draw, model, files=12)
    feed = Feed.model_validate(tomllib.loads(f'source = "in"\n{settings_for(model.rule)}[columns]\n{COLUMNS}'))
    entries, rows = ledger_and_rows(model, feed)
    with scratch_cursor() as db:
        db.register("stored", rows)
        db.execute("create temp table _rows as from stored")
        steps = State(db, Steps("f", feed), entries, lambda step: f"_{step}").steps.bind(loaded_rows="from _rows")
        for suffix in ("", "_as_of", "_changes", "_history", "_versions", "_restatements"):
            db.execute(definition(steps, suffix).replace("create or replace", "create temp", 1))
        db.execute("create temp view deliveries as from _statuses")
        assert_views_match(db, model, draw)


class Driver:
    """Does to a real project what is done to the model."""

    def __init__(self, site, model):
        self.site, self.model, self.ids = site, model, {}
        self("rule", model.rule)

    def __call__(self, step, subject):
        site = self.site
        if step == "rule":
            site.feed(settings_for(subject), COLUMNS)
        elif step == "put":
            site.put(subject.name, subject.text, subject.modified)
        elif step in ("run", "extract"):
            report = getattr(site.project, step)(only=subject, workers=2)
            assert not report.errors
            for outcome in report.outcomes:
                if outcome.delivery not in self.ids.values():
                    newest = [one for one in self.model.deliveries if one.file.name == outcome.file][-1]
                    self.ids[newest] = outcome.delivery
        elif step == "reprocess":
            site.project.reprocess(all=True, workers=2)
        elif step == "compact":
            assert_current_matches(site.project.connect(), self.model)  # An older checkpoint, and what came since.
            site.project.compact()
        elif step == "retract":
            site.project.retract("f", self.ids[subject], reason="wrong")
        else:
            site.project.restore("f", self.ids[subject])


@pytest.mark.parametrize("part", range(2))
@settings(max_examples=3 * SCALE, phases=[Phase.generate])
@given(draw=DRAWS)
def test_a_real_lake_and_its_view_file_agree_with_the_model(part, draw):
    draw.seed(f"{part} {draw.random()}")
    with tempfile.TemporaryDirectory() as folder:
        site, model = Site(folder), Model(random_rule(draw))
        play(draw, model, Driver(site, model))
        assert_views_match(site.project.connect(), model, draw)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute(f"set TimeZone = 'UTC'; {site.project.views()}")
            assert_views_match(db, model, draw)
