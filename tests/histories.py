"""Random rules and histories: late, repeated, overwritten, broken, half-copied and retracted files."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial

from model import File, Row, Rule
from site_ import day


def columns_for(rule):
    return f"""
id = {{ type = "int", nullable = true }}
g = {{ type = "string", nullable = true }}
w = {{ type = "int", nullable = {json.dumps(rule.w_may_be_null)} }}
n = "int"
v = "string"
"""


def random_rule(draw, before=None):
    """Every setting of the contract and the rule that can change an answer is drawn, and its default most often."""
    mode = draw.choice(["upsert", "upsert", "snapshot", "window", "window"])
    key = draw.choice([("id",), ("id",), ("id", "g"), ("id", "w"), ("id", "g", "w"), ()])
    snapshots = mode != "snapshot" and draw.random() < 0.45
    covers = snapshots or mode != "upsert"
    return Rule(
        by_path=before.by_path if before else draw.random() < 0.65,
        w_may_be_null=before.w_may_be_null if before else draw.random() < 0.5,
        key=key,
        mode=mode,
        scope=covers and draw.random() < 0.4,
        snapshots=snapshots,
        order_by=bool(key) and not covers and draw.random() < 0.45,
        tombstones=draw.random() < 0.4,
        despite_rejects=draw.random() < 0.2,
        min_rows=draw.choice([None, None, None, 0, 0, 2]),
        max_window=draw.choice([None, None, 1, 2]) if mode == "window" else None,
        max_bad_rows=draw.choice([0, 0, 0, 1, 1]),
        duplicate_keys=draw.choice(["fail", "fail", "last"]),
    )


def changed_rule(draw, rule):
    """Another rule altogether, or this one with just one setting changed."""
    other = random_rule(draw, rule)
    name = draw.choice(["key", "tombstones", "despite_rejects", "min_rows", "max_bad_rows", "duplicate_keys"])
    near = [replace(rule, **{name: getattr(other, name)})]
    if rule.mode != "snapshot" and not rule.order_by and (rule.mode == "window" or not rule.scope):
        near.append(replace(rule, snapshots=not rule.snapshots))
    return draw.choice([other, *(one for one in near if one.key or not one.order_by)])


def settings_for(rule):
    settings = {
        "received_at": "%Y%m%d" if rule.by_path else "modified",
        "key": rule.key,
        "mode": rule.mode,
        "window": "w" if rule.mode == "window" else None,
        "scope": ["g"] * rule.scope,
        "snapshots": "*full*" if rule.snapshots else None,
        "order_by": ["n"] * rule.order_by,
        "deleted_when": "nullif(v, 'y') = 'D'" if rule.tombstones else None,
        "cover_despite_rejects": rule.despite_rejects,
        "min_rows": rule.min_rows,
        "max_window": rule.max_window,
        "max_bad_rows": rule.max_bad_rows,
        "duplicate_keys": rule.duplicate_keys,
    }
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value is not None)


def random_file(draw, rule, earlier):
    name = f"2026010{draw.randint(1, 4)}{draw.choice(['', '', '_b', '_full', '_full'])}.csv"
    windows = [1, 2, 2, 3, 4] + [None] * rule.w_may_be_null
    values = ([1, 1, 2, 2, 3, None], ["a", "a", "b", None], windows, [1, 2, None], "xxyD")
    rows = tuple(Row(*map(draw.choice, values)) for _ in range(draw.choice([0, 1, 2, 3, 3, 4])))
    if draw.random() < 0.7:  # Most suppliers send a key once in a file.
        rows = tuple({row.id: row for row in rows}.values())
    file = File(name, draw.randint(1, 6), rows, draw.choice([0] * 7 + [1, 2]))
    if earlier and draw.random() < 0.5:
        old = draw.choice(earlier)
        again = replace(old, modified=max(old.modified + draw.choice([-1, 1, 2]), 1))
        corrected = replace(file, name=old.name, modified=old.modified + draw.randint(0, 2))
        return draw.choice([again, corrected, corrected, replace(file, rows=old.rows[: draw.randint(1, 4)])])
    return file


def play(draw, model, act=lambda *step: None, files=9):
    """Take the model through a history. `act` is told of each step, to do the same to a real lake."""
    sent, punctual = [], draw.random() < 0.3
    for number in range(1, draw.randint(3, files) + 1):
        file = random_file(draw, model.rule, sent)
        if punctual and number < 10:  # Most suppliers send each file after the one before.
            file = replace(file, name=f"2026010{number}{file.name[8:]}", modified=number)
        sent.append(file)
        model.supplier[file.name] = file
        act("put", file)
        step = draw.choice(["run"] * 5 + ["extract", "extract", "only", "only", "wait"])
        only = draw.choice(sent).name if step == "only" else None
        if draw.random() < 0.2:  # Another part turns up with it, and is left out of this run.
            part = replace(
                random_file(draw, model.rule, []), name=f"{file.name[:8]}_{'full_' * ('full' in file.name)}c.csv"
            )
            model.supplier[part.name] = part
            act("put", part)
            step, only = "only", file.name
        if step != "wait":
            model.extract(only)
            if step != "extract":
                model.load(only)
            act("extract" if step == "extract" else "run", only)
        if model.deliveries and draw.random() < 0.2:
            retracted = [one for one in model.deliveries if one.retractions[-1:] == ["retract"]]
            one = draw.choice(retracted * 4 + model.deliveries)
            one.retractions.append("restore" if one in retracted else "retract")
            act(one.retractions[-1], one)
        if draw.random() < 0.08:
            model.load(again=True)
            act("reprocess", None)
        if draw.random() < 0.45:
            act("compact", None)
        if draw.random() < 0.12:
            model.rule = changed_rule(draw, model.rule)
            act("rule", model.rule)


def _rows(db, query):
    return Counter(db.execute(query).fetchall())


def assert_current_matches(db, model):
    expected = Counter((*row, name, number) for row, name, number in model.current().values())
    assert _rows(db, "select id, g, w, n, v, _file, _row from f") == expected, story_of(model)


def story_of(model):
    return model.rule, [(one.file, one.outcome, one.retractions) for one in model.deliveries], model.listed


def assert_loads_match(db, model):
    got, story = partial(_rows, db), story_of(model)
    statuses = Counter((one.file.name, one.file.modified, model.status(one)) for one in model.deliveries)
    assert got("select file, day(modified_at), status from deliveries") == statuses, story
    assert_current_matches(db, model)
    kept = [one for one in model.deliveries if model.outcome(one) == "load" and model.counts(one)]
    versions = Counter((*row, model.status(one) == "superseded") for one in kept for row in one.file.rows)
    assert got("select id, g, w, n, v, _superseded from f_versions") == versions, story


def assert_views_match(db, model, draw):
    def rows(as_of):
        return Counter((*row, name, number) for row, name, number in model.current(as_of).values())

    def on(number):
        return f"'{day(number).date()}'"

    got, story = partial(_rows, db), story_of(model)
    assert_loads_match(db, model)
    first, second = draw.randint(1, 4), draw.randint(2, 6)
    assert got(f"select id, g, w, n, v, _file, _row from f_as_of({on(first)})") == rows(first), (first, story)
    assert got(f"from f_changes({on(first)}, {on(second)})") == Counter(model.changes(first, second)), story
    if first == 1:  # It is the slowest view, so only some histories have it checked.
        net = got("select coalesce(sum(new - deleted), 0) from f_restatements")
        assert [*net] == [(len(model.current()),)], story
    history = Counter((*row, since, until) for row, since, until in model.history())
    assert got("select id, g, w, n, v, day(_valid_from), day(_valid_to) from f_history") == history, story
