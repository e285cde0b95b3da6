"""Which step of the rule each of a feed's views is."""

from collections.abc import Iterable

from appendload.config import Config
from appendload.rule import Steps, literal, name, union_of
from appendload.text import counted

STEP_OF_SUFFIX = {
    "": "current",
    "_as_of": "current",
    "_versions": "versions",
    "_history": "history",
    "_changes": "changes",
    "_rejects": "rejects",
    "_restatements": "restatements",
}
PARAMETERS = {"_as_of": ["_t"], "_changes": ["_t1", "_t2"]}
"""Of those that are table macros."""


def _instant(parameter: str) -> str:
    """A time without an offset is in UTC, whatever the zone of the analyst's session."""
    text = f"({parameter})::varchar"
    has_zone = rf"regexp_matches({text}, ':\d\d(\.\d+)? ?[A-Za-z+-]')"
    return f"(case when {has_zone} then {text} else {text}::timestamp::varchar || '+00' end)::timestamptz"


def keeping_hints(query: str) -> str:
    """The query, in a form that keeps its `materialized` hints when it is stored in a DuckDB 1.x file.

    Without them, DuckDB 1.x reads the ledger dozens of times in one query: slowly, and not at one moment.
    """
    return f"select * from query({literal(query)})"


def _at(steps: Steps, moments: list[str]) -> Steps:
    if len(moments) == 2:
        earlier, later = (steps.given(as_of=moment).select("current") for moment in moments)
        return steps.bind(earlier=earlier, later=later)
    return steps.given(as_of=moments[0]) if moments else steps


def deliveries_of(groups: Iterable[Steps], config: Config) -> str:
    """The SELECT of the view `deliveries`. It has `_supplier` if any feed has suppliers."""
    return union_of([steps.given(with_supplier_column=config.has_suppliers).select("deliveries") for steps in groups])


def definition(groups: list[Steps], suffix: str, *, stored: bool = False, deferred: bool = False) -> str:
    """The statement that creates a view, or a table macro if it takes times.

    `stored` is for a database file. One that is `deferred` is not parsed or bound until it is used.
    """
    view, step = groups[0].feed_name + suffix, STEP_OF_SUFFIX[suffix]
    if parameters := PARAMETERS.get(suffix):
        return (_deferred_macro if stored or deferred else _macro)(view, parameters, groups, step)
    query = union_of([steps.select(step) for steps in groups])
    return view_definition(name(view), keeping_hints(query) if stored else query, deferred)


def _macro(view: str, parameters: list[str], groups: list[Steps], step: str) -> str:
    query = union_of([_at(steps, list(map(_instant, parameters))).select(step) for steps in groups])
    return f"create or replace macro {name(view)}({', '.join(parameters)}) as table\n{query}"


def _deferred_macro(view: str, parameters: list[str], groups: list[Steps], step: str) -> str:
    """Its query is text, which DuckDB cannot bind before the call since it depends on the parameter `_nothing`.

    A macro's arguments do not reach into text, but its common table expressions do.
    """
    asked = ", ".join(f"{_instant(parameter)} as at{parameter}" for parameter in parameters)
    moments = [f"(select at{parameter} from _asked)" for parameter in parameters]
    query = union_of([_at(steps, moments).select(step) for steps in groups])
    too_many = literal(f"{view} takes {counted(len(parameters), 'time')}.")
    refusal = f"select error({too_many})"
    return (
        f"create or replace macro {name(view)}({', '.join(parameters)}, _nothing := null) as table\n"
        f"with _asked as (select {asked})\n"
        f"select * from query(case when _nothing is null then {literal(query)} else {literal(refusal)} end)"
    )


def view_definition(view: str, query: str, deferred: bool) -> str:
    if deferred:
        return f"create or replace view {view} with (defer_binding) as\n{keeping_hints(query)}"
    return f"create or replace view {view} as\n{query}"
