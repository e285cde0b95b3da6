"""`sync`, and what a real web server is told by it."""

import json
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from support.servers import free_port, wait_until
from support.site import BY_NAME, ids, s3_error
from support.stored_bytes import holding

from appendload.monitor.alerts import log

pytestmark = pytest.mark.slow

ALERTS = '[alerts]\nwebhook = "${HOOK}/hook-hunter2"\nheartbeat = "${HOOK}/beat-hunter2"\n'
TARGET = '[publish.out]\nfrom = "f"\ndatabase = "duckdb:///out.duckdb"\ntable = "t"\n'


def sync(site, code=0, **options):
    result = site.project.sync(**options)
    assert result["exit_code"] == code, result
    return result


def published(site):
    with duckdb.connect(site.root / "out.duckdb") as db:
        return db.execute("select id from t order by id").fetchall()


def test_a_bad_file_stops_nothing_and_the_exit_code_is_the_worst(site):
    site.feed(more=TARGET + "[tables.n]")
    site.write("views/n.sql", "select count(*) from f")
    site.put("good.csv", ids(1))
    site.put("bad.csv", ids("x"))
    result = json.loads(site.call("sync", "--json", code=1)[0])
    assert (result["run"]["exit_code"], result["tables"][0]["rows"], published(site)) == (1, 1, [(1,)])
    assert [one["check_name"] for one in result["findings"]] == ["failed"]
    site.write("views/n.sql", "select nope from f")
    site.put("more.csv", ids(2))
    assert "All is well" not in site.call("sync", code=2)[0]
    assert published(site) == [(1,), (2,)]


def test_a_sync_of_one_feed_leaves_the_others_and_their_alerts_alone(site, hook):
    site.feed(more=f'{TARGET}{ALERTS}[feeds.g]\nsource = "g.csv"\ncolumns = {{ id = "int" }}')
    site.put("bad.csv", ids("x"))
    site.write("g.csv", "id\n1\n")
    sync(site, 1)
    assert sync(site, feeds="g")["published"] == []
    assert hook.told() == [[("new", "failed"), ("new", "stopped")]]


def test_a_target_is_held_back_by_the_findings_that_it_names(site):
    site.feed(BY_NAME, more=TARGET + 'hold_on = ["future", "odd"]')
    site.write("checks/odd.sql", "from f where id = 13")
    site.write("checks/other.sql", "from f")
    site.put("20260101.csv", ids(1))
    site.put("20260102.csv", ids("x"))
    sync(site, 1)
    site.put("20260103.csv", ids(13))
    error = sync(site, 1)["published"][0]["error"]
    assert "held back by 1 finding" in error
    assert site.project.publish()[0]["exit_code"] == 1 and published(site) == [(1,)]
    site.call(*error.rpartition("appendload ")[2].split())
    sync(site, 1)
    assert published(site) == [(1,), (13,)]
    site.write("checks/odd.sql", "select v::int from f")
    assert "broken" in site.project.publish()[0]["error"]
    site.feed(BY_NAME, more=TARGET + 'hold_on = ["futur"]')
    assert 'Did you mean "future"' in sync(site, 2)["published"][0]["error"]


def test_a_finding_is_sent_once_whichever_machine_syncs_and_again_if_it_comes_back(site, hook, monkeypatch):
    site.feed(more=ALERTS)
    site.put("a.csv", ids(1, 2))
    check = site.write("checks/two.sql", "from f where id = 2")
    for number, (sql, code) in enumerate([("id = 2", 1), ("id = 2", 1), ("false", 0), ("false", 0), ("id = 2", 1)]):
        monkeypatch.setenv("APPENDLOAD_CACHE_DIR", str(site.root / f"machine{number}"))
        check.write_text(f"from f where {sql} and {number} >= 0")  # Going back to an earlier text would be refused.
        sync(site, code)
    assert hook.told() == [[("new", "two")], [("cleared", "two")], [("new", "two")]] and hook.beats == 5
    assert site.project.verify()["ok"]


def test_overlapping_syncs_send_it_once(site, hook):
    site.feed(more=ALERTS)
    site.put("a.csv", ids("x"))
    hook.meanwhile = lambda: time.sleep(1)
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda _: sync(site, 1)["alerts"], range(6))) == 1
    assert hook.told() == [[("new", "failed")]]


@pytest.mark.parametrize("fault", [500, 302, "nobody listens", "not a URL"])
def test_an_alert_that_was_not_delivered_is_tried_again_and_the_url_is_secret(site, hook, monkeypatch, fault):
    site.feed(more=ALERTS)
    site.put("a.csv", ids("x"))
    with monkeypatch.context() as patch:
        patch.setattr(hook, "code", fault)
        if isinstance(fault, str):
            patch.setenv("HOOK", "a b" if fault == "not a URL" else f"http://me:hunter2@127.0.0.1:{free_port()}")
        said = "".join(site.call("sync", "--debug", code=2 if fault == "not a URL" else 3))
    assert "alerts.webhook" in said and "hunter2" not in said
    sync(site, 1)
    assert hook.told() == [[("new", "failed")]] and holding(site.lake, "hunter2") == []


