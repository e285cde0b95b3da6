"""`F` in Spark SQL: the same steps of `views/`, translated, over Spark's own readers."""

import re
from typing import ClassVar

import duckdb
import sqlglot
from sqlglot import exp
from sqlglot.dialects.spark import Spark

from appendload.config import Config, Feed
from appendload.errors import UsageError
from appendload.ledger import FIELDS, Ledger, deliveries
from appendload.ledger.statuses import ledger_steps
from appendload.query.older_contracts import projection, row_types, stored_columns
from appendload.query.scans import Types, no_rows
from appendload.rule import Step, Steps, column_types, groups_of, literal, name, scratch_cursor, union_of
from appendload.store import Lake

_HEADING = """\
-- Written by `appendload views --dialect spark`. Spark lists the files when a view is made, so run this script again
-- to see later loads. Write it again after changing the config.
set spark.sql.session.timeZone = UTC
;
"""
_AFTER_FORGETTING = {"has_removed_rows": True, "may_have_expired": True}
_STEPS_OF_HOLDS = (
    "file_versions",
    "replacements",
    "version_holds",
    "standing_files",
    "file_holds",
    "file_statuses",
    "batch_holds",
)
_OTHER_NAMES = {"error": "raise_error", "epoch_us": "unix_micros", "list_extract": "element_at"}


class _SparkWriter(Spark.Generator):  # type: ignore[misc,valid-type]
    """Leaves each step's own WITH clause inside it. Moved to the top, their names would clash."""

    EXPRESSIONS_WITHOUT_NESTED_CTES: ClassVar[set[type[exp.Expression]]] = set()


def _regexp_replace(node: exp.RegexpReplace) -> exp.Expression:
    """Spark writes a group as `$1`, and always replaces every match."""
    text = node.this.transform(_in_sparks_terms)
    pattern, replacement = node.expression.name, node.args["replacement"].name.replace("\\1", "$1")
    if not node.args.get("modifiers"):
        pattern, replacement = f"(?s)\\A(.*?)(?:{pattern})", f"$1{replacement}"
    return exp.Anonymous(this="regexp_replace", expressions=[text, *map(exp.Literal.string, (pattern, replacement))])


def _in_sparks_terms(node: exp.Expression) -> exp.Expression:
    """What sqlglot leaves as it is, though Spark lacks it."""
    if isinstance(node, exp.Filter) and isinstance(node.parent, exp.Window):
        aggregate = node.this.copy()
        aggregate.set("this", exp.If(this=node.expression.this, true=aggregate.this, false=exp.null()))
        return aggregate  # type: ignore[no-any-return]
    if isinstance(node, exp.RegexpReplace):
        return _regexp_replace(node)
    if isinstance(node, exp.RegexpFullMatch):
        return exp.RegexpLike(this=node.this, expression=exp.Literal.string(f"\\A(?:{node.expression.name})\\z"))
    if isinstance(node, exp.Anonymous) and node.name.lower() == "to_seconds":
        return exp.Anonymous(this="make_dt_interval", expressions=[*map(exp.Literal.number, "000"), *node.expressions])
    if isinstance(node, exp.DataType) and node.is_type("int128"):
        return exp.DataType.build("decimal(38, 0)")
    if isinstance(node, exp.Anonymous) and node.name.lower() in _OTHER_NAMES:
        node.set("this", _OTHER_NAMES[node.name.lower()])
    return node


