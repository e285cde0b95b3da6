"""What a removed row leaves of its scope goes if it is the person, and stays if it covers someone else's row."""

import pytest
from support.people import ANN, PEOPLE, erase, ids_in, people
from support.site import day
from support.stored_bytes import holding

pytestmark = pytest.mark.slow


def test_a_scope_that_expire_has_kept_goes_too(site):
    site.feed('key = ["id"]\nmode = "snapshot"\nscope = "email"\nkeep = { raw = "1d", history = "1d" }', PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,1"))
    site.put("b.csv", people(f"1,{ANN},2", "3,bo@example.org,2"), on=2)
    site.run()
    site.project.expire(at=day(9))
    assert site.rows("select id from f_versions where n = 1") == [(2,)] and len(holding(site.lake / "f/data", ANN)) == 2
    assert erase(site)["finished"]
    assert holding(site.lake, ANN) == [] and ids_in(site) == [3] and site.project.verify(deep=True)["ok"]


def test_a_scope_that_others_have_too_still_covers_their_rows(site):
    site.feed('key = ["id"]\nmode = "snapshot"\nscope = "manager"', PEOPLE + '\nmanager = "string"')
    site.put("a.csv", f"id,email,n,manager\n2,bo@example.org,1,{ANN}\n")
    site.put("b.csv", f"id,email,n,manager\n1,{ANN},2,{ANN}\n", on=2)
    site.run()
    assert [one["file"] for one in erase(site)["mentions"]] == ["a.csv"]
    assert ids_in(site) == []
    site.project.reprocess(all=True)
    assert ids_in(site) == [] and ids_in(site, "f_as_of('2026-01-01')") == [2]


def test_a_window_whose_edge_is_the_erased_value_keeps_its_width(site):
    site.feed('key = ["id"]\nmode = "window"\nwindow = "n"', PEOPLE)
    site.put("a.csv", people("2,bo@example.org,7000002"))
    site.put("b.csv", people(f"1,{ANN},7000001", "3,cy@example.org,7000003"), on=2)
    site.run()
    assert erase(site, {"n": 7000001})["finished"]
    site.project.reprocess(all=True)
    assert ids_in(site) == [3]
