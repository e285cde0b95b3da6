"""An erasure that is killed at any write is reported, and the next run finishes it from the hashes alone."""

import shutil
import signal

import pytest
from support.faults import Crash, CrashAt, faulty_project
from support.people import ANN, HERS, PEOPLE, ids_in, people
from support.servers import wait_until
from support.site import Site
from support.stored_bytes import holding

pytestmark = pytest.mark.slow


def before_erase(site):
    site.feed('key = ["id"]\nmode = "window"\nwindow = "n"\nmax_bad_rows = 1', PEOPLE)
    site.put("a.csv", "id,email,n,phone\n1,before@example.org,1,555-0101\n2,bo@example.org,2,\n")
    site.put("b.csv", people(f"1,{ANN},1", "3,cy@example.org,3"), on=2)
    site.put("c.csv", people(f"{ANN},1,1", f"1,{ANN},bad"), on=3)
    site.run(code=1)
    site.project.compact()


@pytest.mark.parametrize("side", ["before", "after"])
def test_crash_at_every_write(tmp_path, side, monkeypatch):
    monkeypatch.setattr("appendload.erase.sweep.each", lambda work, items, _: map(work, items))
    monkeypatch.setattr("appendload.store.removal.each", lambda work, items, _: map(work, items))
    before_erase(start := Site(tmp_path / "start"))
    clean = Site(shutil.copytree(start.root, tmp_path / "clean"))
    faulty_project(clean, counter := CrashAt()).erase("f", {"email": ANN}, reason="12")
    views, statuses = ("f", "f_versions", "f_history", "f_rejects"), start.statuses()
    expected = clean.views(views)
    assert counter.passed >= 40 and ids_in(clean) == [3]

    for moment in range(side == "after", counter.passed, 2):
        site = Site(shutil.copytree(start.root, tmp_path / str(moment)))
        with pytest.raises(Crash):
            faulty_project(site, CrashAt(moment)).erase("f", {"email": ANN}, reason="12")
        assert ids_in(site) in ([1, 3], [3]) and site.statuses() == statuses, moment
        if not site.entries("erase"):
            assert site.views(views) == start.views(views)
            continue
        assert not holding(site.lake, *HERS) or not site.project.verify()["ok"], moment
        site.run(code=1)
        assert holding(site.lake, *HERS) == [] and site.views(views) == expected, moment
        assert site.project.verify(deep=True)["ok"], moment


def test_real_processes_race_and_one_is_killed(site):
    site.feed(columns=PEOPLE)
    others = [f"{number},p{number}@example.org,1" for number in range(3, 3000)]
    for day in range(1, 25):
        site.put(f"{day}.csv", people(f"1,{ANN},{day}", f"2,bo@example.org,{day}", *others), on=day)
    killed = site.start("run")
    wait_until(lambda: len(site.entries("load")) >= 4)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    commands = [
        ("run",),
        ("compact",),
        *(("erase", "f", f"email={who}", "--reason", "1") for who in (ANN, "bo@example.org")),
    ]
    for process in [site.start(*command) for command in commands]:
        _, said = process.communicate(timeout=200)
        assert process.returncode == 0, said
    site.run()
    assert holding(site.lake, ANN, "bo@example.org") == []
    assert site.rows("select count(*), min(id) from f_versions") == [(24 * len(others), 3)]
    assert site.project.verify(deep=True, rebuild=True)["ok"]
