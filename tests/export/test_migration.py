"""A database table that we created follows its view, and keeps what others added."""

import os

import pytest
from support.targets import DATABASES, Publisher

VIEW = 'from = "wide"\nkey = ["id"]'


@pytest.fixture(params=DATABASES)
def out(request, site):
    out = Publisher.of(request, site)
    out.load(1, "1,10", "2,10", "3,30")
    return out


on_postgres = pytest.mark.parametrize("out", ["postgres"], indirect=True)


@pytest.fixture(params=["recorded", pytest.param("release 2", marks=pytest.mark.slow)])
def annotated(request, out):
    out.publish()
    if request.param == "release 2":
        out.make_as_release_2()
    out.database("alter table items add column note text; update items set note = 'about ' || id")
    return out


def change(out, **feed):
    out.configure(**feed)
    out.site.project.reprocess()
    return out.publish()


def test_renamed_column_is_renamed(annotated):
    result = change(annotated, columns='id = "int"\nw = { type = "string", aliases = ["v"] }')
    assert list(annotated.database.columns()) == ["id", "w", "note"] and result["updated"] == 0
    assert annotated.rows()[0] == (1, "10", "about 1")


def test_dropped_column_is_dropped(annotated):
    change(annotated, columns='id = "int"')
    assert annotated.rows()[0] == (1, "about 1")


def test_retyped_column_and_key_are_retyped(annotated):
    change(annotated, columns='id = "string"\nv = "decimal(6,1)"')
    assert annotated.rows() == [("1", 10, "about 1"), ("2", 10, "about 2"), ("3", 30, "about 3")]
    assert annotated.publish()["updated"] == 0


def test_wider_key_takes_rows_that_the_old_one_refused(annotated):
    annotated.load(2, "1,11")
    change(annotated, rule='key = ["id", "v"]')
    assert annotated.rows() == [(1, "10", "about 1"), (1, "11", None), (2, "10", "about 2"), (3, "30", "about 3")]


def test_key_may_move_to_a_column_that_had_duplicates(out):
    out.site.write("views/wide.sql", "select id, v from f")
    out.configure(VIEW)
    out.publish()
    out.database("alter table items add column note text; update items set note = 'about ' || id")
    out.site.write("views/wide.sql", "select max(id) as id, v from f group by v")
    out.configure('from = "wide"\nkey = ["v"]')
    assert out.publish()["deleted"] == 1
    assert out.rows() == [(2, "10", "about 2"), (3, "30", "about 3")]


def test_view_may_replace_its_key_column_and_change_a_type_beyond_any_cast(out):
    out.site.write("views/wide.sql", "select id, v || 'x' as v from f")
    out.configure(VIEW)
    out.publish()
    out.site.write("views/wide.sql", "select 'k' || id as code, id = 1 as v from f")
    out.configure('from = "wide"\nkey = ["code"]')
    out.publish()
    assert out.rows() == [(False, "k2"), (False, "k3"), (True, "k1")]


def test_new_key_column_keeps_the_values_of_others(out):
    out.publish()
    out.database("alter table items add column note text; update items set note = 'about ' || id")
    out.site.write("views/wide.sql", "select id, v, 'north' as region from f")
    out.configure('from = "wide"\nkey = ["region", "id"]')
    out.publish()
    assert out.rows()[0] == (1, "10", "about 1", "north")


def test_table_and_comment_of_the_user_keep_their_parts(out):
    out.database("create table items (id bigint primary key, v text); comment on table items is 'It''s ours'")
    out.publish()
    change(out, columns='id = "int"')
    assert list(out.database.columns()) == ["id", "v"]
    comment = "obj_description('items'::regclass)" if out.kind == "postgres" else "comment from duckdb_tables()"
    assert out.database(f"select {comment}")[0][0].startswith("It's ours\nappendload: {")


def test_failed_migration_changes_nothing(out):
    out.publish()
    before = out.database.columns(), out.rows()
    out.database("create view theirs as select v from items; create index by_v on items (v)")
    out.configure(columns='id = "string"')
    out.site.project.reprocess()
    assert "depend" in out.publish(2)["error"]
    assert (out.database.columns(), out.rows()) == before


@pytest.mark.parametrize("table", ["Other.items", '"Other"."ITEMS"', "mart.Other.items"])
@pytest.mark.parametrize("out", ["duckdb"], indirect=True)
def test_record_is_found_under_a_schema(out, table):
    out.database("create schema other; create table items (mine int)")
    out.edit('"items"', f"'{table}'")
    out.publish()
    dev = out.another("in")
    dev.site.run()
    assert "another lake" in dev.refusal()


@on_postgres
def test_replicated_table_gets_its_new_primary_key(out):
    out.database("create publication everything for all tables")
    out.publish()
    out.load(2, "1,11")
    change(out, rule='key = ["id", "v"]')
    found = "from pg_constraint where conrelid = 'items'::regclass and contype in ('p', 'u')"
    assert out.database(f"select pg_get_constraintdef(oid) {found}") == [("PRIMARY KEY (id, v)",)]


@on_postgres
def test_role_that_does_not_own_the_table_is_checked_by_its_rows(out, pg, monkeypatch):
    role = f"writer_{pg.info.dbname}"
    pg.execute(f"create table items (id bigint, v text); create role {role}; grant all on items to {role}")
    monkeypatch.setenv("SHOP_URL", f"{os.environ['SHOP_URL']}?options=-crole%3D{role}")
    out.publish()
    out.load(2, "1,11")
    assert out.publish()["updated"] == 1
    dev = out.another()
    dev.load(1, "1,dev")
    assert "does not say whose it is" in dev.refusal()
