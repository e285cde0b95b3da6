"""`expire` leaves alone whatever may still have to be loaded."""

from support.expiry import KEEP, RULE, expire, history

from appendload.expire.plan import ExpiryPlan

STRICT = 'id = "int"\nv = { type = "string", isin = ["a"] }'


def test_pending_and_failed_deliveries_stay_loadable(site):
    site.feed(RULE, STRICT)
    site.put("01.csv", "id,v\n1,b\n")
    site.run(code=1)
    site.put("02.csv", "id,v\n2,a\n", on=2)
    site.project.extract()
    done = expire(site)
    assert (done["raw_copies"], done["reject_files"], done["unsettled"]) == (0, 0, 2)
    for path in site.root.glob("in/*"):
        path.unlink()
    site.feed(RULE)
    site.project.load()
    assert site.rows() == [(1, "b"), (2, "a")]
    assert expire(site)["raw_copies"] == 2


def test_a_retracted_failure_goes(site):
    site.feed(RULE, STRICT)
    site.put("01.csv", "id,v\n1,b\n")
    site.run(code=1)
    site.project.retract("f", "01.csv", reason="never meant for us")
    done = expire(site)
    assert (done["raw_copies"], done["unsettled"]) == (1, 0)


def test_a_failed_file_without_its_copy_loads_from_a_resend(site, monkeypatch):
    site.feed(RULE, STRICT)
    site.put("01.csv", "id,v\n1,b\n")
    site.run(code=1)
    with monkeypatch.context() as as_in_release_2:
        as_in_release_2.setattr(ExpiryPlan, "_find_unsettled", lambda *_: set())
        assert expire(site)["raw_copies"] == 1
    site.put("01.csv", "id,v\n1,b\n", on=2)
    site.run(code=1)
    assert expire(site)["raw_copies"] == 0
    site.feed(RULE)
    site.run()
    assert site.rows() == [(1, "b")] and site.project.verify(deep=True)["ok"]


def test_a_mistaken_key_that_was_not_reprocessed_drops_nothing(site):
    history(site, 'key = ["id", "v"]\n' + KEEP)
    site.feed(RULE)
    done = expire(site)
    assert (done["raw_copies"], done["rows"], done["unsettled"]) == (0, 0, 2)


def test_a_new_column_can_be_reprocessed_after_expire(site):
    site.feed(RULE + 'extra_columns = "ignore"')
    site.put("02.csv", "id,v,w\n1,a,wanted\n", on=2)
    site.run()
    site.feed(RULE, 'id = "int"\nv = "string"\nw = "string"')
    expire(site)
    site.project.reprocess()
    assert site.rows("select w from f") == [("wanted",)]


def test_a_file_whose_correction_failed_outranks_nothing(site):
    site.feed(RULE + 'received_at = "%Y%m%d"', STRICT)
    site.put("20260102.csv", "id,v\n1,a\n", on=2)
    site.put("20260103.csv", "id,v\n1,a\n", on=3)
    site.run()
    site.put("20260103.csv", "id,v\n2,b\n", on=4)
    site.run(code=1)
    assert expire(site)["rows"] == 0
    site.put("20260103.csv", "id,v\n2,a\n", on=5)
    site.run()
    assert site.rows() == [(1, "a"), (2, "a")]


def test_a_file_whose_deletes_are_held_can_still_be_retracted(site):
    site.feed(f'key = ["id"]\nmode = "snapshot"\nscope = ["v"]\n{KEEP}')
    for on, cut in ((1, 100), (2, 100), (3, 30)):
        rows = [f"{number},a\n" for number in range(cut)] + [f"{number},b\n" for number in range(100, 200)]
        site.put(f"{on}.csv", "id,v\n" + "".join(rows), on=on)
    site.run(code=1)
    assert expire(site)["unsettled"] == 1
    site.project.retract("f", "3.csv", reason="It is cut short")
    assert site.rows("select count(*), min(_file), max(_file) from f") == [(200, "2.csv", "2.csv")]
