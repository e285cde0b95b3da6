"""No shortcut, cache or earlier setting gives another answer than the rule in `views/`."""

import pytest
from pydantic import create_model
from support.site import BY_NAME, Site

from appendload.config import Contract, Feed, Rule
from appendload.config.source import SourceSettings

WIDE = BY_NAME.replace('["id"]', '["id", "w"]') + 'mode = "window"\nwindow = "w"\nmax_window = 2\n'


def test_a_wide_file_that_stops_being_a_snapshot_leaves_one_row_per_key(site):
    site.feed(WIDE + 'snapshots = "*full*"', 'id = "int"\nw = "int"\nv = "string"')
    site.put("20260101.csv", "id,w,v\n1,1,old\n2,1,left out\n")
    site.put("20260102_full.csv", "id,w,v\n1,1,new\n1,9,new\n")
    site.run()
    site.feed(WIDE + 'snapshots = "*all*"', 'id = "int"\nw = "int"\nv = "string"')
    expected = [(1, "new"), (1, "new"), (2, "left out")]
    assert site.rows() == expected
    site.project.compact()
    assert site.rows() == expected
    [finding] = site.project.check()
    assert finding["check_name"] == "incomplete" and "20260102_full.csv" in finding["message"]


@pytest.mark.parametrize("modes", [("upsert", "snapshot"), ("snapshot", "upsert")])
def test_a_lake_does_not_depend_on_the_mode_in_which_an_empty_file_came(tmp_path, modes):
    views = []
    for first in modes:
        site = Site(tmp_path / first)
        site.feed(f'{BY_NAME}mode = "{first}"')
        site.put("20260101.csv", "id,v\n1,a\n")
        site.put("20260102.csv", "id,v\n")
        told = []
        site.run(code=int(first == "snapshot"), progress=lambda outcome, *_, told=told: told.append(outcome.status))
        assert ("failed" in told) == (first == "snapshot")
        site.feed(f'{BY_NAME}mode = "{modes[0]}"')
        views.append(site.views())
    assert views[0] == views[1]
    assert site.statuses()[1][1] == ("failed" if modes[0] == "snapshot" else "loaded") and site.rows() == [(1, "a")]


def test_every_setting_of_a_feed_belongs_to_a_part():
    parts = {name for part in (SourceSettings, Contract, Rule) for name in part.setting_names()}
    assert set(Feed.setting_names()) - parts == {"expect", "keep", "suppliers", "formerly"}


def test_a_new_setting_counts_without_being_listed_anywhere():
    contract = create_model("NewContract", __base__=Contract, fresh=(int, 0))
    columns = {"columns": {"id": "int"}}
    assert contract(**columns).hash == Contract(**columns).hash != contract(**columns, fresh=1).hash
    rule = create_model("NewRule", __base__=Rule, fresh=(int, 0))
    assert rule().checkpoint_settings == Rule().checkpoint_settings != rule(fresh=1).checkpoint_settings
    assert rule().settings == Rule().settings != rule(fresh=1).settings


@pytest.mark.parametrize("rule", [BY_NAME, 'key = ["id"]'], ids=["by name", "by modified time"])
def test_a_corrected_file_clears_a_failed_reprocess(site, rule):
    site.feed(rule)
    site.put("20260101.csv", "id,v\n1,a\n2,oops\n")
    site.run()
    site.feed(rule, 'id = "int"\nv = { type = "string", isin = ["a", "b"] }')
    assert site.project.reprocess().exit_code == 1
    assert "stale" in site.findings()
    site.put("20260101.csv", "id,v\n1,a\n2,b\n", on=2)
    site.run()
    assert site.findings() == [] and site.project.reprocess().outcomes == []
    assert site.rows() == [(1, "a"), (2, "b")]


def test_rows_that_only_the_refused_version_has_are_a_finding(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n2,oops\n")
    site.run()
    site.feed(columns='id = "int"\nv = { type = "string", isin = ["a"] }')
    site.project.reprocess()
    site.put("a.csv", "id,v\n1,a\n", on=2)
    site.run()
    [finding] = site.project.check()
    assert finding["check_name"] == "stale" and site.rows() == [(1, "a"), (2, "oops")]
    site.project.retract("f", finding["command"].split()[3], reason="It was corrected")
    assert site.findings() == [] and site.rows() == [(1, "a")]


def test_restoring_a_failed_delivery_says_that_it_failed(site):
    site.feed()
    site.put("a.csv", "id,v\nx,a\n")
    site.run(code=1)
    site.project.retract("f", "a.csv", reason="bad")
    [outcome] = site.project.restore("f", "a.csv").outcomes
    assert outcome.status == "failed" and "line 2" in outcome.error


def test_the_shortcut_ranks_a_file_that_an_older_contract_let_have_a_key_twice(site):
    site.feed('key = ["id"]\nduplicate_keys = "last"')
    site.put("a.csv", "id,v\n1,a\n1,b\n")
    site.run()
    site.feed()
    assert site.rows() == [(1, "b")]


def test_the_shortcut_ranks_the_versions_within_one_file(site):
    site.feed('key = ["id"]\norder_by = ["v"]')
    site.put("a.csv", "id,v\n1,b\n1,a\n")
    site.run()
    assert site.rows() == [(1, "b")]