def test_an_alert_whose_sender_was_killed_is_sent_by_the_next(site, hook, monkeypatch):
    site.feed(more=ALERTS)
    site.put("a.csv", ids("x"))
    hook.code, hook.meanwhile = 500, lambda: process.kill()
    (process := site.start("sync")).communicate()
    hook.code, hook.meanwhile = 200, lambda: None
    monkeypatch.setattr(log, "PATIENCE", 0.5)
    sync(site, 1)
    assert hook.told() == [[("new", "failed")]]


def test_a_slow_sync_does_not_clear_what_a_later_one_found(site, hook, monkeypatch):
    site.feed(more=ALERTS)
    site.put("a.csv", ids(1))
    real = log.AlertLog.tell

    def overtaken(*arguments):
        monkeypatch.setattr(log.AlertLog, "tell", real)
        site.put("b.csv", ids("x"))
        sync(site, 1)
        return real(*arguments)

    monkeypatch.setattr(log.AlertLog, "tell", overtaken)
    sync(site)
    assert hook.told() == [[("new", "failed")]]


def test_a_storm_is_one_summary(site, hook):
    site.feed(more=ALERTS)
    for number in range(30):
        site.put(f"{number}.csv", ids(f"x{number}"))
    sync(site, 1)
    [post] = hook.posts
    assert "30 failed, in f" in post["text"] and len(post["text"].splitlines()) < 10 and len(post["findings"]) == 30


def test_cell_values_are_sent_only_if_asked_for_and_never_mention_or_link(site, hook):
    hostile = "<!channel> @here [a](https://evil.example) www.evil.example #general"
    site.feed(more=f'{ALERTS}{TARGET}key = ["v"]')
    site.write("checks/own.sql", "from f")
    site.put(f"{hostile.replace('/', '')}.csv", ids(f"cell-one {hostile}"))
    site.put("b.csv", "id,v\n1,cell-two\n2,cell-two\n")
    sync(site, 1)
    assert len(hook.posts[0]["findings"]) == 3 and "cell-" not in json.dumps(hook.posts)
    shutil.rmtree(site.lake / "_alerts")
    site.feed(more=f"{ALERTS}values = true")
    sync(site, 1)
    assert "cell-one" in hook.posts[1]["text"] and holding(site.lake / "_alerts", "cell-") == []
    for post in hook.posts:
        said = re.sub("`appendload -c \\S+ sql < \\S+`", "", post["text"])
        assert "channel" in said and not re.search(r"[<@#]|://|\]\(|evil\.example", said)


def test_a_source_that_is_down_is_an_alert(site, hook, pauses):
    site.feed(source=f'"http://127.0.0.1:{free_port()}/a.csv"', more=ALERTS)
    sync(site, 3), sync(site, 3)
    site.feed(more=ALERTS)
    site.put("a.csv", ids(1))
    sync(site)
    assert hook.told() == [[("new", "outage")], [("cleared", "outage")]]


def test_a_lake_that_is_down_is_an_alert_too(site, hook, bucket, requests):
    def refuse(operation, parameters):
        raise s3_error(403, "AccessDenied")

    site.feed(lake=bucket().at(""), more=ALERTS)
    site.put("a.csv", ids("x"))
    sync(site, 1)
    requests.hook = refuse
    sync(site, 3), sync(site, 3)
    requests.hook = None
    sync(site, 1)
    assert hook.told() == [[("new", "failed")], [("new", "lake")], [("cleared", "lake")]]


def test_lost_rows_are_an_alert(site, hook):
    site.feed(more=ALERTS)
    site.put("a.csv", ids(1))
    sync(site)
    shutil.rmtree(site.lake / "f/data")
    [lost] = [one for one in sync(site, 1)["findings"] if one["check_name"] == "lost"]
    site.call(*lost["command"].split()[1:])
    sync(site)
    assert ("new", "lost") in hook.told()[0] and ("cleared", "lost") in hook.told()[1]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_every_goes_on_through_faults_and_stops_cleanly(site, hook, stop):
    site.feed(more=ALERTS)
    site.put("a.csv", ids(1))
    process = site.start("sync", "--every", "1s")
    try:
        wait_until(lambda: hook.beats)
        site.write("appendload.toml", "[broken")
        site.put("b.csv", ids("x"))
        wait_until(lambda: hook.posts)
        beats = hook.beats
        wait_until(lambda: hook.beats > beats)
        site.lake.rename(site.root / "away")
        wait_until(lambda: [("new", "lake")] in hook.told())
    finally:
        process.send_signal(stop)
        err = process.communicate(timeout=20)[1]
    assert process.returncode == 0 and "stays in force" in err and "Traceback" not in err and not site.lake.exists()


def test_teams_gets_a_card_and_a_refusal_with_200_does_not_count_as_sent(site, hook):
    site.feed(more='[alerts]\nwebhook = "${HOOK}/workflows/1/triggers/manual/paths/invoke?sig=x"')
    site.put("a.csv", "id,v\nx,a\n")
    hook.says = b"Webhook message delivery failed with error: 429"
    assert sync(site, 3)["alerts"] == 0
    hook.says = b""
    assert sync(site, 1)["alerts"] == 1
    [attachment] = hook.posts[-1]["attachments"]
    assert attachment["content"]["type"] == "AdaptiveCard" and "a.csv" in json.dumps(attachment["content"]["body"])