def _translated(sql: str) -> str:
    tree = sqlglot.parse_one(sql, "duckdb").transform(_in_sparks_terms)
    for step in tree.find_all(exp.CTE):
        step.set("materialized", None)
    writer = _SparkWriter(dialect="spark", pretty=True, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    return str(writer.generate(tree))


def _files(view: str, types: Types, form: str, **options: str) -> str:
    columns = ", ".join(f"{_translated(name(c))} {_spark_type(kind)}" for c, kind in types.items())
    settings = ", ".join(f"{option} {_translated(literal(value))}" for option, value in options.items())
    return f"create or replace temporary view {view} ({columns})\nusing {form} options ({settings})"


class _SmallSteps:
    """Spark plans even a cached view's SQL at each use. That runs out of memory, so variables keep the rows."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db  # It has an empty table for each view, and so can tell the types of the next.
        self.statements: list[str] = []

    def declare(self, view: str, query: str) -> None:
        self._db.execute(f"create or replace temp table {view} as {query} limit 0")

    def work_out(self, view: str, query: str) -> str:
        """Returns a query for its rows. The parts that a step marks as materialized are worked out first."""
        tree = sqlglot.parse_one(query, "duckdb")
        parts = (part for part in tree.find_all(exp.CTE) if part.parent_select is not tree)
        marked = sorted((part for part in parts if part.args.get("materialized")), key=_place_in_text)
        for number, part in enumerate(marked):
            part.set("this", sqlglot.parse_one(self.keep(f"{view}_{number}", _standing_alone(part))))
        return self.keep(view, tree.sql("duckdb") if marked else query)

    def keep(self, view: str, query: str, like: str | None = None) -> str:
        """`like` has the same columns, for a query that DuckDB cannot run."""
        self.declare(view, f"select * from ({like or query})")
        types = column_types(self._db, f"select * from {view}")
        fields = ", ".join(f"`{column}`: {_spark_type(kind)}" for column, kind in types.items())
        columns = ", ".join(f"`{column}`" for column in types)
        self.statements += [
            f"drop view if exists {view}",
            f"declare or replace variable {view}_rows array<struct<{fields}>>",
            f"set variable {view}_rows = (select collect_list(struct({columns})) from (\n{_translated(query)}\n))",
            f"create or replace temporary view {view} as select inline({view}_rows)",
        ]
        return f"select * from {view}"


def _place_in_text(part: exp.CTE) -> int:
    return int(part.args["alias"].this.meta["start"])


def _standing_alone(part: exp.CTE) -> str:
    """A part's query, with the earlier ones that it can see."""
    query, around = part.this.sql("duckdb"), part.parent
    while around:
        if earlier := [other for other in getattr(around, "ctes", ()) if _comes_before(other, part)]:
            query = f"with {', '.join(other.sql('duckdb') for other in earlier)} select * from ({query})"
        around = around.parent
    return str(query)


def _comes_before(other: exp.CTE, part: exp.CTE) -> bool:
    return _place_in_text(other) < _place_in_text(part) and not any(node is part for node in other.walk())


def _spark_type(kind: str) -> str:
    return exp.DataType.build(kind, "duckdb").transform(_in_sparks_terms).sql("spark")


def _statements(lake: Lake, feed_name: str, feed: Feed, db: duckdb.DuckDBPyConnection) -> list[str]:
    ledger, stem = Ledger(lake, feed_name), f"_appendload_{feed_name.encode().hex()}"
    known = [delivery for delivery in deliveries(ledger, feed) if delivery.contract]
    if not known:
        raise UsageError(f"Feed {feed_name} has no loads yet, and Spark cannot read a folder that is not there.")
    folder = re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", re.sub("^s3:", "s3a:", lake.store.url)) + lake.folder_of(feed_name)
    # The ledger is listed first. Objects are written before their entries, so all that it names are then found.
    made = [_files(f"{stem}_entries", FIELDS, "json", path=f"{folder}/ledger/{ledger.log.glob}", mode="FAILFAST")]
    stored = {
        contract: stored_columns(ledger, feed, contract)
        for contract in sorted({str(delivery.contract) for delivery in known})
    }
    for contract, columns in stored.items():
        glob = {"path": f"{folder}/data", "recursiveFileLookup": "true", "pathGlobFilter": f"*-{contract}-*.parquet"}
        made.append(_files(f"{stem}_{contract}", row_types(columns), "parquet", **glob))

    def rows_named(column: str, condition: str) -> Step:
        named, parts, found = f"select split_part({column}, '/', -1) as _object from statuses where {condition}", [], []
        for contract, columns in stored.items():
            rows = f"(select *, split_part(input_file_name(), '/', -1) as _object from {stem}_{contract})"
            parts.append(f"select {projection(feed_name, feed, columns)} from {rows} where _object in ({named})")
            found.append(f"select _object from {rows}")
        fault = f"A load of {feed_name} is under a newer contract, or missing. Write this script again, or run verify."
        missing = f"from ({named} except select * from ({' union all '.join(found)}))"
        parts.append(no_rows(row_types(feed.columns), fault, missing))
        return Step("\nunion all\n".join(parts), reads=("statuses",))

    rows = {
        "loaded_rows": rows_named("data", "stored_rows > 0"),
        "removed_rows": rows_named("spans", "spans is not null"),
    }
    entries = (
        Steps.of(feed_name, feed).bind(stored_entries=f"select * from {stem}_entries").given(field_names=list(FIELDS))
    )
    small_steps = _SmallSteps(db)
    small_steps.declare(f"{stem}_entries", f"select * from ({no_rows(FIELDS)})")
    rewritten = small_steps.work_out(f"{stem}_ledger", entries.select("rewritten_ledger"))
    currents = []
    for number, group in enumerate(groups_of(feed_name, feed)):
        steps = group.bind(ledger=rewritten)
        removals = ["removals"] if steps.feed.rule.when_removed == "withdraw" else []
        for small in ("delivery_facts", *removals, *_STEPS_OF_HOLDS, *ledger_steps(steps.feed), "expiry"):
            steps = steps.bind(**{small: small_steps.work_out(f"{stem}_{number}_{small}", steps.select(small))})
        steps = steps.given(**_AFTER_FORGETTING)
        if steps.feed.rule.window or steps.feed.rule.scope:
            empty = dict.fromkeys(rows, no_rows(row_types(feed.columns)))
            query, like = steps.bind(**rows).select("claims"), steps.bind(**empty).select("claims")
            steps = steps.bind(claims=small_steps.keep(f"{stem}_{number}_claims", query, like))
            judged = small_steps.work_out(f"{stem}_{number}_judged_claims", steps.select("judged_claims"))
            steps = steps.bind(judged_claims=judged)
        try:
            currents.append(_translated(steps.bind(**rows).select("current")))
        except sqlglot.errors.SqlglotError as error:
            raise UsageError(f"deleted_when of feed {feed_name} cannot be put into Spark SQL: {error}") from None
    return [
        *made,
        *small_steps.statements,
        f"create or replace temporary view {_translated(name(feed_name))} as\n{union_of(currents)}",
    ]


def spark_script(config: Config, lake: Lake) -> str:
    with scratch_cursor() as db:
        statements = [
            sql for name_of_feed, feed in config.feeds.items() for sql in _statements(lake, name_of_feed, feed, db)
        ]
    return _HEADING + "".join(f"\n{statement}\n;\n" for statement in statements)
