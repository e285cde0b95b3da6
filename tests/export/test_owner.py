"""A target is changed only by the lake and the feeds that it was published from."""

import shutil

import pytest
from support.targets import KINDS, Publisher

from appendload.errors import UsageError
from appendload.export.targets.request import Request

TAKE_OVER = "publish out --take-over"
ROWS = [(1, "a"), (2, "b")]
BIG = 'from = "big"\nkey = ["id"]'


@pytest.fixture(params=KINDS)
def out(request, site):
    out = Publisher.of(request, site)
    out.load(1, "1,a", "2,a")
    out.load(2, "2,b")
    return out


every_kind_slowly = pytest.mark.parametrize(
    "out", ["duckdb", *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS[1:])], indirect=True
)
one_kind = pytest.mark.parametrize("out", ["duckdb"], indirect=True)


def test_another_lake_is_refused_until_it_takes_over(out):
    out.publish()
    dev = out.another("in")
    dev.site.run()
    assert "another lake" in dev.refusal() and dev.refusal().endswith(TAKE_OVER)
    dev.publish(names="out", take_over=True)
    assert "another lake" in out.refusal()
    dev.load(3, "3,c")
    dev.publish()
    assert out.rows() == [*ROWS, (3, "c")]


@every_kind_slowly
def test_copy_is_refused_and_moved_lake_is_not(out):
    out.publish()
    backup = out.another("lake")
    assert "that lake is still there" in backup.refusal()
    out.load(3, "3,c")
    out.publish()
    assert "a copy or an old backup" in backup.refusal()
    backup.load(4, "4,dev")
    backup.load(5, "5,dev")
    assert backup.refusal().endswith(TAKE_OVER)

    out.site.lake.rename(out.site.root / "bigger")
    out.edit('"lake"', '"bigger"')
    out.load(6, "1,moved")
    out.publish()
    assert out.rows() == [(1, "moved"), (2, "b"), (3, "c")]


@one_kind
def test_backup_that_has_caught_up_is_not_refused(out):
    shutil.copytree(out.site.lake, out.site.root / "backup")
    out.load(3, "3,c")
    out.publish()
    shutil.rmtree(out.site.lake)
    (out.site.root / "backup").rename(out.site.lake)
    out.site.run()
    assert out.publish()["rows"] == 3


@one_kind
@pytest.mark.slow
def test_copy_that_erased_someone_else_is_refused(out):
    out.load(3, "3,c", "4,c")
    dev = out.another("lake")
    out.site.project.erase("f", {"id": 3}, reason="request")
    dev.site.project.erase("f", {"id": 4}, reason="trial")
    out.publish()
    assert "a copy" in dev.refusal()


@every_kind_slowly
def test_renamed_feed_needs_formerly(out):
    out.publish()
    out.edit("feeds.f", "feeds.g")
    out.edit('from = "f"', 'from = "g"')
    careless = out.another("lake")
    careless.edit("in/**", "in/*.csv")
    careless.site.call("config", "--adopt")
    careless.load(2, "2,b")
    assert "formerly" in careless.refusal()

    out.edit("[feeds.g]", '[feeds.g]\nformerly = ["f"]')
    out.edit("publish.out", "publish.renamed")
    out.load(3, "3,c")
    assert out.publish()["rows"] == 3


@one_kind
def test_two_targets_cannot_share_a_table(out):
    out.site.write("views/big.sql", "select id, v from f where id > 1")
    out.configure(f'from = "f"\n[publish.second]\n{out.place}\n{BIG}')
    first, second = out.site.project.publish()
    assert not first["error"] and "belongs to publish.out" in second["error"] and out.rows() == ROWS


@one_kind
def test_view_may_gain_and_lose_a_feed(out):
    out.configure(BIG + '\n[feeds.g]\nsource = "more/*"\nkey = ["id"]\ncolumns = { id = "int", v = "string" }')
    out.site.write("more/1.csv", "id,v\n9,g\n")
    out.site.run()
    for sql, rows in (("f", 2), ("f union all select id, v from g", 3), ("g", 1)):
        out.site.write("views/big.sql", f"select id, v from {sql}")
        assert out.publish()["rows"] == rows


