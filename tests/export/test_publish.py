"""Publishing, to a DuckDB file and a real PostgreSQL."""

import os
import uuid
from decimal import Decimal

import psycopg
import pytest
from conftest import needs
from support.servers import pgbouncer, wait_until
from support.site import day
from support.targets import Database

RULE = 'key = ["id"]\nmode = "snapshot"'
COLUMNS = 'id = { type = "int", nullable = true }\nv = "decimal(20,3)"'


def configure(site, database="${SHOP_URL}", columns=COLUMNS, source='from = "f"'):
    site.feed(RULE, columns, more=f'[publish.mart]\n{source}\ndatabase = "{database}"\ntable = "items"')


def deliver(site, number, text):
    site.put(f"{number}.csv", text, number)
    site.run()


def publish(site, **options):
    [done] = site.project.publish(**options)
    return done["error"] or (done["inserted"], done["updated"], done["deleted"])


@pytest.fixture(params=["duckdb", "postgres"])
def mart(request, site):
    run = Database(request, site, request.param)
    configure(site, run.url)
    return run


def test_only_rows_that_differ_are_written(site, mart):
    assert "no lake" in publish(site)
    deliver(site, 1, "id,v\n1,1.5\n2,2\n3,\n,4\n")
    assert [publish(site), publish(site)] == [(4, 0, 0), (0, 0, 0)]
    configure(site, mart.url, COLUMNS + '\n"it\'s" = { type = "timestamptz", optional = true }')
    deliver(site, 2, "id,v,it's\n1,1.5,\n3,12345678901234567.125,2026-01-02T00:00:00Z\n4,0,\n")
    assert publish(site) == (1, 1, 2)
    assert mart("select * from items order by id") == [
        (1, 1.5, None),
        (3, Decimal("12345678901234567.125"), day(2)),
        (4, 0, None),
    ]


def test_a_view_needs_a_key_that_holds(site, mart):
    deliver(site, 1, "id,v\n1,1\n2,1\n")
    site.write("views/sums.sql", "select id, v, sum(id) as total from f group by all")
    for key, expected in (
        ("", "needs key"),
        ('key = ["v"]', 'duplicate key (v = "1.000")'),
        ('key = ["id"]', "(2, 0, 0)"),
    ):
        configure(site, mart.url, source=f'from = "sums"\n{key}')
        assert expected in str(publish(site))


def test_a_column_that_would_round_is_refused(site, mart):
    mart("create table items (id integer, v numeric(9, 1), theirs text)")
    deliver(site, 1, "id,v\n1,1.5\n")
    assert publish(site) == (1, 0, 0)
    deliver(site, 2, "id,v\n1,1.25\n2,2\n")
    assert "cannot hold the values exactly" in publish(site) and mart("select * from items") == [(1, 1.5, None)]


@pytest.mark.parametrize("source", ['from = "f"', 'from = "total"\nkey = ["id"]'])
def test_a_feed_that_never_loaded_leaves_the_target_alone(site, mart, source):
    site.write("views/every.sql", "from f")
    site.write("views/total.sql", "select 1 as id, sum(v) as v from every")
    configure(site, mart.url, source=source)
    deliver(site, 1, "id,v\n1,1\n")
    assert publish(site) == (1, 0, 0)
    (site.lake / "f").rename(site.lake / "old_name")
    assert "is missing" in publish(site)
    (site.lake / "_config/begun/f.feed").unlink()
    assert "has never loaded" in publish(site) and mart("select * from items") == [(1, 1)]
    assert sum(publish(site, names="mart", allow_empty=True, take_over=True)) == 1


def test_a_target_is_emptied_only_when_asked(site, mart):
    site.write("views/big.sql", "select id, v from f where v > 5")
    configure(site, mart.url, source='from = "big"\nkey = ["id"]')
    deliver(site, 1, "id,v\n1,1\n")
    assert publish(site) == (0, 0, 0)
    deliver(site, 2, "id,v\n1,6\n")
    publish(site)
    deliver(site, 3, "id,v\n1,1\n")
    assert "publish mart --allow-empty" in publish(site) and mart("select * from items") == [(1, 6)]
    assert "0 rows" in site.call("publish", "--allow-empty")[0]


