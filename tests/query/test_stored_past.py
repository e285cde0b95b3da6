"""The stored past, a view file's checkpoint and the other shortcuts change no answer. The model test draws them too."""

import random
import shutil
from datetime import timedelta

import pytest
from support.model_driver import view_file
from support.site import BY_NAME, day, ids
from support.stored_bytes import holding

from appendload import StoreError
from appendload.ledger import Ledger, deliveries_and_warnings

pytestmark = pytest.mark.slow

SNAPSHOT = BY_NAME + 'mode = "snapshot"'


def three_days(site, rule=SNAPSHOT):
    site.feed(rule)
    for number, rows in {1: "1,a\n2,secret-b", 3: "1,c\n3,d", 5: "1,c\n2,e"}.items():
        site.put(f"2026010{number}.csv", f"id,v\n{rows}\n")
    site.run()


def without_caches(site):
    shutil.rmtree(site.lake / "f/cache")
    return site.views()


@pytest.mark.parametrize("rule", [BY_NAME, SNAPSHOT, 'received_at = "%Y%m%d"', BY_NAME + "deleted_when = \"v = 'c'\""])
def test_the_past_is_read_from_its_cache_alone(site, rule):
    three_days(site, rule)
    before = site.views(names := ("f_history", "f_restatements", "f_as_of('2026-01-03')", "f_as_of('2026-01-02')"))
    assert [one["history"] for one in site.project.compact()] == [True]
    assert site.project.verify(deep=True)["ok"]
    shutil.rmtree(site.lake / "f/data")
    assert site.views(names) == before


@pytest.mark.parametrize("then", ["a late file", "a new file", "a retraction", "damage", "moved columns"])
def test_what_comes_after_it_shows(site, then):
    three_days(site)
    site.project.compact()
    if then == "a retraction":
        site.project.retract("f", "20260101.csv", reason="wrong")
    elif then == "moved columns":
        site.feed(SNAPSHOT, 'v = "string"\nid = "int"')
    elif then == "damage":
        for path in site.lake.glob("f/cache/*.parquet"):
            path.write_bytes(path.read_bytes().replace(b"secret", b"public")[:-1])
    else:
        site.put("20260102.csv" if then == "a late file" else "20260109.csv", ids(3, 4))
        site.run()
    through_file = view_file(site).execute("from f order by all").fetchall()
    assert site.views() == (plain := without_caches(site))
    assert through_file == sorted(plain["f"])


def test_an_erasure_reaches_it(site):
    three_days(site)
    site.project.compact()
    site.project.erase("f", {"id": 2}, reason="asked", allow_large=True)
    assert holding(site.lake, "secret-b") == []
    assert site.rows("select distinct id from f_history order by id") == [(1,), (3,)]


def test_it_can_be_left_out_and_a_lack_of_room_costs_only_it(site, monkeypatch):
    def no_room(past):
        raise StoreError("No space left.")

    three_days(site, BY_NAME)
    assert "past" not in site.call("compact", "--no-history")[0]
    monkeypatch.setattr("appendload.run.compact.build_past", no_room)
    with pytest.warns(UserWarning, match="No space left"):
        [done] = site.project.compact()
    assert (done["loads"], done["history"]) == (3, False)


def test_a_view_file_uses_a_checkpoint_that_is_built_later_and_does_without_one_that_has_gone(site):
    three_days(site, BY_NAME)
    db, query = view_file(site), "select id, v from f order by id"
    site.project.compact()
    (site.lake / "f/data/received_at=2026-01-03").rename(site.root / "away")
    assert db.execute(query).fetchall() == (rows := [(1, "c"), (2, "e"), (3, "d")])
    (site.root / "away").rename(site.lake / "f/data/received_at=2026-01-03")
    for pattern in ("winners*", "*"):
        for path in (site.lake / "f/cache").glob(pattern):
            path.unlink()
        assert db.execute(query).fetchall() == rows


def test_a_run_with_nothing_to_load_compacts_after_a_retraction(site):
    site.feed(BY_NAME)
    for number in range(1, 35):
        site.put(f"{day(number):%Y%m%d}.csv", ids(1, number + 1))
    site.run()
    site.project.retract("f", "20260102.csv", reason="wrong")
    site.run()
    assert site.project.compact(history=False)[0]["built"] is False


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
@pytest.mark.parametrize("more", ["", 'scope = ["g"]', 'window_span = "30h"', 'snapshots = "*full*"'])
def test_a_window_on_a_timestamp_is_the_same_by_day(site, kind, more):
    draw = random.Random(kind + more)
    site.feed(
        f'{BY_NAME}mode = "window"\nwindow = "seen"\nhold.strays = "off"\n{more}',
        f'id = "int"\ng = "int"\nseen = "{kind}"',
    )
    for number in range(1, 21):
        hours = [*draw.sample(range(-60, 0, 6), 4), *[-9000] * (number == 4)]
        rows = [f"{number * 24 + h},{h % 4},{day(number) + timedelta(hours=h):%F %T}\n" for h in hours]
        site.put(
            f"{day(number):%Y%m%d}{'full' * (number == 2)}.csv", "id,g,seen\n" + "".join(rows) + f"{-number}5,0,\n"
        )
    site.run()
    plain = view_file(site)
    for query in ("select id, _file from f order by id", "select id, _file from f_as_of('2026-01-09') order by id"):
        assert site.rows(query) == plain.execute(query).fetchall()


def test_feeds_of_one_session_have_the_statuses_that_they_have_alone(site):
    rules = ['key = ["id"]', 'key = ["id"]\nmax_bad_rows = 1', SNAPSHOT, SNAPSHOT + "\nmax_bad_rows = 1", BY_NAME]
    feed = '[feeds.f{}]\nsource = "in/**"\n{}\ncolumns = {{ id = "int", v = "string" }}\n'
    site.write("appendload.toml", "".join(feed.format(*pair) for pair in enumerate(rules)))
    for on, files in enumerate([{"20260101a": ids(1), "20260101b": ids(2, "x"), "f0/20260102": ids()}] * 2, 1):
        for name, text in files.items():
            site.put(f"{name}.csv", text + "9,x\n" * (on == 2 and "b" in name), on)
        site.run(code=1)
    site.project.retract("f1", "20260101a.csv", reason="wrong", all=True)
    with site.project._session() as session:
        for views in session.all_feeds():
            alone = deliveries_and_warnings(Ledger(session.lake, views.name), views.feed)
            assert (views.deliveries, views.incomplete_batches) == alone
