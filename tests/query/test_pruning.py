"""A supplier who only prunes never costs a row, in whatever order its files go and whenever a run looks."""

import random
from collections import Counter

import pytest
from support.histories import SCALE, crowd, themed_rule
from support.in_memory import groups_in_memory
from support.site import BY_NAME

from appendload.rule import open_duckdb


@pytest.mark.parametrize("seed", range(2 * SCALE))
@pytest.mark.slow
def test_pruning_among_late_parts_costs_no_row(site, seed):
    """Each part has keys of its own. Many suppliers share the runs, so that each run tries many moments."""
    draw, keyed = random.Random(seed), seed % 2 == 0
    rule = BY_NAME if keyed else 'received_at = "%Y%m%d"\n'
    site.feed(rule + 'when_removed = "withdraw"\nrevision = "_v([0-9]+)"\n', source='"in/{supplier}/*.csv"')
    offered, copied = {f"s{number}": {} for number in range(6)}, set()
    for today in range(1, 11):
        for supplier, files in offered.items():
            for name in draw.sample(sorted(files), min(len(files), draw.choice([0, 0, 1, 1, 9]))):
                del files[name]
                (site.root / "in" / name).unlink()
            if draw.random() < 0.6:
                name = f"{supplier}/2026010{draw.choice('112')}_{draw.choice('abc')}{today}.csv"
                files[name] = [(today * 10 + number, supplier) for number in range(draw.randint(1, 3))]
                site.put(name, "id,v\n" + "".join(f"{key},{value}\n" for key, value in files[name]), today)
        if today == 10 or draw.random() < 0.4:
            draw.choice([site.project.run, site.project.run, site.project.extract])()
            copied.update(row for files in offered.values() for rows in files.values() for row in rows)
    site.run()
    assert site.entries("seen") and sorted(site.rows()) == sorted(copied)


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_pruning_after_any_history_changes_no_row(seed):
    def current():
        with open_duckdb(threads=1) as db:
            [group] = groups_in_memory(db, model, draw)
            query = group.steps.bind(loaded_rows=group.rows_of(group.loaded)).select("current")
            return Counter(db.execute(f"select _supplier, _delivery, _row from ({query})").fetchall())

    draw = random.Random(f"pruning {seed}")
    model = crowd(draw, themed_rule(draw, 6 + seed % 2), 40)
    model.do("run")
    model.do("run")  # A withdrawal can leave a version to load that was a repeat until then.
    before = current()
    for supplier in model.suppliers.values():
        for file in draw.sample(sorted(supplier.offered), len(supplier.offered)):
            del supplier.offered[file]
            if draw.random() < 0.6:
                supplier.do("run", None, model.record)
    assert current() == before
