"""A process can die at any moment. Readers see whole deliveries only, and running again gives a clean lake."""

import os
import shutil
import signal
import time
from collections import Counter

import pytest
from support.faults import Crash, CrashAt, faulty_project
from support.servers import wait_until
from support.site import BY_NAME, Site

pytestmark = pytest.mark.slow

RULE = BY_NAME + 'mode = "snapshot"\nmax_bad_rows = 1'


def before_run(site):
    """A snapshot in two parts deletes key 3, and then comes a file that fails."""
    site.feed(RULE)
    site.put("20260101.csv", "id,v\n1,a\n2,a\n3,a\n")
    site.put("20260102_a.csv", "id,v\n1,b\n4,b\n")
    site.put("20260102_b.csv", "id,v\n2,b\n")
    site.put("20260103.csv", "id,v\nx,c\ny,c\n")


def before_reprocess(site):
    before_run(site)
    site.run(code=1)
    site.feed(RULE, 'id = "int"\nv = { type = "string", nulls = ["b"] }')


def before_retract(site):
    before_run(site)
    site.run(code=1)
    site.put("20260102_b.csv", "id,v\n2,corrected\n", 2)
    site.run(code=1)


def before_compact(site):
    """With caches old enough to be removed."""
    site.feed(BY_NAME)
    for last in (9, 10, 11):
        for path in site.lake.glob("f/cache/*"):
            os.utime(path, (0, path.stat().st_mtime - 7200))
        for number in range(1, last + 1):
            site.put(f"202601{number:02}.csv", f"id,v\n0,{number}\n{number},a\n")
        site.run()
        if last < 11:
            site.project.compact()


ACTIONS = {
    "run": (before_run, lambda project: project.run(workers=1)),
    "reprocess": (before_reprocess, lambda project: project.reprocess(workers=1)),
    "retract": (before_retract, lambda project: project.retract("f", "20260102_b.csv", reason="wrong", all=True)),
    "compact": (before_compact, lambda project: project.compact()),
}


def by_delivery(versions):
    found = {}
    for *row, delivery, _superseded, _held in versions.elements():
        found.setdefault(delivery, Counter())[tuple(row)] += 1
    return found


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("action", ACTIONS)
def test_crash_at_every_write(tmp_path, action, side):
    prepare, act = ACTIONS[action]
    prepare(start := Site(tmp_path / "start"))
    clean = Site(shutil.copytree(start.root, tmp_path / "clean"))
    act(faulty_project(clean, counter := CrashAt()))
    old, expected = start.views(), clean.views()
    assert counter.passed >= 6
    whole = [by_delivery(views["f_versions"]) for views in (old, expected)]

    for moment in range(side == "after", counter.passed, 2):
        site = Site(shutil.copytree(start.root, tmp_path / str(moment)))
        with pytest.raises(Crash):
            act(faulty_project(site, CrashAt(moment)))
        between = site.views(["f", "f_versions"])
        for delivery, rows in by_delivery(between["f_versions"]).items():
            assert rows in [known.get(delivery) for known in whole], moment
        assert not between["f_versions"] or {1, 2} <= {row[0] for row in between["f"]}, moment
        act(site.project)
        assert site.views() == expected, moment
    assert site.project.verify(deep=True)["ok"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_a_run_and_the_next_one_finishes_it(site, number):
    site.feed(BY_NAME)
    for day in range(1, 29):
        site.put(f"202601{day:02}.csv", "id,v\n" + "".join(f"{n},{day}\n" for n in range(day, day + 5000)))
    for loads in (1, 8) if number == signal.SIGKILL else (1,):
        process = site.start("run", "--workers", "2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_until(lambda loads=loads: len(site.entries("load")) >= loads)
        process.send_signal(number)
        _, said = process.communicate(timeout=30)
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
        assert set(site.rows("select count(*) from f_versions group by _delivery")) == {(5000,)}
    assert len(site.entries("load")) < 28
    if number != signal.SIGKILL:
        assert "Nothing is lost" in said and "Traceback" not in said and not list(site.lake.glob(".tmp/*"))
    site.run()
    assert site.rows("select count(*), (select count(*) from f) from f_versions") == [(140_000, 5027)]
    assert site.project.verify(deep=True)["ok"]


def test_what_a_killed_process_left_is_swept_a_day_later(site, monkeypatch):
    site.feed()
    left = site.write("lake/.tmp/appendload-x/raw", "half")
    site.project.compact()
    assert left.exists()
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 25 * 3600)  # noqa: B008
    site.project.compact()
    assert not left.exists()
