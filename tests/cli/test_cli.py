"""The command as a real process: exit codes, streams and formats."""

import json
import os
import pty
import re
from contextlib import suppress

import pytest


def one_good_one_bad(site):
    site.feed()
    site.put("good.csv", "id,v\n1,a\n")
    site.put("bad\x1b[31m.csv", "id,v\n\x1b]0;x\x07,a\n")


def test_scheduler_gets_plain_lines_and_exit_1(site):
    one_good_one_bad(site)
    out, err = site.call("run", code=1)
    assert re.search(r"^\[./2\] f good.csv: loaded, 1 row \(", err, re.M)
    assert "line 2: id" in out and "1 failed" in out
    status, _ = site.call("status")
    assert re.search(r"f +upsert +1 +1 +1 +2026-01-01", status) and "appendload run f" in status
    table, _ = site.call("sql", "select file from deliveries")
    assert "\x1b" not in out + err + status + table


def test_json_reports(site):
    one_good_one_bad(site)
    report = json.loads(site.call("run", "--json", code=1)[0])
    assert [(one["status"], one["rows"]) for one in report["outcomes"]] == [("failed", 0), ("loaded", 1)]
    [feed] = json.loads(site.call("-c", "appendload.toml", "status", "--json")[0])["feeds"]
    assert (feed["loaded"], feed["failed"], len(feed["failures"])) == (1, 1, 1)


def test_terminal_gets_a_progress_bar(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    screen, terminal = pty.openpty()
    process = site.start("run", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    seen = b""
    with suppress(OSError):
        while more := os.read(screen, 4096):
            seen += more
    os.close(screen)
    assert process.communicate()[0] == "f: 1 loaded (1 row).\n"
    assert "━" in seen.decode() and "1/1" in seen.decode()


def test_sql_formats_are_exact(site):
    site.feed()
    query = "select 1.50 d, date '2026-01-02' t, sum(2::bigint) n, null as n, '=1+1' s, '-5' m, 'nan'::double x"
    assert json.loads(site.call("sql", query, "--format", "json")[0]) == [
        {"d": "1.50", "t": "2026-01-02", "n": 2, "n_1": None, "s": "=1+1", "m": "-5", "x": "nan"}
    ]
    out, err = site.call("sql", query, "--format", "csv")
    assert out == "d,t,n,n,s,m,x\n1.50,2026-01-02,2,,'=1+1,-5,nan\n" and "--raw" in err


def test_wrong_usage_config_or_sql_exits_2(site):
    assert "no config" in site.call("status", code=2)[1]
    site.feed()
    assert "--shard" in site.call("run", "--shard", "one", code=2)[1]
    assert "f_versions" in site.call("sql", "from nope", code=2)[1]


@pytest.mark.slow
def test_demo_runs_and_will_not_overwrite(site):
    out, _ = site.call("demo", "d")
    assert ".csv line 18" in out and "Bristol" in out and "  appendload status" in out
    assert "The resend is held" in out and "All is well" in out.partition("And with that")[2]
    assert "unchanged" in site.call("materialize", "-c", "d/appendload.toml")[0]
    assert "not empty" in site.call("demo", "d", code=2)[1]
