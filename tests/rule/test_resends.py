"""Resends under another name, and files that go from the supplier."""

import time

import pytest
from support.servers import Bucket
from support.site import BY_NAME, ids

MONTHS = 'key = ["id"]\nreceived_at = "%Y-%m/"\n'
WITHDRAW = MONTHS + 'when_removed = "withdraw"\n'


def current(site):
    return [number for (number,) in site.rows("select id from f order by id")]


def remove(site, *names):
    for name in names:
        (site.root / "in" / name).unlink()


def two_parts(site, rule=WITHDRAW):
    site.feed(rule)
    site.put("2025-12/other.csv", ids())
    site.put("2026-01/1.csv", ids(1, 2), on=1)
    site.put("2026-01/2.csv", ids(3, 4), on=2)
    site.run()


def test_revisions_are_ordered_by_their_numbers_not_by_when_they_came(site):
    site.feed(BY_NAME + "revision = '_v([0-9]+)'")
    for on, (suffix, number) in enumerate([("_v10", 10), ("_v9", 9), ("", 0)], 1):
        site.put(f"20260101{suffix}.csv", ids(number), on)
        site.run()
        assert current(site) == [10]
    assert "its revision 20260101_v10.csv" in site.project.explain("f", file="20260101.csv")["deliveries"][0]["why"]
    site.project.retract("f", "20260101_v10.csv", reason="wrong")
    assert current(site) == [9]


def test_a_revision_with_rejects_only_upserts(site):
    site.feed(BY_NAME + 'revision = "modified"\nmode = "snapshot"\nmax_bad_rows = 1')
    site.put("20260101 first.csv", ids(1, 2))
    site.put("20260101 again.csv", ids(3, "bad"), on=2)
    site.run()
    assert current(site) == [1, 2, 3]
    site.put("20260101 FINAL.csv", ids(3, 4), on=3)
    site.run()
    assert current(site) == [3, 4] and site.findings() == []


def test_a_replaced_part_leaves_its_batch_complete(site):
    site.feed(BY_NAME + 'mode = "snapshot"')
    for name, text in (("01", ids(0, 1)), ("02", ids(1, 2)), ("02_again", ids(1, 3))):
        site.put(f"202601{name}.csv", text)
    site.run()
    site.project.retract("f", "20260102.csv", reason="resent")
    assert current(site) == [0, 1, 3]
    site.project.retract("f", "20260102.csv", reason="resent", replaced=True)
    assert current(site) == [1, 3] and site.findings() == []


def test_a_part_that_a_rewrite_dropped_stops_counting_once_the_rewrite_has_loaded(site):
    two_parts(site)
    remove(site, "2026-01/2.csv")
    site.put("2026-01/1.csv", ids(1, "bad"), on=3)
    site.run(code=1)
    assert current(site) == [1, 2, 3, 4] and site.findings() == ["removed", "failed"]
    site.put("2026-01/1.csv", ids(1, 5), on=4)
    site.run()
    assert current(site) == [1, 5] and site.findings() == []
    assert site.project.explain("f", {"id": 3})["versions"][0]["verdict"] == "withdrawn"
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    site.put("2026-01/2.csv", ids(3, 4), on=5)
    site.run()
    assert current(site) == [1, 3, 4, 5]


@pytest.mark.parametrize("look_between", [False, True])
def test_a_rewrite_under_new_names_is_known_by_its_keys(site, look_between):
    two_parts(site)
    remove(site, "2026-01/1.csv", "2026-01/2.csv")
    if look_between:
        assert site.run().warnings == [] and current(site) == [1, 2, 3, 4]
    site.put("2026-01/new.csv", ids(1, 2, 5), on=3)
    assert site.run().warnings == [] and current(site) == [1, 2, 5]


def test_a_late_part_and_pruning_between_two_runs_keep_the_rows_and_ask(site):
    two_parts(site)
    remove(site, "2026-01/1.csv", "2026-01/2.csv")
    site.put("2026-01/3.csv", ids(5), on=3)
    assert "may have been written again" in site.run().warnings[0]
    assert current(site) == [1, 2, 3, 4, 5] and site.findings() == ["removed", "removed"]


