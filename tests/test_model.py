"""The views against a plain-Python model, over random histories in every mode."""

import os
import tempfile

import duckdb
import pytest
from histories import assert_current_matches, assert_views_match, columns_for, play, random_rule, settings_for
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from in_memory import FeedInMemory
from model import Model
from site_ import Site

from appendload.checkpoint import CheckpointedFeed, shortcut
from appendload.checkpoint.build import build
from appendload.query.definitions import definition
from appendload.rule import open_duckdb

DRAWS = st.randoms(use_true_random=True)  # Seeded by Hypothesis, and spread more evenly than its own choices.
SCALE = int(os.environ.get("MODEL_SCALE", 1))


@pytest.mark.parametrize("part", range(2))
@settings(max_examples=30 * SCALE, phases=[Phase.generate])
@given(draw=DRAWS)
def test_the_plain_sql_agrees_with_the_model(part, draw):
    """With no files, so that many histories fit in a quick test. `make mutants` shows what it catches."""
    draw.seed(f"{part} {draw.random()}")
    model = Model(random_rule(draw))
    play(draw, model, files=12)
    with open_duckdb(threads=1) as db:
        feed = FeedInMemory(db, model)
        steps = feed.state.steps.bind(loaded_rows=feed.rows_of(feed.state.deliveries))
        for suffix in ("", "_as_of", "_changes", "_history", "_versions", "_restatements"):
            db.execute(definition([steps], suffix))
        db.execute(f"create view deliveries as {steps.select('statuses')}")
        assert_views_match(db, model, draw)


@pytest.mark.parametrize("part", range(2))
@settings(max_examples=12 * SCALE, phases=[Phase.generate])
@given(draw=DRAWS)
def test_the_shortcut_and_checkpoints_agree_with_the_model(part, draw):
    draw.seed(f"{part} {draw.random()}")
    model = Model(random_rule(draw))

    def act(step, subject=None):
        if step in ("compact", "end"):
            feed = CheckpointedFeed(FeedInMemory(db, model, folder))
            db.execute(definition([shortcut(feed)], ""))
            assert_current_matches(db, model)
            if step == "compact" and feed.candidates and draw.random() < 0.7:
                build(feed)

    with tempfile.TemporaryDirectory() as folder, open_duckdb(threads=1) as db:
        play(draw, model, act, files=12)
        act("end")


class Driver:
    """Does to a real project what is done to the model."""

    def __init__(self, site, model):
        self.site, self.model, self.ids = site, model, {}
        self("rule", model.rule)

    def __call__(self, step, subject):
        site = self.site
        if step == "rule":
            site.feed(settings_for(subject), columns_for(subject))
        elif step == "put":
            site.put(subject.name, subject.text, subject.modified)
        elif step in ("run", "extract"):
            report = getattr(site.project, step)(only=subject, workers=2)
            assert not report.errors and not report.bugs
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
