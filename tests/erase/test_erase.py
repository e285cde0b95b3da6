"""An erased person is nowhere in the lake and stays away, and nobody else's rows change."""

import gzip

import pytest
from support.faults import Crash, faulty_project
from support.people import ANN, HERS, PEOPLE, erase, everywhere, ids_in, in_view_file, people
from support.stored_bytes import holding

from appendload import DataError, UsageError
from appendload.store import Denied

pytestmark = pytest.mark.slow


def test_she_is_nowhere_and_the_rest_is_as_it_was(site):
    everywhere(site)
    site.project.retract("f", "c.csv", reason=f"{ANN} complained")
    site.project.restore("f", "c.csv")
    others = "from f_versions where id <> 1 order by all"
    before = site.stored(), site.statuses(), site.rows(others)
    tried = erase(site, dry_run=True)
    assert site.stored() == before[0]

    done = erase(site)
    assert done["finished"] and done["keys"] == 1 and done["rewritten"] == tried["rewritten"]
    assert ANN not in str(done)
    assert holding(site.lake, *HERS) == []
    assert (site.statuses(), site.rows(others)) == before[1:]
    assert ids_in(site, "everyone") == [2, 3, 4]
    assert site.project.verify(deep=True, rebuild=True)["ok"]

    site.feed('key = ["id"]\nmax_bad_rows = 1', PEOPLE + '\nphone = { type = "string", optional = true }')
    site.project.run()
    site.project.reprocess()
    assert site.rows("select id, phone, _row from f order by id") == [
        (2, "555-0202", 2),
        (3, None, 2),
        (4, None, 2),
        (5, None, 2),
    ]
    assert ("d.csv", "failed") in site.statuses() and holding(site.lake, *HERS) == []


def test_a_later_file_is_never_stored_with_her(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "7,before@example.org,1", "2,bo@example.org,1"))
    site.run()
    erase(site)
    site.put("b.csv", people("1,555-0101,2", f"7,{ANN.title()},2", "3,cy@example.org,2"), on=2)

    def watch(name, arguments, call):
        result = call()
        assert name != "upload" or not [p for p in holding(site.lake, ANN, "555-0101") if ".tmp" not in p.parts]
        return result

    assert faulty_project(site, watch).run().exit_code == 0
    assert ids_in(site) == [2, 3, 7]  # Only a person can say that key 7 is hers too.
    site.project.erase("f", keys_in="b.csv", reason="the same person", allow_large=True)
    assert ids_in(site) == [2, 3]
    assert holding(site.lake, *HERS) == [] and site.project.verify(deep=True)["ok"]
    settled = site.stored()
    assert not site.run().outcomes and site.stored() == settled


@pytest.mark.parametrize(
    ("rule", "last"),
    [
        ('mode = "window"\nwindow = "n"', [f"1,{ANN},1", "3,cy@example.org,3"]),
        ('mode = "snapshot"', [f"1,{ANN},1"]),
        ('mode = "snapshot"\nscope = "n"', [f"1,{ANN},2"]),
    ],
)
@pytest.mark.parametrize("erased_first", [False, True])
def test_what_her_row_covered_stays_covered(site, rule, last, erased_first):
    site.feed(f'key = ["id"]\n{rule}', PEOPLE)
    site.put("a.csv", people("2,bo@example.org,2"))
    site.run()
    script = site.project.views()
    if erased_first:
        erase(site, [{"email": ANN}, {"id": 1}])
    site.put("b.csv", people(*last), on=2)
    site.run()
    erase(site)
    left = [3] * (len(last) - 1)
    assert ids_in(site) == in_view_file(script) == left
    site.project.compact()
    assert ids_in(site) == left and ids_in(site, "f_as_of('2026-01-01')") == [2]
    site.feed(f'key = ["id"]\nmax_bad_rows = 1\n{rule}', PEOPLE)
    site.project.reprocess()
    assert ids_in(site) == in_view_file(site.project.views()) == left
    assert site.project.verify(deep=True, rebuild=True)["ok"] and holding(site.lake, ANN) == []


def test_a_batch_that_her_bad_row_held_back_still_deletes_nothing(site):
    site.feed('key = ["id"]\nmode = "snapshot"\nmax_bad_rows = 1', PEOPLE)
    site.put("a.csv", people("2,bo@example.org,2"))
    site.put("b.csv", people(f"1,{ANN},bad", "3,cy@example.org,3"), on=2)
    site.run()
    script = site.project.views()
    erase(site)
    site.project.reprocess(all=True)
    assert ids_in(site) == [2, 3] and in_view_file(script, "select _row from f_rejects") == []


