"""Makes a table's rows equal to those that were staged, with one MERGE of the rows that differ."""

from appendload.errors import DataError, UsageError
from appendload.export.targets.database.base import Target
from appendload.rule import name
from appendload.text import shown


class Merge:
    """`there` and `wanted` are the table's and the view's columns, in the target's types."""

    def __init__(
        self, target: Target, table: str, there: dict[str, str], wanted: dict[str, str], key: list[str]
    ) -> None:
        self.target, self.table, self.there, self.wanted = target, table, there, wanted
        self.key, self.columns = [name(column) for column in key], [name(column) for column in wanted]
        self.types = {
            column: kind if there[column] == kind else target.read_as(column, kind, there[column])
            for column, kind in wanted.items()
        }

    def prepare(self) -> None:
        """Make the view `_staged`, which has the rows of `_arrived` in types that the table takes."""
        typed = ", ".join(f"{name(column)}::{kind} as {name(column)}" for column, kind in self.types.items())
        self.target.execute(f"create temp view _staged as select {typed} from _arrived; analyze _arrived")
        if self.types != self.wanted:
            self._refuse_keys_that_became_equal()

    def run(self) -> dict[str, int]:
        target, table, columns = self.target, self.table, self.columns
        # These may round.
        retyped = ", ".join(f"{name(c)} {kind}" for c, kind in self.types.items() if self.there[c] != kind)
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
