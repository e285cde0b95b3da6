"""Publishing, to a DuckDB file and a real PostgreSQL."""

import os
from decimal import Decimal

import duckdb
import psycopg
import pytest
from servers import wait_until
from site_ import day

RULE = 'key = ["id"]\nmode = "snapshot"'
COLUMNS = 'id = { type = "int", nullable = true }\nv = "decimal(20,3)"'


def configure(site, database="${SHOP_URL}", columns=COLUMNS, source='from = "f"'):
    site.feed(RULE, columns, more=f'[publish.mart]\n{source}\ndatabase = "{database}"\ntable = "items"')


def deliver(site, number, text):
    site.put(f"{number}.csv", text, number)
    site.run()


def publish(site):
    [done] = site.project.publish()
    return done["error"] or (done["inserted"], done["updated"], done["deleted"])


@pytest.fixture(params=["duckdb", "postgres"])
def mart(request, site):
    def in_file(sql):
        with duckdb.connect(site.root / "mart.duckdb") as db:
            return db.execute(sql).fetchall()

    def on_server(sql):
        cursor = request.getfixturevalue("pg").execute(sql)
        return cursor.description and cursor.fetchall()

    run, run.url = (in_file, "duckdb:///mart.duckdb") if request.param == "duckdb" else (on_server, "${SHOP_URL}")
    run("select 1")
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
    assert all("2 updated" in process.communicate()[0] for process in (slow, newer))
    assert pg.execute("select v from items").fetchall() == [(3,), (3,)]
