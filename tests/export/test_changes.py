"""Applying the changes since each cursor gives the view, or the job is told to start again."""

import base64
import json
import random
import struct
from collections import Counter

import pytest
from support.histories import SCALE, play, random_rule, themed_rule
from support.model import Model
from support.model_driver import Driver
from support.site import BY_NAME, day, ids

from appendload import DataError, UsageError, times
from appendload.ledger import Ledger, entry_set

pytestmark = pytest.mark.slow


class Job:
    """Keeps a copy of `f` from the changes alone."""

    def __init__(self, site):
        self.site, self.cursor, self.rows = site, None, []

    def poll(self):
        project = self.site.project
        found = project.changes("f", self.cursor)
        feed, rows = project._config.feed("f"), found["rows"].to_pylist()
        columns = [*feed.columns, *feed.supplier_column]
        key = feed.row_key if feed.key else columns
        for row in rows:
            same = [old for old in self.rows if all(old.get(column) == row[column] for column in key)]
            assert bool(same) == (row["_change"] != "insert") or not feed.key
            if row["_change"] == "delete":
                assert all(same[0].get(column) == row[column] for column in columns)
            if row["_change"] != "insert":
                self.rows.remove(same[0])
            if row["_change"] != "delete":
                self.rows.append(row)
        copy = Counter(tuple(row.get(column) for column in columns) for row in self.rows)
        assert copy == Counter(self.site.rows(f"select {', '.join(columns)} from f"))
        self.cursor = found["cursor"]
        return [tuple(row.values()) for row in rows]


@pytest.fixture
def job(site):
    site.feed()
    site.put("b.csv", "id,v,n\n1,b,7\n2,b,\n", on=5)
    site.run()
    job = Job(site)
    assert job.poll() == [("insert", 1, "b"), ("insert", 2, "b")]
    return job


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_the_changes_add_up_to_the_view_in_any_history(seed, site):
    draw = random.Random(f"changes {seed}")
    model = Model(themed_rule(draw, seed // 2) if seed % 2 else random_rule(draw))
    drive, job, rule_changed = Driver(site, model), Job(site), False

    def act(step, subject):
        nonlocal job, rule_changed
        drive(step, subject)
        rule_changed |= step == "rule"
        if step not in ("rule", "put", "remove") and draw.random() < 0.6:
            try:
                job.poll()
            except DataError as error:
                assert rule_changed and "Start again" in str(error)
                (job := Job(site)).poll()
            rule_changed = False

    play(draw, model, act, files=7)
    assert job.cursor


def test_late_files_retractions_and_compaction_are_all_seen(site, job):
    site.put("a.csv", "id,v\n1,late\n3,late\n", on=2)
    site.run()
    assert job.poll() == [("insert", 3, "late")]
    site.project.compact()
    assert job.poll() == []
    site.project.retract("f", "b.csv", reason="wrong")
    assert job.poll() == [("update", 1, "late"), ("delete", 2, "b")]


def test_an_added_column_arrives_as_updates_once_it_is_reprocessed(site, job):
    site.feed(columns='id = "int"\nv = "string"\nn = "int"')
    assert job.poll() == []
    site.project.reprocess()
    assert job.poll() == [("update", 1, "b", 7)]
    site.feed()  # The first load serves again, with no new entry.
    assert job.poll() == []


def test_a_change_reads_only_the_files_in_its_range(site):
    site.feed(BY_NAME)
    for number in range(1, 5):
        site.put(f"2026010{number}.csv", ids(number * 10, number * 10 + 1))
    site.run(compact=False)
    cursor = site.project.changes("f")["cursor"]
    site.put("20260105.csv", "id,v\n41,new\n")
    site.run(compact=False)
    # Its footer is still good, so only a query that reads its rows fails.
    [first] = site.lake.glob("f/data/received_at=2026-01-01/*")
    first.write_bytes(b"PAR1" + bytes(100) + first.read_bytes()[104:])
    assert site.project.changes("f", cursor)["rows"].to_pylist() == [{"_change": "update", "id": 41, "v": "new"}]
    with pytest.raises((DataError, UsageError)):
        site.project.changes("f")


@pytest.mark.parametrize(
    "change",
    [
        {"rule": 'key = ["id", "v"]'},
        {"rule": 'key = ["id"]\ndeleted_when = "v = \'b\'"'},
        {"columns": 'id = "float"\nv = "string"'},
        {"lake": '"another"'},
    ],
)
def test_what_cannot_be_exact_says_to_start_again(site, job, change):
    site.feed(**change)
    with pytest.raises(DataError, match="Start again"):
        job.poll()


def test_a_rule_that_reads_the_clock_has_no_cursor(site):
    site.feed('key = ["id"]\ndeleted_when = "id < year(current_date)"')
    with pytest.raises(DataError, match="depends on the clock"):
        site.project.changes("f", site.project.changes("f")["cursor"])


def test_the_cursor_is_written_only_after_the_rows(site, job):
    site.write("cursor", job.cursor)
    site.put("c.csv", "id,v\n2,=1+1\n", on=6)
    site.run()
    before, ask = site.stored(), ("changes", "f", "--since", "cursor", "--next", "cursor")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert site.start(*ask, stdout=full).wait() != 0
    assert (site.root / "cursor").read_text() == job.cursor
    site.call(*ask, "-o", "out.csv")
    assert (site.root / "out.csv").read_text() == "_change,id,v\nupdate,2,'=1+1\n"
    assert json.loads(site.call(*ask)[0]) == []
    site.write("cursor", job.cursor[:-50])
    assert "not a cursor" in site.call(*ask, code=2)[1]
    assert site.stored() == before


def test_a_set_from_format_2_is_found_again_though_its_loaders_clocks_differed(site):
    site.feed()
    draw, cells = random.Random(1), [0] * 256
    names = [f"{number:06x}.reconciled.json" for number in range(340)]
    for number, name in enumerate(names):
        written_at = times.iso(day(number / 100 if number < 300 else draw.uniform(-5, 12)))
        site.write(
            f"lake/f/ledger/{name}", json.dumps({"kind": "reconciled", "began_at": "2026", "written_at": written_at})
        )
    for name in names[:300]:
        entry_set._toggle(cells, entry_set._number(name))
    sketch = base64.b64encode(struct.pack(">256Q", *cells)).decode()
    named = entry_set.EntrySet.of(names[:300]).model_copy(update={"sketch": sketch})
    Ledger(site.project._lake, "f").log.start()
    assert sorted(named.find_in(Ledger(site.project._lake, "f"))) == names[:300]
    site.change_entries(lambda entry: entry["written_at"] != times.iso(day(0.07)) and entry)
    assert named.find_in(Ledger(site.project._lake, "f")) is None
