"""A random history in a real lake, with erasures in it. The model keeps every row, and only hides the erased ids."""

import random
from dataclasses import replace

from histories import play, random_rule, themed_rule
from model import Model
from model_answers import assert_views_match
from model_driver import Driver, view_file

# The gaps that erased records leave have only the window and the scope of their time, so those stay as they are.
_CHANGES = {"tombstones": [False, True], "despite_rejects": [False, True], "max_bad_rows": [0, 1], "min_rows": [None, 0, 2]}


def erase_an_id(draw, site, model):
    """Returns how many stored rows had it."""
    name, supplier = draw.choice([(name, one) for name, one in model.suppliers.items() if one.deliveries])
    ids = [row.id for one in supplier.deliveries for row in one.file.rows if row.id]
    chosen = draw.choice(ids or [1])
    request = {"id": chosen} | ({"_supplier": name} if name else {})
    receipt = site.project.erase("f", request, reason="asked", allow_large=True)
    assert receipt["finished"], receipt
    supplier.erased.add(chosen)
    return ids.count(chosen)


def play_with_erasures(seed, site):
    """Returns what happened, as counts."""
    draw = random.Random(f"erase {seed}")
    model = Model(themed_rule(draw, seed // 2) if seed % 2 else random_rule(draw))
    history, erased = play(draw, model, Driver(site, model), files=5), 0
    if not model.deliveries:
        history.do("run")
    for _ in range(draw.choice([1, 1, 2])):
        erased += erase_an_id(draw, site, model)
        for _ in range(draw.randint(0, 3)):
            history.advance()
    if draw.random() < 0.4:
        name = draw.choice(list(_CHANGES))
        model.rule = replace(model.rule, **{name: draw.choice(_CHANGES[name])})
        model.configure(model.rule, model.own_rules, model.source)
        history.act("rule", None)
    if draw.random() < 0.5:
        history.do("reprocess")
    with view_file(site) if seed % 3 == 2 else site.project.connect() as db:
        assert_views_match(db, model, draw)
    report = site.project.verify(deep=True)
    assert report["ok"], report
    return {"erased rows": erased}
