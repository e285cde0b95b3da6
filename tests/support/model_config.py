"""The config that says what a model's feed is."""

import json


def _settings(rule):
    return {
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
        "window_span": rule.window_span,
        "hold_shrink": rule.hold_shrink and f"{rule.hold_shrink}%",
        "revision": rule.revision,
        "when_removed": "withdraw" if rule.withdraw else None,
        "columns.w.nullable": rule.w_may_be_null,
    }


_COLUMNS = """columns.id = { type = "int", nullable = true }
columns.g = { type = "string", nullable = true }
columns.w.type = "int"
columns.n = "int"
columns.v = "string"
hold.overlap = "off"  # These tiny files have the same bytes by chance.
"""


def _lines(settings):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())


def config_for(model):
    """A supplier's table has only what differs from the feed, with `false` for a setting that it takes back."""
    usual = _settings(model.rule)
    text = f'lake = "lake"\n[feeds.f]\nsource = "{model.source}"\n{_COLUMNS}'
    text += _lines({name: value for name, value in usual.items() if value is not None})
    text += _lines({f"keep.{name}": age for name, age in model.keep.items()})
    for supplier, rule in model.own_rules.items():
        own = {name: value for name, value in _settings(rule).items() if value != usual[name]}
        text += f"[feeds.f.suppliers.{supplier}]\n"
        text += _lines({name: False if value is None else value for name, value in own.items()})
    return text