def test_pruning_a_part_after_another_was_corrected_costs_no_row(site):
    two_parts(site)
    site.put("2026-01/1.csv", ids(1, 2, 5), on=3)
    site.run()
    remove(site, "2026-01/2.csv")
    site.run()
    assert current(site) == [1, 2, 3, 4, 5]


def test_pruning_by_age_while_parts_still_come_is_no_finding(site):
    two_parts(site)
    for number in (3, 4, 5):
        remove(site, f"2026-01/{number - 2}.csv")
        site.put(f"2026-01/{number}.csv", ids(number + 2), on=number)
        assert site.run().warnings == []
    assert len(current(site)) == 7 and site.findings() == [] and len(site.entries("seen")) == 3


def test_a_narrower_source_an_empty_folder_or_a_missing_marker_removes_nothing(site):
    two_parts(site)
    site.put("2026-01/1.csv", ids(1, 2, 5), on=3)
    site.feed(WITHDRAW, source='"in/*/1.csv"')
    site.run()
    site.feed(WITHDRAW + 'ready_marker = "_SUCCESS"')
    site.put("2025-12/_SUCCESS", "")
    remove(site, "2026-01/2.csv")
    site.run()
    site.feed(WITHDRAW)
    site.adopt()
    (site.root / "in").rename(site.root / "unmounted")
    site.run(code=3)
    assert site.entries("seen") == [] and current(site) == [1, 2, 3, 4, 5]


def test_a_part_that_one_listing_missed_counts_again_when_it_is_seen(site):
    two_parts(site)
    (site.root / "in/2026-01/2.csv").rename(site.root / "hidden")
    site.put("2026-01/1.csv", ids(1), on=3)
    site.run()
    assert current(site) == [1]
    (site.root / "hidden").rename(site.root / "in/2026-01/2.csv")
    site.run()
    assert current(site) == [1, 3, 4] and site.findings() == []


class Versioned:
    """A versioned bucket on MinIO, whose times have milliseconds."""

    def __init__(self, site, url, rule):
        self.bucket = Bucket(url, versioned=True)
        site.feed(rule, source=self.bucket.at("**"))

    def put(self, key, *numbers):
        time.sleep(0.01)
        return self.bucket.s3.put_object(Bucket=self.bucket.name, Key=key, Body=ids(*numbers))["VersionId"]

    def delete(self, key, **version):
        time.sleep(0.01)
        self.bucket.s3.delete_object(Bucket=self.bucket.name, Key=key, **version)


def test_a_version_that_the_supplier_rolled_back(site, minio_url):
    theirs = Versioned(site, minio_url, MONTHS)
    first, second = theirs.put("2026-01/a.csv", 1), theirs.put("2026-01/a.csv", 2)
    site.run()
    theirs.delete("2026-01/a.csv", VersionId=second)
    assert "older version back" in site.run().warnings[0] and current(site) == [2]
    site.feed(WITHDRAW, source=theirs.bucket.at("**"))
    assert current(site) == [1] and site.findings() == []
    theirs.put("2026-01/a.csv", 2)
    theirs.delete("2026-01/a.csv", VersionId=first)
    site.run()
    assert current(site) == [2] and site.findings() == []


@pytest.mark.parametrize(("replaced", "expected"), [(True, [3]), (False, [1, 2, 3])])
def test_parts_that_were_deleted_before_the_first_run(site, minio_url, replaced, expected):
    theirs = Versioned(site, minio_url, WITHDRAW)
    theirs.put("2026-01/a.csv", 1)
    theirs.put("2026-01/b.csv", 2)
    if not replaced:
        theirs.put("2026-01/c.csv", 3)
    theirs.delete("2026-01/b.csv")
    theirs.delete("2026-01/a.csv")
    if replaced:
        theirs.put("2026-01/c.csv", 3)
    assert site.run().warnings == [] and current(site) == expected and site.findings() == []