def test_text_goes_into_a_uuid_column_or_is_refused_by_name(site, mart):
    one, two = uuid.UUID(int=0xA), uuid.UUID(int=0xB)
    mart("create table items (id uuid, v uuid)")
    configure(site, mart.url, 'id = "string"\nv = "string"')
    deliver(site, 1, f"id,v\n{one},\n{str(two).upper()},{one}\n")
    assert [publish(site), publish(site)] == [(2, 0, 0), (0, 0, 0)]
    deliver(site, 2, f"id,v\n{one},{two}\n")
    assert publish(site) == (0, 1, 1)
    deliver(site, 3, f"id,v\n{one},soon\n")
    assert 'column "v" is uuid, which cannot hold "soon"' in publish(site)
    deliver(site, 4, f"id,v\n{two},\n{str(two).upper()},\n")
    assert "Two rows have the key" in publish(site) and mart("select * from items") == [(one, two)]


def test_a_column_of_an_unrelated_type_is_refused_by_name(site, pg):
    pg.execute("create table items (id bigint, v uuid)")
    configure(site)
    deliver(site, 1, "id,v\n1,1\n")
    assert 'column "v" is uuid, which cannot hold numeric' in publish(site)


@pytest.mark.parametrize("long", [["x" * 64], ["é" * 32], ["x" * 63 + "a", "x" * 63 + "b"]])
def test_a_name_over_63_bytes_is_refused(site, pg, long):
    configure(site, source='from = "wide"\nkey = ["id"]')
    deliver(site, 1, "id,v\n1,1\n")
    site.write("views/wide.sql", f"select id, {', '.join(f'v as {column}' for column in long)} from f")
    refusal = publish(site)
    assert "63 bytes" in refusal and all(column in refusal for column in long)
    site.write("views/wide.sql", f"select id, v as {'é' * 31}x from f")
    assert [publish(site), publish(site)] == [(1, 0, 0), (0, 0, 0)]


def constraints(pg):
    found = pg.execute("select contype from pg_constraint where conrelid = 'items'::regclass and contype <> 'n'")
    return [kind for (kind,) in found]


@pytest.mark.parametrize(
    ("made_before", "first_key", "expected"),
    [("", "2", ["p"]), ("", "", ["u"]), ("create table items (id bigint unique, v numeric(20,3))", "2", ["u"])],
)
def test_a_replicated_table_takes_updates_deletes_and_null_keys(site, pg, made_before, first_key, expected):
    pg.execute(f"create publication everything for all tables; {made_before}")
    configure(site)
    deliver(site, 1, f"id,v\n1,1\n{first_key},1\n")
    assert publish(site) == (2, 0, 0) and constraints(pg) == expected
    deliver(site, 2, "id,v\n1,2\n")
    assert publish(site) == (0, 1, 1)
    deliver(site, 3, "id,v\n1,3\n,3\n")
    assert publish(site) == (1, 1, 0) and constraints(pg) == ["u"]
    deliver(site, 4, "id,v\n,4\n")
    assert publish(site) == (0, 1, 1) and pg.execute("select * from items").fetchall() == [(None, 4)]


def test_the_users_own_primary_key_is_never_dropped(site, pg):
    pg.execute("create table items (id bigint primary key, v numeric(20,3))")
    configure(site)
    deliver(site, 1, "id,v\n,1\n")
    assert 'null value in column "id"' in publish(site) and constraints(pg) == ["p"]


def copy_of_table(site):
    """Feeds on the table `shop`, and publishes it as `items`."""
    target = '[publish.mart]\nfrom = "f"\ndatabase = "${SHOP_URL}"\ntable = "items"'
    site.feed(source='{ database = "${SHOP_URL}", table = "shop" }', more=target)


def encoded_database(pg, monkeypatch, encoding):
    pg.execute(f"create database {pg.info.dbname}_2 encoding '{encoding}' template template0")
    monkeypatch.setenv("SHOP_URL", os.environ["SHOP_URL"] + "_2")
    return psycopg.connect(os.environ["SHOP_URL"], autocommit=True, client_encoding="UTF8")


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_text_is_read_and_written_in_any_encoding(site, pg, monkeypatch, encoding):
    with encoded_database(pg, monkeypatch, encoding) as db:
        db.execute("create table shop as select 1 as id, 'Zoë à Köln' as v")
        copy_of_table(site)
        site.run()
        assert site.rows() == [(1, "Zoë à Köln")]
        assert [publish(site), publish(site)] == [(1, 0, 0), (0, 0, 0)]
        assert db.execute("select * from items").fetchall() == [(1, "Zoë à Köln")]