@pytest.mark.slow
def test_erase_expire_and_compact_cause_no_refusal(out):
    out.configure(rule='key = ["id"]\nkeep = { raw = "1d", history = "1d" }')
    out.load(3, "3,c")
    project = out.site.project
    for step in (project.compact, project.expire, lambda: project.erase("f", {"id": 3}, reason="request")):
        out.publish()
        step()
    out.publish()
    assert out.rows() == ROWS


@every_kind_slowly
def test_config_that_became_outdated_meanwhile_commits_nothing(out, monkeypatch):
    out.publish()
    out.load(3, "3,c")
    old, open_session = out.site.project, Request.open_session

    def after_a_newer_config(request):
        out.configure(rule='key = ["id"]\nmode = "snapshot"')
        out.site.run()
        return open_session(request)

    monkeypatch.setattr(Request, "open_session", after_a_newer_config)
    assert "moved past this config" in old.publish()[0]["error"] and out.rows() == ROWS


@every_kind_slowly
@pytest.mark.parametrize("source", ['from = "f"', BIG], ids=["feed", "view"])
@pytest.mark.slow
def test_table_of_release_2_is_adopted_only_by_its_lake(out, source):
    out.site.write("views/big.sql", "select id, v from f")
    out.configure(source)
    out.publish()
    out.make_as_release_2()
    pruned = out.another("views")
    pruned.load(2, "2,b")
    assert "does not say whose it is" in pruned.refusal()

    out.load(3, "1,c", "3,c")
    out.publish()
    assert out.rows() == [(1, "c"), (2, "b"), (3, "c")] and "another lake" in pruned.refusal()


@every_kind_slowly
def test_adoption_is_recorded_though_no_row_changes(out):
    out.publish()
    out.make_as_release_2()
    twin = out.another("in")
    twin.site.run()
    assert "does not say whose it is" in twin.refusal()
    out.publish()
    assert "another lake" in twin.refusal() and out.rows() == ROWS


@one_kind
@pytest.mark.slow
@pytest.mark.parametrize("since", ["many loads", "erasure", "retraction"])
def test_table_of_release_2_is_adopted_whatever_happened_since(out, since):
    out.publish()
    out.make_as_release_2()
    if since == "many loads":
        for number in range(3, 30):
            out.site.put(f"{number}.csv", f"id,v\n1,{number}\n", number)
        out.site.run()
    elif since == "erasure":
        out.site.project.erase("f", {"id": 1}, reason="request")
    else:
        out.site.project.retract("f", "2.csv", reason="wrong")
    out.publish()
    assert out.rows() == out.site.rows() != ROWS


@one_kind
def test_new_lake_does_not_bring_an_erased_row_back_to_a_table_of_release_2(out):
    new = out.another("in")
    out.site.project.erase("f", {"id": 1}, reason="request")
    out.publish()
    out.make_as_release_2()
    new.site.run()
    assert new.refusal().endswith(TAKE_OVER)


@pytest.mark.slow
@pytest.mark.parametrize("out", ["delta"], indirect=True)
def test_owner_outlasts_another_writers_commit(out):
    from deltalake import DeltaTable

    backup = out.another("lake")
    out.load(3, "3,c")
    out.publish()
    DeltaTable(out.site.root / "out").delete("id = 1")
    assert "a copy" in backup.refusal()
    assert out.publish()["rows"] == 3


@one_kind
def test_take_over_needs_a_name(out):
    with pytest.raises(UsageError, match="Name the target"):
        out.site.project.publish(take_over=True)


@one_kind
def test_switched_off_target_needs_none_of_its_variables(out, monkeypatch):
    target = 'from = "f"\nenabled = "${PUBLISH:-false}"\ndatabase = "${MART}"\ntable = "${TABLE}"\nkey = "${KEY}"'
    out.site.feed(more=f"[publish.out]\n{target}")
    result = out.site.project.sync()
    assert (result["exit_code"], result["published"][0]["enabled"]) == (0, False)
    for variable, value in {"PUBLISH": "true", "MART": out.database.url, "TABLE": "items", "KEY": "id"}.items():
        monkeypatch.setenv(variable, value)
    assert out.site.project.sync()["exit_code"] == 0 and out.rows() == ROWS
    monkeypatch.setenv("PUBLISH", "perhaps")
    with pytest.raises(UsageError, match="enabled"):
        out.publish()
