"""Histories that once went wrong, and that the random ones in `test_model.py` seldom meet."""

import pytest
from support.site import BY_NAME

pytestmark = pytest.mark.slow

WITHDRAW = BY_NAME + 'when_removed = "withdraw"\n'
REVISIONS = BY_NAME + "revision = '_v([0-9]+)'\n"


def remove(site, *names):
    for name in names:
        (site.root / "in" / name).unlink()


def test_a_rollback_counts_even_if_a_run_saw_the_path_empty_in_between(site):
    site.feed(WITHDRAW)
    site.put("20260102.csv", "id,v\n2,other\n")
    for value, on in (("old", 1), ("new", 2)):
        site.put("20260101.csv", f"id,v\n1,{value}\n", on)
        site.run()
    remove(site, "20260101.csv")
    site.run()
    site.put("20260101.csv", "id,v\n1,old\n", 1)
    site.run()
    assert site.rows() == [(1, "old"), (2, "other")]


def test_pruning_the_failed_part_of_a_rewrite_costs_no_row(site):
    site.feed(WITHDRAW)
    for number, part in enumerate("abc", 1):
        site.put(f"20260101_{part}.csv", f"id,v\n{number},old\n")
    site.run()
    remove(site, "20260101_c.csv")
    site.put("20260101_a.csv", "id,v\n1,new\n", 2)
    site.put("20260101_b.csv", "id,v\n3,new\nbad,new\n", 2)
    site.run(code=1)
    remove(site, "20260101_b.csv")
    site.project.run()
    assert site.rows() == [(1, "new"), (2, "old"), (3, "old")]
    site.put("20260101_a.csv", "id,v\n1,newer\n", 3)
    site.run()
    assert site.rows() == [(1, "newer")]


def test_a_part_that_was_restated_and_came_back_can_be_pruned(site):
    site.feed(WITHDRAW)
    site.put("20260101_a.csv", first := "id,v\n1,a\n2,a\n")
    site.run()
    remove(site, "20260101_a.csv")
    site.put("20260101_b.csv", "id,v\n1,b\n", 2)
    site.run()
    assert site.rows() == [(1, "b")]
    site.put("20260101_a.csv", first)
    site.run()
    remove(site, "20260101_a.csv", "20260101_b.csv")
    site.put("20260101_c.csv", "id,v\n3,late\n", 3)
    site.run()
    assert site.rows() == [(1, "b"), (2, "a"), (3, "late")]


def test_a_replaced_file_whose_revision_is_not_copied_yet_leaves_its_batch_incomplete(site):
    site.feed(REVISIONS + 'mode = "snapshot"')
    site.put("20260101.csv", "id,v\n1,old\n2,old\n")
    site.put("20260102_a.csv", "id,v\n1,wrong\n")
    site.put("20260102_b.csv", "id,v\n2,new\n")
    site.run()
    site.project.retract("f", "20260102_a.csv", reason="resent", replaced=True)
    site.put("20260102_a_v2.csv", "id,v\n1,new\n", 2)
    site.run(only="*_b.csv")
    assert site.rows() == [(1, "old"), (2, "new")]


def test_a_part_that_was_rolled_back_has_not_been_replaced(site):
    site.feed(WITHDRAW + "revision = '_v([0-9]+)'\nmode = 'snapshot'")
    site.put("20260101.csv", "id,v\n1,old\n2,old\n")
    site.put("20260102_a.csv", "id,v\n1,same\n")
    site.put("20260102_b.csv", "id,v\n2,new\n")
    for value, on in (("same", 2), ("mistake", 3), ("same", 2)):
        site.put("20260102_a_v2.csv", f"id,v\n1,{value}\n", on)
        site.run()
    site.project.retract("f", "20260102_a.csv", reason="wrong")
    assert site.rows() == [(1, "old"), (2, "new")]


def test_a_checkpoint_is_dropped_when_a_late_revision_changes_the_order_of_its_loads(site):
    site.feed(REVISIONS)
    site.put("20260101_a_v2.csv", "id,v\n1,a\n", 1)
    site.put("20260101_b.csv", "id,v\n1,b\n", 2)
    site.run()
    site.project.compact(history=False)
    site.put("20260101_a_v1.csv", "id,v\n1,late\n", 3)
    site.run()
    assert site.rows() == site.rows("select id, v from f_as_of('2026-02-01')") == [(1, "a")]


def test_a_checkpoint_is_dropped_when_a_batch_stops_being_a_snapshot(site):
    rule = BY_NAME + 'revision = "modified"\nmode = "window"\nwindow = "id"\nsnapshots = "*full*"\nscope = ["v"]'
    site.feed(rule)
    site.put("20260101.csv", "id,v\n1,a\n2,a\n")
    site.put("20260102_full.csv", "id,v\n2,a\n")
    site.run()
    site.project.compact(history=False)  # A stored past would be as stale as the checkpoint, and agree with it.
    site.put("20260102_part.csv", "id,v\n3,a\n", 2)
    site.project.extract()
    assert site.rows() == site.rows("select id, v from f_as_of('2026-02-01') order by id")


