"""A better reader, or one more column, breaks nothing that was there."""

import os
import subprocess
import sys

import duckdb
import pytest
from support.site import HAS_OLD_DUCKDB, REPOSITORY

from appendload.load.conversion import Conversion

COLUMNS = 'id = "int"\nv = "string"\n'


def in_view_file(site, query="select * exclude (_received_at, _file, _row, _delivery) from f order by id"):
    with duckdb.connect(site.root / "views.duckdb", read_only=True) as db:
        rows = db.execute(query).fetchall()
    if HAS_OLD_DUCKDB:
        script = (
            f"import duckdb; db = duckdb.connect('views.duckdb', read_only=True); print(db.sql({query!r}).fetchall())"
        )
        old = os.environ | {"PYTHONPATH": str(REPOSITORY / ".tools/duckdb1")}
        assert subprocess.check_output([sys.executable, "-c", script], cwd=site.root, env=old, text=True) == f"{rows}\n"
    return rows


def test_a_view_file_goes_on_showing_its_columns_when_one_is_added(site):
    site.feed(columns='id = "int"\nv = "int"')
    site.put("0.csv", "id,v\n1,5\n")
    site.run()
    site.feed()
    site.project.reprocess()
    site.project.views(site.root / "views.duckdb")
    assert in_view_file(site) == [(1, "5")]

    site.feed(columns='n = { type = "int", optional = true }\nid = "int"\nv = { type = "string", nulls = "5" }')
    site.put("1.csv", "n,id,v\n7,2,b\n", on=2)
    site.run()
    site.project.reprocess()
    assert in_view_file(site) == site.rows() == [(1, None), (2, "b")]


@pytest.mark.parametrize(
    ("rule", "columns"),
    [('key = ["id", "v"]', COLUMNS), ('key = ["id"]', 'id = "string"\nv = "string"'), ('key = ["id"]', 'id = "int"')],
    ids=["another key", "another type", "a column less"],
)
def test_a_view_file_still_refuses_a_change_that_would_make_it_wrong(site, rule, columns):
    site.feed()
    site.project.views(site.root / "views.duckdb")
    site.feed(rule, columns + '\nn = "int"')
    site.put("1.csv", "n,id,v\n7,2,b\n")
    site.run()
    with pytest.raises(duckdb.Error, match=r"newer contract|schema mismatch"):
        in_view_file(site)


def loaded_by_an_earlier_reader(site, monkeypatch, misread, text):
    """The lake has the rows of `misread`, though the supplier sent `text`."""
    site.feed()
    site.put("a.csv", text)
    real, instead = Conversion.unpack, site.write("misread.csv", misread)
    with monkeypatch.context() as earlier:
        earlier.setattr(Conversion, "unpack", lambda self, plain: real(self, instead))
        site.run()
    site.change_entries(lambda entry: {field: value for field, value in entry.items() if field != "reader"})
    assert site.findings() == [] and site.project.reprocess().outcomes == []


@pytest.mark.parametrize(
    ("misread", "said"),
    [("id,v\n1,a\n2,Total\n", "1 row, not 2"), ("id,v\n1,a_x000D_\n", "other values")],
)
@pytest.mark.slow
def test_a_rebuild_explains_what_a_better_reader_changes_and_reprocess_applies_it(site, monkeypatch, misread, said):
    loaded_by_an_earlier_reader(site, monkeypatch, misread, "id,v\n1,a\n")
    out, _ = site.call("verify", "--rebuild", code=1)
    assert "a.csv" in out and said in out and "earlier release" in out and "reprocess f --all" in out
    site.project.reprocess(all=True)
    assert site.rows() == [(1, "a")] and site.project.verify(rebuild=True)["ok"]


def test_a_file_that_a_better_reader_refuses_stays_in_view_and_is_a_finding(site, monkeypatch):
    loaded_by_an_earlier_reader(site, monkeypatch, "id,v\n1,a\n", "id,v\n1,a\nx,y\n")
    [read_again] = site.project.verify(rebuild=True)["feeds"][0]["rebuild"]["read_differently"]
    assert "line 3" in read_again["difference"]
    for _ in range(2):
        assert site.project.reprocess(all=True).exit_code == 1
    assert site.rows() == [(1, "a")] and site.findings() == ["stale"] and len(site.entries("failure")) == 1
    assert "line 3" in site.project.status()["feeds"][0]["failures"][0]["error"]
    site.put("a.csv", "id,v\n1,b\n", on=2)
    site.run()
    assert site.findings() == []