def test_a_scope_that_is_the_person_is_not_kept(site):
    site.feed('key = ["id"]\nmode = "snapshot"\nscope = "email"', PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    site.run()
    erase(site)
    site.project.reprocess(all=True)
    assert ids_in(site) == [2] and holding(site.lake, ANN) == []


def test_someone_elses_good_record_stays_and_is_named(site):
    site.feed("", PEOPLE)
    site.put("a.csv", f"id,email,n,note\n1,{ANN},1,\n2,jo.{ANN},1,\n3,cy@example.org,1,friend of {ANN}\n")
    site.run()
    assert [(one["file"], one["line"]) for one in erase(site)["mentions"]] == [("a.csv", 4)]
    assert ids_in(site) == [2, 3]


def test_an_id_is_one_suppliers(site):
    site.feed(columns=PEOPLE, source='"in/{supplier}/*"')
    site.put("acme/a.csv", people(f"1,{ANN},1"))
    site.put("brix/a.csv", people("1,bo@example.org,1"))
    site.run()
    with pytest.raises(UsageError, match="Add _supplier=NAME"):
        erase(site, {"id": 1})
    erase(site, {"id": 1, "_supplier": "acme"})
    for supplier in ("acme", "brix"):
        site.put(f"{supplier}/b.csv", people("1,new@example.org,2"), on=2)
    site.run()
    assert site.rows("select _supplier, n from f_versions order by n") == [("brix", 1), ("brix", 2)]


def test_what_cannot_be_meant_is_refused_and_nothing_is_written(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(*(f"{number},p{number}@example.org,1" for number in range(30))))
    site.run()
    before = site.stored()
    for values, reason, message in [
        ({"mail": ANN}, "r", "no column"),
        ({"email": " "}, "r", "is empty"),
        ({"id": "x"}, "r", "value of id"),
        ({"n": 1}, "r", "--allow-large"),
        ({"email": ANN}, "", "Give a reason"),
        ({"email": ANN}, f"asked by {ANN}", "The reason has a value"),
        (None, None, "nothing to resume"),
    ]:
        with pytest.raises(UsageError, match=message):
            site.project.erase("f", values, reason=reason)
    assert site.stored() == before
    assert erase(site, {"n": 1}, allow_large=True)["keys"] == 30 and ids_in(site) == []


def test_a_list_of_requests_is_one_erasure(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(*(f"{number},p{number}@example.org,1" for number in range(30))))
    site.run()
    site.write("requests.csv", "email\n" + "".join(f"p{number}@example.org\n" for number in range(2, 31)))
    out, _ = site.call("erase", "f", "--from", "requests.csv", "--reason", "March")
    assert "Request 29 matched no row" in out and "example.org" not in out
    assert ids_in(site) == [0, 1] and len(site.entries("erase")) == 1 and len(site.entries("rewrite")) == 2


def test_a_file_that_cannot_be_read_is_named_and_dropped_only_if_asked(site):
    site.feed(columns=PEOPLE)
    site.put("cut.csv.gz", gzip.compress(people(f"1,{ANN},1", *(f"{n},p{n},1" for n in range(2, 999))).encode())[:-40])
    site.run(code=1)
    done = erase(site)
    assert not done["finished"] and [one["file"] for one in done["unreadable"]] == ["cut.csv.gz"]
    assert "--drop-unreadable" in site.project.verify()["feeds"][0]["unfinished_erasure"]
    assert "erasure" in site.findings()
    assert site.project.erase("f", drop_unreadable=True)["finished"]
    assert not list(site.lake.glob("f/raw/*/*")) and "no raw copy" in site.error()
    assert site.project.verify(deep=True, repair=True)["ok"] and "erasure" not in site.findings()


def test_repair_does_not_fetch_her_again(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    site.run()
    erase(site)
    next(site.lake.glob("f/data/*/*")).unlink()
    [feed] = site.project.verify(deep=True, repair=True)["feeds"]
    assert [one["repaired"] for one in feed["damage"]] == [True] and ids_in(site) == [2]
    site.run()  # It checks what the repair wrote.
    assert site.project.verify(deep=True)["ok"]
    next(site.lake.glob("f/raw/*/*")).unlink()
    assert not site.project.verify(repair=True)["ok"] and holding(site.lake, ANN) == []


def test_a_renamed_column_still_keeps_her_out_and_a_dropped_one_is_refused(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people("2,bo@example.org,2"))
    site.run()
    erase(site)
    site.put("b.csv", people(f"1,{ANN},1"), on=2)
    site.feed(columns='id = "int"\nn = "int"')
    with pytest.raises(UsageError, match="Declare it again"):
        site.run()
    site.feed(columns='id = "decimal(9,2)"\nmail = { type = "string", aliases = ["email"] }\nn = "int"')
    site.run()
    assert ids_in(site) == [2] and holding(site.lake, ANN) == []


@pytest.mark.parametrize("racer", ["run", "compact", "materialize"])
def test_what_raced_the_erasure_is_reported_and_cleaned_by_the_next_run(site, racer):
    site.feed(columns=PEOPLE, more="[tables.everyone]")
    site.write("views/everyone.sql", "select id, email from f")
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    site.put("b.csv", people("2,bo@example.org,3"), on=2)
    site.run()
    site.put("c.csv", people(f"1,{ANN},3", "3,cy@example.org,3"), on=3)
    raced = []

    def erase_first(name, arguments, call):
        if name == "upload" and not raced:
            raced.append(erase(site))
        return call()

    getattr(faulty_project(site, erase_first), racer)()
    assert raced[0]["finished"]
    if racer != "run":  # That one meets the erasure when it commits, and cleans up after itself.
        assert holding(site.lake, ANN) and not site.project.verify()["ok"]
        site.run()
    assert holding(site.lake, ANN) == [] and site.project.verify(deep=True, rebuild=True)["ok"]
    assert ids_in(site, "everyone") == [2, 3]


def test_a_loader_that_may_not_delete_hides_her_and_says_what_is_left(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people("7,before@example.org,1", "2,bo@example.org,2"))
    site.run()

    def refuse(name, arguments, call):
        if name == "delete" and "/cache/" not in arguments[0]:
            raise Denied("no")
        return call()

    def stop_once_recorded(name, arguments, call):
        result = call()
        if name == "create" and ".erase." in arguments[0]:
            raise Crash
        return result

    with pytest.raises(Crash):
        faulty_project(site, stop_once_recorded).erase("f", {"email": "before@example.org"}, reason="request 12")
    report = faulty_project(site, refuse).run()
    assert report.exit_code == 0 and any("erase f --resume" in warning for warning in report.warnings)
    assert ids_in(site) == [2] and not site.project.verify()["ok"]
    assert site.project.erase("f")["finished"] and holding(site.lake, *HERS) == []


def test_a_job_with_a_cursor_is_told_to_start_again(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    site.run()
    cursor = site.project.changes("f")["cursor"]
    erase(site)
    with pytest.raises(DataError, match="erased"):
        site.project.changes("f", cursor)
    cursor = site.project.changes("f")["cursor"]
    site.put("b.csv", people(f"1,{ANN},2", "2,bo@example.org,3"), on=2)
    site.run()
    assert site.project.changes("f", cursor)["rows"]["id"].to_pylist() == [2]


@pytest.mark.parametrize("has_expired", [False, True])
def test_asking_again_finds_her_under_a_columns_new_alias(site, has_expired):
    rule, renamed = 'key = ["id"]\nkeep.raw = "1d"', 'id = "int"\nmail = { type = "string", optional = true%s }'
    site.feed(rule, 'id = "int"\nemail = "string"')
    site.put("a.csv", f"id,email\n1,{ANN}\n2,bo@example.org\n")
    site.run()
    if has_expired:
        site.project.expire()
    site.feed(rule, renamed % "")
    assert erase(site, {"mail": ANN})["finished"] != has_expired
    site.feed(rule, renamed % ', aliases = ["email"]')
    assert erase(site, {"mail": ANN})["finished"] and ids_in(site) == [2] and holding(site.lake, ANN) == []


def test_a_message_goes_if_nothing_shows_whose_cell_it_quotes(site):
    site.feed('key = ["id"]\nkeep = { raw = "1d", history = "1d" }', PEOPLE)
    site.put("a.csv", people(f"1,{ANN},her-secret"))
    site.put("b.csv", people(f"1,{ANN},1", "2,bo@example.org,1"), on=2)
    site.run(code=1)
    site.project.retract("f", "a.csv", reason="It is broken")
    site.project.expire()
    assert erase(site)["finished"] and holding(site.lake, "her-secret") == []


def test_a_reason_that_names_her_later_leaves_the_packs_too(site):
    site.feed(columns=PEOPLE)
    for number in range(10):
        site.put(f"{number}.csv", people(f"{number},{ANN if number == 1 else 'bo@example.org'},1"))
    site.run()
    erase(site)
    site.project.retract("f", "2.csv", reason=f"{ANN} complained")
    site.project.compact()
    packs = list(site.lake.glob("f/cache/*/ledger-*"))
    assert packs and erase(site)["finished"] and not any(pack.exists() for pack in packs)
    assert holding(site.lake, ANN) == []


def test_a_load_after_a_checkpoint_that_has_only_her_leaves_the_view_working(site):
    site.feed(columns=PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,1"))
    site.put("b.csv", people("3,cy@example.org,1"))
    site.run()
    erase(site)
    site.project.compact()
    site.put("c.csv", people(f"1,{ANN},2"), on=2)
    site.run()
    assert ids_in(site) == [2, 3]
