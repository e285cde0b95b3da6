"""Materialized tables."""

import random
import shutil
from collections import Counter

import pytest
from support.histories import play, random_rule
from support.model import Model
from support.model_driver import Driver
from support.site import BY_NAME

pytestmark = pytest.mark.slow

COLUMNS = 'id = "int"\nd = "date"\nn = "int"'
DAILY = "select d, sum(n) as n from f group by d"


def start(site, sql=DAILY, more=""):
    site.feed(BY_NAME, COLUMNS, more=f'[tables.daily]\npartition_by = "d"\n{more}')
    site.write("views/daily.sql", sql)
    site.put("20260105.csv", f"id,d,n\n1,2026-01-01,10\n2,2026-01-02,5\n3,2026-01-03,{2**63 - 1}\n4,2026-01-03,2\n")
    site.run()


def built(site, *names):
    return [(table["name"], table["error"] or table["built"]) for table in site.project.materialize(names)]


def test_a_table_is_built_when_its_inputs_have_changed(site):
    start(site, more="[tables.a_total]")
    site.write("views/a_total.sql", "select count(*) as days from daily")
    assert site.rows("from a_total") == [(3,)]
    assert built(site, "a_total") == [("daily", "in full"), ("a_total", "in full")]
    assert [state for _, state in built(site)] == ["no", "no"]
    reader = site.project.connect()
    site.put("20260106.csv", "id,d,n\n1,2026-01-02,12\n4,2026-01-03,2\n")
    site.run()
    assert [one["out_of_date"] for one in site.project.status()["tables"]] == [True, True]
    assert site.rows("from a_total") == [(3,)] and built(site)[0] == ("daily", "in full")
    assert site.rows("select n from daily") == [(17,), (2**63 + 1,)] and site.rows("from a_total") == [(2,)]
    assert not any(one["out_of_date"] for one in site.project.status()["tables"])
    shutil.rmtree(site.lake / "_tables")
    assert reader.sql("from a_total").fetchall() == [(3,)] and site.rows("from a_total") == [(2,)]


@pytest.mark.parametrize("sql", ["select d, current_date - d as n from f", "select d, n from f where random() < 2"])
def test_sql_that_uses_the_clock_or_chance_is_always_built(site, sql):
    start(site, sql)
    assert built(site) == built(site) == [("daily", "in full")]


def test_arithmetic_dates_and_columns_named_like_functions_are_no_clock(site):
    sql = "select d, date_trunc('month', d) as month, sum(n - 1) + 1 as age from f group by d, month order by age"
    start(site, sql)
    built(site)
    assert [done["built"] for done in site.project.materialize()] == ["no"]
    site.put("20260106.csv", "id,d,n\n5,2026-01-01,1\n")
    site.run()
    assert built(site) == [("daily", "in full")]
    assert Counter(site.rows("from daily")) == Counter(site.rows(sql))


@pytest.mark.parametrize("seed", range(1))
def test_a_table_equals_its_view_over_random_histories(site, seed):
    sql = [
        "select w, g, sum(n) as n, max(v) as v from f group by all",
        "select w % 2 as w, id, _file from f where n > 1",
    ][seed % 2]
    site.write("views/t.sql", sql)
    draw, ways = random.Random(seed + 20), Counter()
    driver = Driver(site, model := Model(random_rule(draw)))

    def act(step, subject):
        driver(step, subject)
        if "[tables" not in (config := (site.root / "appendload.toml").read_text()):
            site.write("appendload.toml", config + '[tables.t]\npartition_by = "w"')
        if step not in ("put", "compact"):
            ways[built(site)[0][1]] += 1
            assert site.rows(f"from ((from t except all ({sql})) union all (({sql}) except all from t))") == []

    play(draw, model, act, files=10)
    assert ways["in full"]
