"""What the person on call is told is true, comes worst first, and its advice works."""

import html
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.site import BY_NAME, ids

SNAPSHOT = BY_NAME + 'mode = "snapshot"\n'


def page_of(site, **options):
    site.project.status(html=site.root / "page.html", **options)
    return html.unescape((site.root / "page.html").read_text())


def first_screen(site):
    return page_of(site).partition('<div class="first-page">')[2]


def send_daily(site, days_ago, folder=""):
    for ago in days_ago:
        stamp = time.time() - ago * 86_400
        os.utime(site.write(f"in/{folder}{ago}.csv", ids(ago)), (stamp, stamp))


def test_a_feed_with_no_schedule_is_watched_once_it_has_a_rhythm(site):
    site.feed()
    send_daily(site, [14, 13])
    site.run()
    assert "All is well" in (page := first_screen(site)) and "Not watched for silence: f" in page
    send_daily(site, [12, 11, 10, 9])
    [finding] = site.project.sync()["findings"]
    assert "nothing has come since" in finding["message"]

    site.project.accept("f", finding["id"], reason="We have asked them")
    assert "1 silent" in first_screen(site)
    for command in ("check", "sync", "sync"):
        out, err = site.call(command)
        assert "No findings." in out and "nothing has come since" in err
    send_daily(site, [0])
    assert "All is well." in site.call("sync")[0] and "Not watched" not in first_screen(site)


def test_a_source_that_has_gone_is_not_well_until_it_is_back(site):
    site.feed()
    site.put("a.csv", ids(1))
    site.run()
    shutil.move(site.root / "in", site.root / "away")
    assert site.project.sync()["exit_code"] == 3 and "1 outage" in first_screen(site)
    shutil.move(site.root / "away", site.root / "in")
    assert site.project.sync()["exit_code"] == 0 and "All is well" in first_screen(site)


@pytest.mark.slow
def test_check_does_not_call_a_lake_well_that_cannot_be_read(site):
    site.feed()
    assert "There is no lake" in site.call("check")[1]
    site.put("a.csv", ids(1))
    site.run()
    next(site.lake.glob("f/data/*/*")).unlink()
    out, err = site.call("check")
    assert "All is well" not in out and "has lost the rows of a.csv" in err


def test_a_supplier_who_has_never_sent_is_not_well_once_that_is_accepted(site):
    site.feed(source='"in/{supplier}/*"', more='[feeds.f.suppliers.b]\nexpect.schedule = "0 6 * * *"')
    site.put("a/1.csv", ids(1))
    [finding] = site.project.sync()["findings"]
    site.project.accept("f", finding["id"], reason="We have asked them")
    assert "1 silent" in first_screen(site)


def test_when_all_fall_silent_no_supplier_is_well(site):
    site.feed(
        source='"in/{supplier}/*"', more='[feeds.f.suppliers.c]\nexpect = { schedule = "0 6 1 * *", grace = "40d" }'
    )
    for supplier in ("a/", "b/", "c/"):
        send_daily(site, [13, 12, 11, 10, 9], supplier)
    assert len(site.project.sync()["findings"]) == 1
    assert "stopped coming" in page_of(site, supplier="a") and "stopped coming" not in page_of(site, supplier="c")


def test_a_suppliers_own_words_are_not_taken_for_advice(site):
    site.feed(source='"in/{supplier}/*"')
    site.put("a/Rev. To be checked.csv", ids("No. If only"))
    site.run(code=1)
    page = page_of(site, supplier="a")
    assert 'Rev. To be checked.csv line 2: id "No. If only" is not' in page and "max_bad_rows" not in page


def test_a_held_loss_comes_before_a_new_column_and_what_is_mended_is_history(site):
    site.feed(SNAPSHOT)
    site.put("20251231.csv", ids(*range(100)), on=0)
    site.put("20260101.csv", ids("x"))
    site.put("20260102.csv", "id,v,more\n" + "".join(f"{number},x,y\n" for number in range(100)), on=2)
    site.put("20260103.csv", ids(*range(4)), on=3)
    site.run(code=1)
    found = site.findings()
    assert found[0] in ("deletes", "shrink") and found[-1] == "failed" and "columns" in found
    assert "1 that later deliveries have mended" in page_of(site) and "failed" not in first_screen(site)