def test_a_character_that_the_database_cannot_hold_is_refused(site, pg, monkeypatch):
    with encoded_database(pg, monkeypatch, "LATIN1") as db:
        configure(site, columns='id = "int"\nprice = "string"')
        deliver(site, 1, "id,price\n1,5 €\n")
        refusal = publish(site)
        assert "cannot hold this character" in refusal and "column price" in refusal
        assert db.execute("select to_regclass('items')").fetchall() == [(None,)]


def test_bytes_that_are_not_text_stop_a_source(site, pg, monkeypatch):
    with encoded_database(pg, monkeypatch, "SQL_ASCII") as db:
        db.execute(r"create table shop as select 1 as id, 'a' as v union all select 2, E'Zo\xEB'")
    copy_of_table(site)
    assert "cannot be read as UTF-8" in "".join(site.call("run", code=2))


@pytest.mark.parametrize("pool_size", [1, 3])
def test_a_transaction_pooler_is_left_as_it_was_found(site, pg, monkeypatch, pool_size):
    needs("pgbouncer")
    state = """select current_setting('timezone'), current_setting('lock_timeout'), current_setting('datestyle'),
        (select count(*) from pg_class where relpersistence = 't'), (select count(*) from pg_prepared_statements),
        (select count(*) from pg_locks where locktype = 'advisory' and database =
            (select oid from pg_database where datname = current_database()))"""
    with encoded_database(pg, monkeypatch, "LATIN1") as db, pgbouncer(os.environ["SHOP_URL"], pool_size) as url:
        before = db.execute(state).fetchall()
        monkeypatch.setenv("SHOP_URL", url)
        db.execute("create table shop as select 1 as id, 'é' as v")
        copy_of_table(site)
        for expected in ((1, 0, 0), (0, 1, 0), (0, 1, 0)):
            db.execute("update shop set v = v || 'é'")
            site.run()
            assert publish(site) == expected
        db.execute("update shop set v = 'ü'")
        site.run()
        lines = [process.communicate()[0] for process in [site.start("publish") for _ in range(3)]]
        assert sorted("1 updated" in line for line in lines if "has 1 row" in line) == [False, False, True]
        assert db.execute("select * from items").fetchall() == [(1, "ü")]
        with psycopg.connect(url, autocommit=True) as pooled:
            assert pooled.execute(state).fetchall() == before


def test_a_publish_is_one_transaction(site, pg):
    pg.execute("create table items (id bigint check (id > 1))")
    configure(site)
    deliver(site, 1, "id,v\n1,1\n")
    assert "check constraint" in publish(site)
    assert [column.name for column in pg.execute("select * from items").description] == ["id"]


def waiting(pg, count):
    return wait_until(lambda: pg.execute("select count(*) from pg_locks where not granted").fetchone() == (count,))


def test_a_kill_leaves_the_table_whole_and_a_slow_publisher_never_wins(site, pg):
    configure(site)
    deliver(site, 1, "id,v\n1,1\n2,1\n")
    publish(site)
    deliver(site, 2, "id,v\n1,2\n2,2\n")
    with psycopg.connect(os.environ["SHOP_URL"]) as blocker:
        blocker.execute("select * from items where id = 2 for update")
        killed = site.start("publish")
        waiting(pg, 1)  # It is in the middle of its MERGE.
        killed.kill()
        killed.communicate()
    with psycopg.connect(os.environ["SHOP_URL"]) as blocker:
        assert blocker.execute("select v from items for update").fetchall() == [(1,), (1,)]
        slow = site.start("publish")
        waiting(pg, 1)
        deliver(site, 3, "id,v\n1,3\n2,3\n")
        newer = site.start("publish")
        waiting(pg, 2)
        assert pg.execute("select from pg_locks where locktype = 'advisory' and not granted").rowcount == 1
    assert all("2 updated" in process.communicate()[0] for process in (slow, newer))
    assert pg.execute("select v from items").fetchall() == [(3,), (3,)]