def test_a_part_that_was_only_listed_before_the_feed_had_suppliers_completes_its_batch(site):
    site.feed(rule := BY_NAME + 'mode = "snapshot"', source='"in/a/*.csv"')
    site.put("a/20260101.csv", "id,v\n1,old\n")
    site.put("a/20260102_a.csv", "id,v\n2,new\n")
    site.put("a/20260102_b.csv", "id,v\n3,new\n")
    site.run(only="20260101.csv")
    site.run(only="*_a.csv")
    site.feed(rule, source='"in/{supplier}/*.csv"')
    site.run()
    assert site.rows() == [(2, "new"), (3, "new")]


def test_a_batch_that_spanned_two_suppliers_is_complete_for_each(site):
    site.feed(rule := BY_NAME + 'mode = "snapshot"')
    site.put("a/20260101.csv", "id,v\n1,old\n")
    site.put("a/20260102.csv", "id,v\n2,new\n")
    site.put("b/20260102.csv", "id,v\n3,new\n")
    site.run()
    site.feed(rule, source='"in/{supplier}/*.csv"')
    assert site.rows() == [(2, "new"), (3, "new")]


def test_an_uncopied_part_holds_back_a_supplier_that_is_timed_in_its_own_way(site):
    own = '[feeds.f.suppliers.a]\nreceived_at = "%Y%m%d"'
    site.feed('key = ["id"]\nmode = "snapshot"', source='"in/{supplier}/*.csv"', more=own)
    site.put("a/20260101.csv", "id,v\n1,old\n")
    site.put("a/20260102_a.csv", "id,v\n2,new\n")
    site.run()
    site.put("a/20260102_b.csv", "id,v\n1,new\n")
    site.run(only="*_a.csv")
    assert site.rows() == [(1, "old"), (2, "new")]


def test_a_rewrite_with_no_rows_withdraws_nothing(site):
    site.feed(WITHDRAW)
    site.put("20260101_a.csv", "id,v\n1,old\n")
    site.put("20260101_b.csv", "id,v\n2,old\n")
    site.run()
    remove(site, "20260101_b.csv")
    site.put("20260101_a.csv", "id,v\n", 2)
    site.run()
    assert site.rows() == [(1, "old"), (2, "old")]


def test_a_replaced_part_is_no_part_of_its_batch_until_it_is_sent_again(site):
    site.feed(BY_NAME + 'snapshots = "*full*"')
    site.put("20260101.csv", "id,v\n1,old\n")
    site.put("20260102.csv", "id,v\n2,wrong\n")
    site.put("20260102_full.csv", "id,v\n2,new\n")
    site.put("20260102_full_b.csv", "id,v\n3,wrong\n")
    site.run()
    for name in ("20260102.csv", "20260102_full_b.csv"):
        site.project.retract("f", name, reason="resent", replaced=True)
    assert site.rows() == [(2, "new")]
    site.put("20260102_full_b.csv", "id,v\nbad,new\n", 2)
    site.run(code=1)
    assert site.rows() == [(1, "old"), (2, "new")]


def test_a_checkpoint_is_dropped_when_a_late_snapshot_makes_the_next_one_a_shrink(site):
    site.feed(BY_NAME + 'mode = "snapshot"\nscope = ["v"]\nhold_shrink = "40%"')
    site.put("20260101.csv", "id,v\n1,a\n2,a\n3,a\n")
    site.put("20260103.csv", "id,v\n1,a\n2,a\n")
    site.run()
    site.project.compact()
    site.put("20260102_a.csv", "id,v\n1,a\n2,a\n3,a\n4,a\n")
    site.run(code=1)
    assert [number for number, _ in site.rows()] == [1, 2, 3, 4]
    site.project.compact()
    site.put("20260102_b.csv", "id,v\n5,a\n")
    site.project.extract()
    assert [number for number, _ in site.rows()] == [1, 2]
    site.project.compact()
    site.run(code=1)
    assert [number for number, _ in site.rows()] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("scope", ["", 'scope = ["v"]'])
def test_hold_shrink_holds_a_snapshots_deletes_and_not_a_windows(site, scope):
    site.feed(BY_NAME + f'mode = "window"\nwindow = "id"\nsnapshots = "*full*"\nhold_shrink = "20%"\n{scope}')
    site.put("20260101_full.csv", "id,v\n1,a\n2,a\n3,a\n4,a\n")
    site.put("20260102.csv", "id,v\n1,a\n2,a\n3,a\n4,a\n")
    site.put("20260103.csv", "id,v\n1,a\n4,a\n")
    site.run()
    assert site.rows() == [(1, "a"), (4, "a")]
    site.put("20260104_full.csv", "id,v\n1,a\n")
    site.run(code=1)
    assert site.rows() == [(1, "a"), (4, "a")]


def test_an_empty_snapshot_stops_deleting_once_min_rows_is_raised(site):
    site.feed(BY_NAME + 'mode = "snapshot"\nmin_rows = 0')
    site.put("20260101.csv", "id,v\n1,old\n")
    site.put("20260102.csv", "id,v\n")
    site.run()
    site.feed(BY_NAME + 'mode = "snapshot"\nmin_rows = 1')
    assert site.rows() == [(1, "old")]
