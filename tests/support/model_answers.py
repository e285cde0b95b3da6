"""Compares the views with what the model answers."""

from collections import Counter

import duckdb
import pytest

from support.model_config import config_for
from support.site import day


def _story_of(model, names):
    lines = [config_for(model)]
    for supplier in (supplier for name, supplier in model.suppliers.items() if name in names):
        for one, status in sorted(supplier.statuses().items(), key=lambda pair: supplier.place(pair[0])):
            file, marks = one.file, [one.outcome, *one.retractions, *one.sightings, *["restated"] * one.restated]
            marks += ["no raw copy"] * (not one.has_raw_copy)
            lines.append(f"{file.name} day {file.modified} {status} {marks} {file.text.split()[1:]}")
        lines.append(f"listed: {sorted(supplier.listed)}, erased: {sorted(supplier.erased)}")
    return "\n".join(lines)


def _assert_same(db, model, columns, view, answer):
    """`answer` gives the rows that one supplier should have."""
    query = f"select {columns}, {'_supplier' if model.has_suppliers else 'null'} from {view}"
    got = Counter(row for row in db.execute(query).fetchall() if row[-1] not in model.in_doubt)
    suppliers = {name: supplier for name, supplier in model.suppliers.items() if name not in model.in_doubt}
    expected = Counter((*row, name) for name, supplier in suppliers.items() for row in answer(supplier))
    extra, lacking = [*got - expected], [*expected - got]
    story = _story_of(model, {row[-1] for row in extra + lacking})
    assert not extra and not lacking, f"{view} has {extra}, and lacks {lacking}\n{story}"


def _on(number):
    return f"'{day(number).date()}'"


def assert_current_matches(db, model, as_of=None, where="true"):
    def current(supplier):
        return [(*row, name, number) for row, name, number in supplier.current(as_of or 99).values()]

    view = f"f_as_of({_on(as_of)})" if as_of else "f"
    _assert_same(db, model, "id, g, w, n, v, _file, _row", f"{view} where {where}", current)


def assert_statuses_match(db, model):
    def statuses(supplier):
        return [(one.recorded.file, one.file.modified, status) for one, status in supplier.statuses().items()]

    _assert_same(db, model, "file, day(modified_at), status", "deliveries", statuses)


def assert_loads_match(db, model):
    def versions(supplier):
        return [
            (*row, status == "superseded")
            for one, status in supplier.statuses().items()
            if status in ("loaded", "superseded") and supplier.outcome(one) == "load"
            for row in one.file.rows
            if row.id not in supplier.erased
        ]

    assert_statuses_match(db, model)
    assert_current_matches(db, model)
    _assert_same(db, model, "id, g, w, n, v, _superseded", "f_versions", versions)


def assert_history_matches(db, model):
    def history(supplier):
        return [(*row, since, until) for row, since, until in supplier.history()]

    _assert_same(db, model, "id, g, w, n, v, day(_valid_from), day(_valid_to)", "f_history", history)


def assert_views_match(db, model, draw):
    def net(supplier):
        return [(len(supplier.current()),)] * ("loaded" in supplier.statuses().values())

    assert_loads_match(db, model)
    first, second = draw.randint(1, 4), draw.randint(2, 6)
    assert_current_matches(db, model, as_of=first)
    changes = f"f_changes({_on(first)}, {_on(second)})"
    _assert_same(db, model, "_change, id, g, w, n, v", changes, lambda supplier: supplier.changes(first, second))
    if first == 1:  # It is the slowest view, so only some histories have it checked.
        _assert_same(db, model, "sum(new - deleted)", "f_restatements group by all having count(*) > 0", net)
    assert_history_matches(db, model)


def assert_views_match_from(horizon, db, model, draw):
    """For a feed whose history before that day has expired."""

    def history(supplier):
        spans = supplier.history()
        return [(*row, max(since, horizon), until) for row, since, until in spans if not until or until > horizon]

    assert_current_matches(db, model)
    first, second = horizon + draw.choice([0, 0, 1]), horizon + draw.randint(1, 3)
    assert_current_matches(db, model, as_of=first)
    changes = f"f_changes({_on(first)}, {_on(second)})"
    _assert_same(db, model, "_change, id, g, w, n, v", changes, lambda supplier: supplier.changes(first, second))
    _assert_same(db, model, "id, g, w, n, v, day(_valid_from), day(_valid_to)", "f_history", history)
    with pytest.raises(duckdb.Error, match="has expired"):
        db.execute(f"from f_as_of({_on(horizon - 1)})").fetchall()
