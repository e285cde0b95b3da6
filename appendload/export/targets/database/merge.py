"""Makes a database table equal to a view: a staged bulk load and one MERGE, in one transaction."""

from typing import Any

from appendload.config import Publication
from appendload.errors import DataError, UsageError
from appendload.export.targets.database import duckdb_file, postgres
from appendload.export.targets.database.base import Target
from appendload.export.targets.request import Request
from appendload.query import Session
from appendload.rule import column_types, name, names
from appendload.sources.database.address import Address
from appendload.text import shown, suggestion

DATABASES = {"postgresql": postgres.KIND, "duckdb": duckdb_file.KIND}

# Other types travel as text, which loses nothing, and are cast on arrival.
_AS_THEY_ARE = {"boolean", "integer", "bigint", "double", "varchar", "date", "timestamp", "timestamp with time zone"}


def publish(request: Request) -> dict[str, Any]:
    wanted, key = request.wanted, request.key
    if not key:
        raise UsageError(f"publish.{request.name} needs key = [...], since {wanted.view} has none of its own.")
    address = Address(wanted.database, request.config.folder, [kind.url_form for kind in DATABASES.values()])
    with DATABASES[address.kind].open(address, wanted.table) as target:
        with request.open_session() as session:
            request.refuse_if_never_loaded(session)
            types = _stage(session, wanted, request.query, key, target)
        if not target.rows("select 1 from _arrived limit 1") and target.columns(wanted.table):
            [(rows_there,)] = target.rows(f"select count(*) from {wanted.table}")
            request.refuse_to_empty(rows_there, 0)
        counts = _Merge(target, wanted.table, types, key).run()
    return {"table": wanted.table, **counts}


def _stage(session: Session, wanted: Publication, query: str, key: list[str], target: Target) -> dict[str, str]:
    """Returns the target's type for each column."""
    with session.ready_for(query) as db:
        db.execute(f"create temp table _published as {query}")
        types = {column: kind.lower() for column, kind in column_types(db, "_published").items()}
        if missing := next((column for column in key if column not in types), None):
            raise UsageError(f"{wanted.view} has no column {shown(missing)} for the key. {suggestion(missing, types)}")
        twice = db.execute(f"select {names(key)} from _published group by all having count(*) > 1 limit 1").fetchall()
        if twice:
            values = ", ".join(f"{column} = {shown(value)}" for column, value in zip(key, twice[0], strict=True))
            raise DataError(f"{wanted.view} has a duplicate key ({values}), so nothing was published. Add to key.")
        sent = (name(c) if kind in _AS_THEY_ARE else f"{name(c)}::varchar as {name(c)}" for c, kind in types.items())
        reader = db.sql(f"select {', '.join(sent)} from _published").to_arrow_reader(100_000)
    target.stage(reader)
    return {column: target.type_for(kind) for column, kind in types.items()}


class _Merge:
    def __init__(self, target: Target, table: str, types: dict[str, str], key: list[str]) -> None:
        self.target, self.table, self.types, self.key = target, table, dict(types), [name(column) for column in key]
        self.key_names = key
        self.columns = [name(column) for column in types]

    def run(self) -> dict[str, int]:
        target, table, columns = self.target, self.table, self.columns
        given = dict(self.types)
        retyped = self._shape_table()
        typed = ", ".join(f"{name(column)}::{kind} as {name(column)}" for column, kind in self.types.items())
        target.execute(f"create temp view _staged as select {typed} from _arrived; analyze _arrived")
        if self.types != given:
            self._refuse_keys_that_became_equal()
        match = " and ".join(self._equal(column) for column in self.key)
        values = [column for column in columns if column not in self.key]
        differs = " or ".join(f"t.{column} is distinct from s.{column}" for column in values) or "false"
        changes = f"""
            select {", ".join(f"s.{column}" for column in columns)},
                case when t._there then 'updated' else 'inserted' end as _action
            from _staged as s left join (select {", ".join(columns)}, true as _there from {table}) as t on {match}
            where t._there is null or {differs}
            union all
            select {", ".join(f"t.{column}" for column in columns)}, 'deleted'
            from {table} as t where not exists (select 1 from _staged as s where {match})"""
        target.execute(f"create temp table _changes as {changes}; analyze _changes")
        counts = dict(target.rows("select _action, count(*) from _changes group by _action"))
        if counts:
            update = f"when matched then update set {', '.join(f'{c} = s.{c}' for c in values)}" if values else ""
            target.execute(f"""
                merge into {table} as t using _changes as s on {match}
                when matched and s._action = 'deleted' then delete
                {update}
                when not matched then insert ({", ".join(columns)}) values ({", ".join(f"s.{c}" for c in columns)})""")
        [(rows, staged)] = target.rows(f"select count(*), (select count(*) from _arrived) from {table}")
        if retyped and target.rows(f"select 1 from ({changes}) as left_over limit 1"):
            raise UsageError(f"{table} cannot hold the values exactly, so nothing was published. Widen: {retyped}.")
        if rows != staged:
            raise DataError(f"{table} has a key twice, so nothing was published. Remove the extra rows, or drop it.")
        return {"rows": rows} | {action: counts.get(action, 0) for action in ("inserted", "updated", "deleted")}

    def _shape_table(self) -> str:
        """Create it or add columns. Returns those that it has with another type, which may round."""
        declared = {column: f"{name(column)} {kind}" for column, kind in self.types.items()}
        if not (there := self.target.columns(self.table)):
            self.target.execute(f"create table {self.table} ({', '.join(declared.values())})")
        for column, kind in self.types.items() if there else ():
            if column not in there:
                self.target.execute(f"alter table {self.table} add column {declared[column]}")
            elif there[column] != kind:
                self.types[column] = self.target.read_as(column, kind, there[column])
        self.target.set_key(self.table, self.key_names, created=not there)
        return ", ".join(declared[c] for c, kind in self.types.items() if there.get(c, kind) != kind)

    def _refuse_keys_that_became_equal(self) -> None:
        """Such as one uuid in capitals and in small letters."""
        key = ", ".join(self.key)
        if twice := self.target.rows(
            f"select concat_ws(', ', {key}) from _staged group by {key} having count(*) > 1 limit 1"
        ):
            raise DataError(
                f"Two rows have the key {key} = {shown(twice[0][0])} in the types of {self.table}, "
                "so nothing was published. Make the key's columns text there."
            )

    def _equal(self, column: str) -> str:
        """Plain equality where no key is null, since that can use an index."""
        nulls = (
            self.target.rows(f"select 1 from {side} where {column} is null limit 1")
            for side in ("_arrived", self.table)
        )
        return self.target.same(f"t.{column}", f"s.{column}") if any(nulls) else f"t.{column} = s.{column}"
