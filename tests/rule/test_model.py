"""The views against a plain-Python model, over random histories in every mode. A seed replays its history."""

import random

import pytest
from support.histories import SCALE, crowd, play, random_rule, themed_rule
from support.in_memory import groups_in_memory
from support.model import Model
from support.model_answers import assert_current_matches, assert_history_matches, assert_views_match
from support.model_driver import Driver, moved_and_renamed, view_file

from appendload.query.checkpoints import as_of_steps, candidates, history_steps, shortcut
from appendload.query.checkpoints.build import build
from appendload.query.checkpoints.past import build_past, past_is_behind
from appendload.query.definitions import definition
from appendload.rule import open_duckdb, union_of


def assert_plain_sql_matches(model, draw):
    with open_duckdb(threads=1) as db:
        groups = groups_in_memory(db, model, draw)
        steps = [group.steps.bind(loaded_rows=group.rows_of(group.deliveries)) for group in groups]
        for suffix in ("", "_as_of", "_changes", "_history", "_versions", "_restatements"):
            db.execute(definition(steps, suffix))
        db.execute(f"create view deliveries as {union_of([one.select('deliveries') for one in steps])}")
        assert_views_match(db, model, draw)


@pytest.mark.parametrize("seed", range(10 * SCALE))
@pytest.mark.slow
def test_the_plain_sql_agrees_with_the_model_for_many_suppliers(seed):
    draw = random.Random(f"crowd {seed}")
    assert_plain_sql_matches(crowd(draw, themed_rule(draw, seed), 60), draw)


@pytest.mark.parametrize("seed", range(20 * SCALE))
def test_the_plain_sql_agrees_with_the_model(seed):
    """With no files, so that many histories fit in a quick test. `make mutants` shows what it catches."""
    draw = random.Random(f"plain {seed}")
    model = Model(random_rule(draw))
    play(draw, model, files=12)
    assert_plain_sql_matches(model, draw)


@pytest.mark.parametrize("seed", range(12 * SCALE))
def test_the_shortcut_and_checkpoints_agree_with_the_model(seed, tmp_path):
    draw = random.Random(f"shortcut {seed}")
    model = Model(themed_rule(draw, seed // 2) if seed % 2 else random_rule(draw))

    def act(step, subject=None):
        if step in ("compact", "end"):
            groups = groups_in_memory(db, model, draw, tmp_path)
            db.execute(definition([shortcut(group) for group in groups], ""))
            assert_current_matches(db, model)
            for group in groups:
                if step == "compact" and candidates(group) and draw.random() < 0.7:
                    build(group)

    with open_duckdb(threads=1) as db:
        play(draw, model, act, files=12)
        act("end")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12 * SCALE))
def test_the_shortcut_to_the_past_agrees_with_the_model(seed, tmp_path):
    draw = random.Random(f"past {seed}")
    model = Model(themed_rule(draw, seed // 2) if seed % 2 else random_rule(draw))

    def compared():
        groups = groups_in_memory(db, model, draw, tmp_path)
        db.execute(definition([as_of_steps(group) for group in groups], "_as_of"))
        db.execute(definition([history_steps(group) for group in groups], "_history"))
        assert_history_matches(db, model)
        for number in draw.sample(range(1, 7), 3):
            assert_current_matches(db, model, as_of=number)
        return groups

    def act(step, subject=None):
        if step == "compact" and [build_past(group) for group in compared() if past_is_behind(group)]:
            compared()

    with open_duckdb(threads=1) as db:
        play(draw, model, act, files=12)
        act("compact")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_a_real_lake_and_its_view_file_agree_with_the_model(seed, site):
    draw = random.Random(f"lake {seed}")
    model = Model(themed_rule(draw, seed // 2 + 6) if seed % 2 else random_rule(draw))
    play(draw, model, Driver(site, model), files=7)
    assert_views_match(site.project.connect(), model, draw)
    with view_file(site) as db:
        assert_views_match(db, model, draw)
    assert_views_match(moved_and_renamed(site).project.connect(), model, draw)
