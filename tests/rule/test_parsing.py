"""SQL that users write is parsed, never searched for words."""

import shutil

import pytest
from support.site import BY_NAME

from appendload import DataError
from appendload.rule.parsing import ends_with_semicolon, references


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("select 'show', b from a -- join c", {"a"}),
        ('from "A b" join main.c using (d)', {"a b", "c"}),
        ("with a as (from b) from a, c", {"b", "c"}),
        ("with a as (from a) from a", {"a"}),
        ("with recursive a as (select 1 union all from a) from a", set()),
        ("from a_as_of('2026-01-01') where b in (from c)", {"a_as_of", "c"}),
        ("from query_table('a')", {"query_table", "a"}),
        ("summarize a; describe b", {"a", "b"}),
        ("not sql at all", set()),
    ],
)
def test_what_a_query_reads(sql, names):
    assert (references(sql).names, references(sql).anything) == (names, False)


@pytest.mark.parametrize("sql", ["show tables", "from duckdb_views()", "from information_schema.columns"])
def test_a_look_at_the_catalog_needs_every_view(sql):
    assert references(sql).anything


def test_a_semicolon_in_text_or_a_comment_ends_nothing():
    assert ends_with_semicolon("select 1; -- it's done")
    assert not ends_with_semicolon("select ';") and not ends_with_semicolon("select 1 -- ;")


def test_a_comment_in_deleted_when_breaks_no_view(site):
    site.feed(BY_NAME + "deleted_when = \"v = 'gone' -- the supplier's word\"")
    site.put("20260101.csv", "id,v\n1,a\n2,gone\n")
    site.run()
    views = site.views()
    assert len(views["f"]) == len(views["f_as_of('2026-01-02')"]) == len(views["f_history"]) == 1


def test_a_column_named_like_a_table_makes_no_cycle(site):
    site.feed(more="[tables.a]\n[tables.b]")
    site.write("views/a.sql", "select id as b from f")
    site.write("views/b.sql", "select b as a from a")
    site.put("1.csv", "id,v\n1,a\n")
    site.run()
    assert [(one["name"], one["error"]) for one in site.project.materialize()] == [("a", None), ("b", None)]


def test_a_query_never_opens_a_feed_that_it_only_seems_to_name(site):
    site.feed(more='[feeds.v]\nsource = "in/*"\ncolumns = { id = "int", v = "string" }')
    site.put("1.csv", "id,v\n1,a\n")
    site.run()
    shutil.rmtree(site.lake / "v/data")
    for entry in site.lake.glob("v/ledger/*.jsonl"):
        entry.write_text("damaged")
    assert site.rows("select v, 'show' from f") == [("a", "show")]
    with pytest.raises(DataError, match="verify"):
        site.rows("from v")
