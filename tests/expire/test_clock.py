"""A clock that is ahead is refused where that can be told, and never shortens `keep` for later runs."""

from datetime import timedelta

import pytest
from support.expiry import RULE, history
from support.site import day

from appendload import times
from appendload.expire import expire as expiring


@pytest.fixture
def set_clock(monkeypatch):
    return lambda moment: monkeypatch.setattr(times, "now", lambda: moment)


@pytest.fixture
def local_disk(monkeypatch):
    """It has the machine's clock, however wrong."""
    monkeypatch.setattr(expiring, "refuse_if_ahead_of_store", lambda ledger: None)


def test_a_clock_ahead_of_the_store_is_refused(site, set_clock):
    history(site)
    before = site.stored()
    set_clock(times.now() + timedelta(days=2))
    [done] = site.project.expire()
    assert done["exit_code"] == 2 and "the store's says" in done["error"] and site.stored() == before


def test_a_jump_of_years_is_refused_unless_the_time_is_given(site, set_clock, local_disk):
    history(site)
    set_clock(times.now() + timedelta(days=3650))
    [done] = site.project.expire()
    assert done["exit_code"] == 2 and "--at" in done["error"]
    assert site.project.expire(at=times.now())[0]["raw_copies"] == 3


def test_later_runs_keep_their_full_history(site, set_clock, local_disk):
    set_clock(day(20))
    history(site)
    set_clock(day(200))
    assert site.project.expire()[0]["horizon"][:10] == "2026-01-19"
    set_clock(day(23))
    site.put("18.csv", "id,v\n7,late\n", on=18.5)
    site.put("21.csv", "id,v\n1,fourth\n7,fourth\n", on=21)
    site.put("22.csv", "id,v\n1,fifth\n", on=22)
    site.run()
    [done] = site.project.expire()
    assert (done["raw_copies"], done["rows"]) == (0, 0)
    assert site.rows("select v from f_as_of('2026-01-21') where id = 1") == [("fourth",)]


def test_a_longer_keep_applies_to_files_that_arrive_late(site):
    history(site)
    site.project.expire(at="2026-01-20")
    site.put("01.csv", "id,v\n1,oldest\n", on=1)
    site.put("10.csv", "id,v\n8,outranked\n", on=10)
    site.put("11.csv", "id,v\n8,new\n", on=11)
    site.feed(RULE.replace("5d", "15d"))
    site.run()
    before = site.rows()
    [done] = site.project.expire(at="2026-01-20")
    assert (done["rows"], done["horizon"][:10]) == (1, "2026-01-15") and site.rows() == before
    assert site.rows("select count(*) from f_versions where id = 8") == [(2,)]
