"""Holds against suppliers who know the truth. A seed replays its history."""

import random
from collections import Counter, defaultdict
from datetime import timedelta

import duckdb
import pytest
from support.histories import SCALE
from support.model_driver import view_file
from support.model_holds import COLUMNS, FIRST_DAY, RULES, Sent, Supplier, ordinary

DAYS = 12


def configure(site, kind):
    site.feed(f'{RULES[kind]}\nreceived_at = "%Y%m%d"', COLUMNS, source='"in/{supplier}/*.csv"')


def tables(db, view):
    found = defaultdict(list)
    for supplier, *row in db.execute(f"select _supplier, id, g, day, v from {view}").fetchall():
        found[supplier].append(tuple(row))
    return found


def assert_true(db, suppliers, days):
    for on in days:
        view = "f" if on == DAYS else f"f_as_of('{FIRST_DAY + timedelta(on - 1)}')"
        found = tables(db, view)
        for name, supplier in suppliers.items():
            assert Counter(found[name]) == Counter(supplier.truth[on]), (
                name,
                on,
                [file.slip for file in supplier.sent],
            )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SCALE))
@pytest.mark.parametrize("kind", RULES)
def test_the_table_is_always_the_last_true_one(site, kind, seed):
    """Files are copied as they come, and loaded in another order."""
    draw = random.Random(f"{kind} {seed}")
    suppliers = {f"s{number}": Supplier(kind, draw).live(DAYS) for number in range(12)}
    configure(site, kind)
    for is_correction in (False, True):
        for name, supplier in suppliers.items():
            for file in supplier.sent:
                if (file.slip == "cut correction") == is_correction:
                    site.put(f"{name}/{file.name}", file.text, file.on)
        site.project.extract()
    for share in draw.sample(range(3), 3):
        site.project.load(shard=(share, 3))
        site.project.compact()

    with site.project.connect() as db:
        assert_true(db, suppliers, range(1, DAYS + 1))
    with view_file(site) as db:
        assert_true(db, suppliers, [DAYS])
    with duckdb.connect(site.lake / "f/views.duckdb", read_only=True) as db:
        assert_true(db, suppliers, [7, DAYS])

    asked = {hold["supplier"] for hold in site.project.run().held}
    assert asked >= {name for name, supplier in suppliers.items() if supplier.sent[-1].slip}
    assert asked <= {name for name, supplier in suppliers.items() if any(file.slip for file in supplier.sent)}
    if kind == "snapshot":  # The next true file overtakes any slip.
        assert asked == {name for name, supplier in suppliers.items() if supplier.sent[-1].slip}


@pytest.mark.slow
@pytest.mark.parametrize("kind", RULES)
def test_ordinary_suppliers_need_nobody(site, kind):
    """A verdict depends only on what came before, so each file is judged here as it would have been on its day."""
    configure(site, kind)
    for seed in range(SCALE):
        for habit, (its_kind, rows_on) in ordinary(random.Random(seed)).items():
            for on in range(1, 41) if its_kind == kind else ():
                file = Sent(f"{FIRST_DAY + timedelta(on - 1):%Y%m%d}.csv", on, rows_on(on))
                site.put(f"{habit} {seed}/{file.name}", file.text, on)
    report = site.project.run()
    held = "status = 'held' or covers like '%held%'"
    assert site.rows(f"select file from deliveries where {held} order by all") == [] and report.held == []
