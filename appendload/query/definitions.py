"""Which step of the rule each of a feed's views is."""

from appendload.rule import Steps, name

STEP_OF_SUFFIX = {
    "": "current",
    "_as_of": "current",
    "_versions": "versions",
    "_history": "history",
    "_changes": "changes",
    "_rejects": "rejects",
    "_restatements": "restatements",
}


def _instant(parameter: str) -> str:
    """A time without an offset is in UTC, whatever the zone of the analyst's session."""
    text = f"({parameter})::varchar"
    has_zone = rf"regexp_matches({text}, ':\d\d(\.\d+)? ?[A-Za-z+-]')"
    return f"(case when {has_zone} then {text} else {text}::timestamp::varchar || '+00' end)::timestamptz"


def definition(steps: Steps, suffix: str) -> str:
    """The statement that creates a view, or a table macro if it takes times."""
    parameters = {"_as_of": "_t", "_changes": "_t1, _t2"}.get(suffix)
    if suffix == "_as_of":
        steps = steps.given(as_of=_instant("_t"))
    elif suffix == "_changes":
        earlier, later = (steps.given(as_of=_instant(moment)).select("current") for moment in ("_t1", "_t2"))
        steps = steps.bind(earlier=earlier, later=later)
    view, query = name(steps.feed_name + suffix), steps.select(STEP_OF_SUFFIX[suffix])
    if parameters:
        return f"create or replace macro {view}({parameters}) as table\n{query}"
    return f"create or replace view {view} as\n{query}"
