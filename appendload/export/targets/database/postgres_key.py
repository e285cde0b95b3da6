"""A PostgreSQL table's key. Logical replication refuses updates and deletes unless it can identify a row."""

from appendload.rule import literal, name, names
from appendload.sources.database.postgres import Postgres

_OURS = "Made by appendload, which turns it into a unique constraint if a key is null."


def set_key(db: Postgres, table: str, key: list[str], created: bool) -> None:
    """A primary key if no key is null. Otherwise a unique constraint, and the whole row as the identity."""
    oid = f"to_regclass({literal(table)})"
    if not created:
        _make_room_for_nulls(db, table, oid)
        if _is_replicated_without_identity(db, oid):
            # Not a primary key: subscribers have copied the table without one, and could not apply the changes.
            db.execute(f"alter table {table} replica identity full")
    elif _has_nulls(db, key):
        db.execute(f"alter table {table} add unique ({names(key)}), replica identity full")
    else:
        db.execute(f"alter table {table} add primary key ({names(key)})")
        [(constraint,)] = db.rows(f"select conname::text from pg_constraint where conrelid = {oid} and contype = 'p'")
        db.execute(f"comment on constraint {name(constraint)} on {table} is {literal(_OURS)}")


def _has_nulls(db: Postgres, columns: list[str]) -> bool:
    """A column that is no longer published is null in new rows."""
    arrived = db.stream("select * from _arrived limit 0").read_all().schema.names
    nulls = " or ".join(f"{name(column)} is null" if column in arrived else "true" for column in columns)
    return bool(db.rows(f"select 1 from _arrived where {nulls} limit 1"))


def _make_room_for_nulls(db: Postgres, table: str, oid: str) -> None:
    """A primary key that the user made stays, and refuses the null."""
    found = db.rows(f"""
        select conname::text, attname::text
        from pg_constraint as c join pg_attribute on attrelid = conrelid and attnum = any(conkey)
        where conrelid = {oid} and contype = 'p' and obj_description(c.oid, 'pg_constraint') = {literal(_OURS)}
        order by array_position(conkey, attnum)""")
    key = [column for _, column in found]
    if key and _has_nulls(db, key):
        nullable = ", ".join(f"alter {name(column)} drop not null" for column in key)
        db.execute(f"alter table {table} drop constraint {name(found[0][0])}")
        db.execute(f"alter table {table} {nullable}, add unique ({names(key)}), replica identity full")


def _is_replicated_without_identity(db: Postgres, oid: str) -> bool:
    """Other tables are left alone, as only their owner may alter them, and doing so blocks their readers."""
    return bool(
        db.rows(f"""
            select 1 from pg_class as c
            join pg_namespace as n on n.oid = relnamespace
            join pg_publication_tables on (schemaname, tablename) = (nspname, relname)
            join pg_publication using (pubname)
            where c.oid = {oid} and relreplident = 'd' and (pubupdate or pubdelete)
                and not exists (select from pg_index where indrelid = c.oid and indisprimary)""")
    )