def test_cells_are_shown_only_of_what_is_served_and_a_supplier_sees_only_its_own(site):
    settings = {"rule": 'key = ["id"]\nmax_bad_rows = 1', "source": '"in/{supplier}/*"'}
    site.feed(**settings)
    site.write("checks/own.sql", "from f where v = 'checked-cell'")
    site.put("mine/a.csv", ids(1, "my-cell"))
    site.put("mine/b.csv", ids("my-failure", "my-failure"))
    site.put("rival/a.csv", ids(2, "their-cell") + "3,checked-cell\n")
    site.put("rival/b.csv", ids("their-failure", "their-failure"))
    site.run(code=1)
    cells = {"my-cell", "my-failure", "their-cell", "their-failure", "checked-cell"}
    assert not any(cell in page_of(site) for cell in cells)
    for more in ('relations = ["f"]', "values = true"):
        site.feed(**settings, more=f"[api]\n{more}")
        assert all(cell in page_of(site) for cell in cells)
    page = page_of(site, supplier="mine")
    assert {cell for cell in cells if cell in page} == {"my-cell", "my-failure"}
    assert not re.search(f"rival|appendload [-a-z]+ |{re.escape(str(site.root))}", page)


def advice_from(site, hook, where):
    config = str(site.root / "appendload.toml")
    if where == "page":
        return re.search('class="command"[^>]*>([^<]*)', first_screen(site))[1]
    if where == "terminal":
        return re.search("(?:Next|Once it is mended): (.*)", site.call("-c", config, "check", code=1)[0])[1]
    site.project.sync()
    return hook.posts[0]["findings"][0]["command"]


MENDS = {
    "in place": ("20260102  a.csv", 3),
    "an older copy": ("20260102  a.csv", 1),
    "a second version": ("20260102  a_v2.csv", 3),
    "a new name": ("20260102 fixed.csv", 3),
}


@pytest.mark.slow
@pytest.mark.parametrize("where", ["page", "terminal", "alert"])
@pytest.mark.parametrize("mend", [*MENDS, "it can never pass"])
def test_the_advised_command_mends_a_failed_file(site, hook, tmp_path_factory, where, mend):
    site.feed(BY_NAME, more='[alerts]\nwebhook = "${HOOK}/alerts"')
    site.put("20260101.csv", ids(1))
    site.put("20260102  a.csv" if mend in MENDS else "no  date.csv", ids("x"), on=2)
    site.run(code=1)
    command = advice_from(site, hook, where)
    if mend in MENDS:
        site.put(MENDS[mend][0], ids(2), on=MENDS[mend][1])
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(command, shell=True, check=True, cwd=tmp_path_factory.mktemp("elsewhere"), env=environment)
    assert site.project.sync()["exit_code"] == 0
    assert site.rows() == ([(1, "x"), (2, "x")] if mend in MENDS else [(1, "x")])


def test_an_accepted_failure_fails_no_sync_and_only_must_match(site):
    site.feed()
    site.put("a.csv", ids("x"))
    [finding] = site.project.sync()["findings"]
    site.project.accept("f", finding["id"], reason="It was a test")
    assert site.project.sync()["exit_code"] == 0
    assert "No file of these feeds matches" in site.call("run", "--only", "b.csv", code=2)[1]


def test_mended_takes_no_other_part_for_the_failed_one(site):
    site.feed(SNAPSHOT)
    site.put("20260101_a.csv", ids(1, 2))
    site.put("20260102_a.csv", ids(1, "bad"), on=2)
    [failed] = site.run(code=1).failed
    site.put("20260102_c.csv", ids(3), on=2)
    assert "no file has clearly come" in " ".join(site.run(code=1, feeds="f", mended=failed.delivery).warnings)
    assert len(site.rows()) == 3


def test_a_failed_file_that_is_excluded_is_told_to_be_retracted(site):
    site.feed()
    site.put("notes.csv", ids("x"))
    site.run(code=1)
    site.feed('key = ["id"]\nexclude = ["notes.csv"]')
    assert " retract " in site.project.check()[0]["command"]


def test_reprocess_is_not_advised_again_for_a_file_that_it_cannot_read(site):
    site.feed()
    site.put("a.csv", ids(1))
    site.run()
    site.feed(columns='id = { type = "int", min = 5 }\nv = "string"')
    assert [finding["command"] for finding in site.project.check()] == ["appendload reprocess f"]
    assert site.project.reprocess().exit_code == 1
    [finding] = site.project.check()
    assert "explain" in finding["command"] and "Mend the config" in finding["message"]
