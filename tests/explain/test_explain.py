"""`explain` tells why."""

import json
from pathlib import Path

import pytest
from support.site import BY_NAME

from appendload import UsageError


def verdicts(site, **values):
    return [
        (one["file"], one["line"], one["verdict"], one["why"]) for one in site.project.explain("f", values)["versions"]
    ]


def test_every_version_of_a_key_has_a_verdict(site):
    site.feed(BY_NAME + 'mode = "snapshot"\nmax_bad_rows = 1', 'id = "int"\nv = "int"')
    site.put("20260102.csv", "id,v\n7,99\n")
    site.run()
    files = ["7,1\n", "8,0\n7,2\n", "7,3\n", "7,oops\n8,0\n", "7,5\nx,0\ny,0\n", "8,0\n7,6,6\n", "8,0\n"]
    for number, rows in enumerate(files, 1):
        site.put(f"2026010{number}.csv", "id,v\n" + rows, on=2)
    site.run(code=1)
    site.project.retract("f", "20260103.csv", reason="a test file")
    found = verdicts(site, id="7")
    assert [(file[7], line, verdict) for file, line, verdict, _ in found] == [
        ("6", 3, "rejected"), ("5", 2, "failed"), ("4", 2, "rejected"), ("3", 2, "retracted"),
        ("2", 3, "covered"), ("2", 2, "superseded"), ("1", 2, "lost"),
    ]  # fmt: skip
    for (*_, why), part in zip(
        found, ["3 cells", '"x"', '"oops"', "a test file", "20260107", "replaced", "20260102"], strict=True
    ):
        assert part in why
    assert "covered" in site.call("explain", "f", "id=7")[0]
    assert verdicts(site, id=8)[0][2] == "current"


def test_record_versions_and_tombstones(site):
    site.feed(BY_NAME + "order_by = ['n']\ndeleted_when = \"v = 'D'\"", 'id = "string"\nv = "string"\nn = "int"')
    site.put("20260101.csv", "id,v,n\n' or 1=1 --,D,5\nother,a,1\n")
    site.put("20260102.csv", "id,v,n\n' or 1=1 --,back,4\n")
    site.run()
    lost, won = verdicts(site, id="' or 1=1 --")
    assert lost[2:] == ("lost", "20260101.csv line 2 has a greater n") and won[2] == "deleted"
    assert verdicts(site, v="back") == [lost, won]
    assert verdicts(site, id="nobody") == []
    with pytest.raises(UsageError, match="not an int"):
        verdicts(site, n="1.5")


def test_story_of_a_file_leads_to_its_raw_copy(site):
    site.feed()
    site.put("x/a.csv", "id;v\nx;a\n")
    site.run(code=1)
    site.put("x/a.csv", "id;v\n1;a\n", on=2)
    site.run()
    first, second = json.loads(site.call("explain", "f", "--file", "a.csv", "--json")[0])["deliveries"]
    assert (first["status"], Path(first["raw"]).read_text()) == ("superseded", "id;v\nx;a\n")
    assert [event["what"].split()[0] for event in first["events"]] == ["copied", "failed"]
    assert second["detected"]["delimiter"] == ";"
    assert second["raw"] in site.call("explain", "f", "--file", second["delivery"])[0]
