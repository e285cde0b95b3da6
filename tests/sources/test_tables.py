"""Tables as sources, on SQLite and a real PostgreSQL."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from support.servers import wait_until

from appendload import UsageError, times
from appendload.sources.database import extraction

pytestmark = pytest.mark.slow

COLUMNS = 'id = "int"\nv = { type = "string", pattern = "[a-z]+" }\nat = "timestamp"'
RULE = 'key = ["id"]\nwatermark = "at"\nlookback = "1h"\n'
POSTGRES = '{ database = "${SHOP_URL}", table = "public.orders" }'


class Shop:
    def __init__(self, site, execute, source):
        self.site, self.execute, self.source = site, execute, source
        execute("create table orders (id bigint primary key, v text, at timestamp)")
        self.feed()

    def feed(self, rule=RULE):
        self.site.feed(rule, COLUMNS, self.source)

    def put(self, number, value, time):
        at = "null" if time is None else f"'{time if '-' in time else f'2026-01-01 {time}:00'}'"
        self.execute(
            f"insert into orders values ({number}, '{value}', {at}) "
            f"on conflict (id) do update set v = '{value}', at = {at}"
        )

    @property
    def mark(self):
        return self.site.project.status()["feeds"][0]["mark"]


@pytest.fixture
def shop(request, site):
    if getattr(request, "param", "sqlite") == "postgres":
        yield Shop(site, request.getfixturevalue("pg").execute, POSTGRES)
        return
    with closing(sqlite3.connect(site.root / "shop.db", isolation_level=None)) as db:
        yield Shop(site, db.execute, '{ database = "sqlite:///shop.db", query = "select * from orders;" }')


both = pytest.mark.parametrize("shop", ["sqlite", "postgres"], indirect=True)
on_postgres = pytest.mark.parametrize("shop", ["postgres"], indirect=True)


@both
def test_only_changes_are_read_and_nothing_new_adds_no_delivery(site, shop):
    assert site.run().outcomes == []
    shop.put(1, "old", "01:00"), shop.put(2, "mark", "10:00")
    site.run()
    assert site.run().outcomes == site.run(full=True).outcomes == []
    shop.put(3, "tie", "10:00"), shop.put(4, "late", "2026-01-01T09:00:00")
    assert [outcome.rows for outcome in site.run().outcomes] == [3]
    shop.put(1, "old", "02:00")
    assert [outcome.rows for outcome in site.run(since="2026-01-01T02:00", until="2026-01-01T09:00").outcomes] == [2]
    shop.put(5, "new", "12:00")
    site.run(since="2026-01-01", until="2026-01-01")
    assert shop.mark == "2026-01-01 10:00:00" and site.rows("select count(*) from f") == [(5,)]


def test_a_failed_extraction_holds_the_mark_until_it_is_superseded(site, shop):
    shop.put(1, "a", "01:00")
    site.run()
    shop.put(2, "BAD", "05:00"), shop.put(3, "a", "09:00")
    site.run(code=1), site.run(code=1)
    assert shop.mark == "2026-01-01 01:00:00" and [status for _, status in site.statuses()] == ["loaded", "failed"]
    shop.execute("delete from orders where id > 1")
    site.run()
    assert [status for _, status in site.statuses()] == ["loaded", "superseded", "loaded"]
    assert "later extraction" in site.project.explain("f", file=site.statuses()[1][0])["deliveries"][0]["why"]


@both
def test_null_and_future_watermarks_load_with_a_warning_and_leave_the_mark(site, shop):
    shop.put(1, "a", "10:00"), shop.put(2, "null", None), shop.put(3, "typo", "2999-01-01 00:00:00")
    warnings = " ".join(site.run().outcomes[0].warnings)
    assert "is null in 1 row" in warnings and "in the future in 1 row" in warnings
    assert site.run().outcomes == []
    shop.put(4, "next", "11:00"), shop.put(2, "changed", None)
    site.run()
    assert site.rows() == [(1, "a"), (2, "changed"), (3, "typo"), (4, "next")] and shop.mark == "2026-01-01 11:00:00"


@both
def test_a_mistyped_id_does_not_carry_the_mark(site, shop):
    shop.feed('key = ["id"]\nwatermark = "id"\nlookback = 1')
    for number in (1, 2, 3, 900_000):
        shop.put(number, "a", None)
    site.run()
    shop.put(4, "a", None)
    assert [outcome.rows for outcome in site.run().outcomes] == [4] and shop.mark == 4
    shop.put(1, "b", None)
    assert [outcome.rows for outcome in site.run(since="1", until=1).outcomes] == [1]


@both
def test_local_time_survives_the_clocks_going_back(site, shop):
    shop.feed(RULE.replace("1h", "5m") + 'timezone = "Europe/Berlin"')
    shop.put(1, "summer", "2025-10-26 02:55:00")
    site.run()
    shop.put(2, "winter", "2025-10-26 02:01:00")
    site.run()
    assert site.rows() == [(1, "summer"), (2, "winter")]


def test_audit_finds_what_a_watermark_misses_and_reconciling_mends_it(site, shop, monkeypatch):
    shop.feed(RULE + 'reconcile_every = "7d"')
    shop.put(1, "a", "01:00"), shop.put(2, "a", "02:00"), shop.put(3, "a", "10:00")
    site.run()
    shop.put(9, "waiting", "11:00")
    assert site.project.audit("f")["ok"]
    shop.execute("delete from orders where id = 1")
    shop.put(2, "silent", "02:00"), shop.put(4, "late", "07:00"), shop.put(5, "null", None)
    found = site.project.audit("f")
    kinds = ("deleted", "changed_silently", "behind_lookback", "null_watermark")
    assert [found[kind]["keys"] for kind in kinds] == [[{"id": number}] for number in (1, 2, 4, 5)]
    assert 'Set lookback = "6h"' in site.call("audit", "f", code=1)[0]
    for weeks, deliveries in ((1, 1), (2, 0)):
        monkeypatch.setattr(times, "now", lambda weeks=weeks: datetime.now(UTC) + timedelta(weeks=weeks, hours=weeks))
        assert len(site.run().outcomes) == deliveries
        assert site.run(dry_run=True).outcomes[0].file == "changes/"
    assert site.rows() == [(2, "silent"), (3, "a"), (4, "late"), (5, "null"), (9, "waiting")]
    assert site.project.verify(deep=True, rebuild=True)["ok"]


def test_without_a_watermark_each_run_is_a_snapshot(site, shop):
    shop.feed("")
    shop.put(1, "a", None), shop.put(2, "a", None)
    site.run()
    shop.execute("delete from orders where id = 1")
    assert len(site.run().outcomes) == 1 and site.run().outcomes == [] and site.rows() == [(2, "a")]
    shop.execute("delete from orders")
    assert "min_rows" in site.error() and site.rows() == [(2, "a")]


@on_postgres
def test_a_transaction_that_commits_late_among_ten_thousand_ties(site, shop):
    shop.execute("insert into orders select n, 'a', '2026-01-01 10:00' from generate_series(1, 5000) as n")
    with psycopg.connect(os.environ["SHOP_URL"]) as slow:
        slow.execute("insert into orders values (0, 'late', '2026-01-01 09:30')")
        site.run()
    shop.execute("insert into orders select n, 'a', '2026-01-01 10:00' from generate_series(5001, 10000) as n")
    with ThreadPoolExecutor(2) as pool:
        assert [report.exit_code for report in pool.map(lambda _: site.project.run(), "ab")] == [0, 0]
    assert site.rows("select count(*), count(distinct id), max(v) from f") == [(10_001, 10_001, "late")]


def test_the_extraction_that_began_later_wins_though_it_ends_first(site, pg):
    pg.execute("create table orders as select 1 as id, 'old' as v")
    gate = "(select 1 from pg_advisory_xact_lock_shared(current_setting('application_name')::int)) as gate"
    site.feed(source=f'{{ database = "${{SHOP_URL}}", query = "select id, v from orders, {gate}" }}')
    pg.execute("select pg_advisory_lock(1)")
    slow = site.start("run", env=os.environ | {"PGAPPNAME": "1"})
    wait_until(lambda: pg.execute("select 1 from pg_locks where not granted").fetchall())
    pg.execute("update orders set v = 'new'")
    site.call("run", env=os.environ | {"PGAPPNAME": "2"})
    pg.execute("select pg_advisory_unlock(1)")
    slow.communicate()
    assert site.rows("select v from f_versions order by _received_at") == [("old",), ("new",)]
    assert site.rows() == [(1, "new")]


def test_a_connection_lost_mid_read_adds_nothing(site, pg):
    rows = "select n as id, repeat('a', 99) as v from generate_series(1, 300000) as n"
    dying = f"{rows} where n < 250000 or pg_terminate_backend(pg_backend_pid())"
    site.feed(source=f'{{ database = "${{SHOP_URL}}", query = "{dying}" }}')
    [error] = site.run(code=3).errors
    assert "PostgreSQL" in error and "bug" not in error and site.statuses() == []


def test_types_arrive_exactly(site, pg):
    pg.execute("""
        create type mood as enum ('ok');
        create table orders as
        select 12345678901234567890.123::numeric as n, 1.500 as k, 2.5::money as m, 1.1::real as r,
            '2026-03-29 02:30:00.000001+02'::timestamptz as t, '0001-01-01'::date as d, 'ok'::mood as e, true as b;
        insert into orders (d) values ('infinity')""")
    types = ("decimal(38,3)", "decimal(4,3)", "decimal(4,2)", "float", "timestamptz", "date", "string", "bool")
    site.feed("max_bad_rows = 1", "\n".join(map('{} = "{}"'.format, "nkmrtdeb", types)), POSTGRES)
    assert site.run().outcomes[0].rejected_rows == 1
    numbers = (*map(Decimal, ("12345678901234567890.123", "1.5", "2.5")), 1.1)
    assert site.rows("select n, k, m, r, t, d, e, b from f") == [
        (*numbers, datetime(2026, 3, 29, 0, 30, 0, 1, UTC), date.min, "ok", True)
    ]


@on_postgres
def test_passwords_are_never_shown_or_stored_and_analysts_need_none(site, shop, monkeypatch):
    shop.put(1, "a", "10:00")
    url = os.environ["SHOP_URL"]
    said = [repr(site.run()), site.project.views(), repr(site.project._config), repr(site.stored())]
    for password in ("hunter2x", "hunter2%zz"):
        monkeypatch.setenv("SHOP_URL", url.replace("hunter2", password))
        said += site.run(code=3).errors
    assert "hunter2" not in "".join(said) and "authentication failed" in said[4]
    monkeypatch.delenv("SHOP_URL")
    assert site.rows() == [(1, "a")]
    monkeypatch.setenv("SHOP_URL", url)
    shop.execute("drop table orders")
    with pytest.raises(UsageError, match="does not exist"):
        site.run()


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_rejects_its_row_and_the_others_stay_exact(site, pg, kind):
    pg.execute(f"create table t (id int, at {kind})")
    pg.execute("insert into t values (1, '2026-03-04 05:06:07.000008+00'), (2, null)")
    source = '{ database = "${SHOP_URL}", table = "t" }'
    site.feed('key = ["id"]\nmax_bad_rows = 2\ntimezone = "Asia/Tokyo"', f'id = "int"\nat = "{kind}"', source)
    site.run()
    before = site.rows('select id, "at" from f order by id')
    pg.execute("insert into t values (3, 'infinity'), (4, '-infinity'), (5, null)")
    site.run()
    assert site.rows('select id, "at" from f order by id') == [*before, (5, None)]
    assert site.rows("select value from f_rejects order by 1") == [("-infinity",), ("infinity",)]


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ('table = "parts"', "truncate first; insert into first select generate_series(1, 30)"),
        (
            'query = "select id from ids left join first using (id) where first.id = id or id > 30"',
            "truncate first; insert into first select generate_series(1, 30)",
        ),
        (
            'table = "ids"',
            "insert into spare table ids; alter table ids rename to old; alter table spare rename to ids",
        ),
        ('table = "shown"', "insert into spare table ids; create or replace view shown as table spare"),
        (
            'table = "ids"',
            "create schema old; insert into new.ids table ids; alter table ids set schema old; "
            "alter table new.ids set schema public",
        ),
    ],
    ids=["a partition", "a joined table", "a swap", "a view", "a schema"],
)
def test_a_table_that_is_refilled_while_we_wait_for_its_lock_is_read_whole(site, pg, source, change):
    pg.execute("create table parts (id int) partition by range (id); create table spare (id int)")
    pg.execute("create table first partition of parts for values from (1) to (31)")
    pg.execute("create table rest partition of parts default; create table ids as select generate_series(1, 100) as id")
    pg.execute("insert into parts select id from ids; create view shown as table ids")
    pg.execute("create schema new; create table new.ids (id int)")
    site.feed(columns='id = "int"', source=f'{{ database = "${{SHOP_URL}}", {source} }}')
    with ThreadPoolExecutor(1) as pool, pg.transaction():
        pg.execute(change)
        running = pool.submit(site.run)
        wait_until(lambda: pg.execute("select count(*) from pg_locks where not granted").fetchone()[0])
        pg.execute("commit; begin")
    running.result()
    assert site.rows("select count(*) from f") == [(100,)]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_an_infinity_that_comes_just_before_the_read_is_taken_for_no_other_time(site, pg, monkeypatch, kind):
    pg.execute(f"create table t (id int, at {kind}); insert into t values (1, 'infinity'), (2, '-infinity')")
    monkeypatch.setattr(extraction, "_with_infinity", lambda *arguments: set())
    site.feed("max_bad_rows = 2", f'id = "int"\nat = "{kind}"', '{ database = "${SHOP_URL}", table = "t" }')
    assert site.run(code=1).outcomes[0].rejected_rows == 2
