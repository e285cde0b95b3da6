"""A PostgreSQL table's key. Logical replication refuses updates and deletes unless it can identify a row."""

from typing import NamedTuple

from appendload.rule import literal, name, names
from appendload.sources.database.postgres import Postgres

_OURS = "Made by appendload, which turns it into a unique constraint if a key is null."


class Constraint(NamedTuple):
    name: str
    is_primary: bool
    columns: list[str]


def oid(table: str) -> str:
    return f"to_regclass({literal(table)})"


def our_key(db: Postgres, table: str) -> Constraint | None:
    """Release 2 marked only primary keys. Its unique constraint is the only one of a table with a full identity."""
    unmarked = f"""contype = 'u' and (select relreplident from pg_class where oid = conrelid) = 'f'
        and (select count(*) from pg_constraint where conrelid = {oid(table)} and contype in ('p', 'u')) = 1"""
    found = db.rows(f"""
        select conname::text, contype = 'p', attname::text
        from pg_constraint as c join pg_attribute on attrelid = conrelid and attnum = any(conkey)
        where conrelid = {oid(table)} and (obj_description(c.oid, 'pg_constraint') = {literal(_OURS)} or ({unmarked}))
        order by array_position(conkey, attnum)""")
    return Constraint(found[0][0], found[0][1], [column for _, _, column in found]) if found else None


def add_key(db: Postgres, table: str, key: list[str]) -> None:
    """A primary key if no key is null. Otherwise a unique constraint, and the whole row as the identity."""
    before = _constraints(db, table)
    if "p" in before.values():  # The user's own.
        return
    if _has_nulls(db, key):
        db.execute(f"alter table {table} add unique ({names(key)}), replica identity full")
    else:
        db.execute(f"alter table {table} add primary key ({names(key)})")
    [added] = _constraints(db, table).keys() - before.keys()
    db.execute(f"comment on constraint {name(added)} on {table} is {literal(_OURS)}")


def drop_key(db: Postgres, table: str) -> None:
    if key := our_key(db, table):
        db.execute(f"alter table {table} drop constraint {name(key.name)}")
        if key.is_primary:
            nullable = ", ".join(f"alter {name(column)} drop not null" for column in key.columns)
            db.execute(f"alter table {table} {nullable}")
        _keep_identity(db, table)


def keep_key_usable(db: Postgres, table: str) -> None:
    """Our primary key makes room for a null. One that the user made stays, and refuses the null."""
    if (key := our_key(db, table)) and key.is_primary and _has_nulls(db, key.columns):
        drop_key(db, table)
        add_key(db, table, key.columns)
    _keep_identity(db, table)


def _keep_identity(db: Postgres, table: str) -> None:
    if _is_replicated_without_identity(db, table):
        # Not a primary key: subscribers have copied the table without one, and could not apply the changes.
        db.execute(f"alter table {table} replica identity full")


def _constraints(db: Postgres, table: str) -> dict[str, str]:
    found = f"from pg_constraint where conrelid = {oid(table)} and contype in ('p', 'u')"
    return dict(db.rows(f"select conname::text, contype::text {found}"))


def _has_nulls(db: Postgres, columns: list[str]) -> bool:
    nulls = " or ".join(f"{name(column)} is null" for column in columns)
    return bool(db.rows(f"select 1 from _arrived where {nulls} limit 1"))


def _is_replicated_without_identity(db: Postgres, table: str) -> bool:
    """Other tables are left alone, as only their owner may alter them, and doing so blocks their readers."""
    return bool(
        db.rows(f"""
            select 1 from pg_class as c
            join pg_namespace as n on n.oid = relnamespace
            join pg_publication_tables on (schemaname, tablename) = (nspname, relname)
            join pg_publication using (pubname)
            where c.oid = {oid(table)} and relreplident = 'd' and (pubupdate or pubdelete)
                and not exists (select from pg_index where indrelid = c.oid and indisprimary)""")
    )
