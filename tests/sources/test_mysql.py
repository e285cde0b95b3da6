"""A MySQL table as a source, on MariaDB."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pymysql
import pytest
from support.servers import free_port
from support.stored_bytes import holding

from appendload import UsageError
from appendload.sources.database import mysql

TABLE = '{ database = "${SHOP_URL}", table = "orders" }'


@pytest.fixture
def shop(mariadb_port, monkeypatch):
    """Runs SQL in an empty database, in a zone other than UTC."""
    login = {"host": "127.0.0.1", "port": mariadb_port, "user": "test", "password": "hunter2"}
    with pymysql.connect(**login, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"create database {(name := f'd{uuid.uuid4().hex}')} character set utf8mb4")
        cursor.execute(f"use {name}")
        cursor.execute("set global time_zone = '+05:30', session time_zone = '+00:00', session sql_mode = ''")
        monkeypatch.setenv("SHOP_URL", f"mysql://test:hunter2@127.0.0.1:{mariadb_port}/{name}")
        yield cursor.execute


def test_values_are_exact(site, shop):
    cases = {
        "a": (
            "decimal(38,10)",
            "1234567890123456789012345678.0123456789",
            "decimal(38,10)",
            Decimal("1234567890123456789012345678.0123456789"),
        ),
        "b": ("decimal(9,3)", "1.234", "decimal(9,3)", Decimal("1.234")),
        "c": ("bigint unsigned", "18446744073709551615", "decimal(20,0)", Decimal(2**64 - 1)),
        "d": ("double", "0.1e0 + 0.2e0", "float", 0.1 + 0.2),
        "e": ("float", "16777216", "float", 16777216.0),
        "f": (
            "timestamp(6)",
            "'2026-01-02 03:04:05.678901'",
            "timestamptz",
            datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
        ),
        "g": ("datetime", "'2026-01-02 03:04:05'", "timestamp", datetime(2026, 1, 2, 3, 4, 5)),
        "h": ("date", "'2026-01-02'", "date", date(2026, 1, 2)),
        "i": ("boolean", "true", "bool", True),
        "j": ("bit(1)", "0", "bool", False),
        "k": ("varchar(9)", "'ü😀%s'", "string", "ü😀%s"),
        "l": ("varchar(9) character set latin1", "'café'", "string", "café"),
        "m": ("varbinary(4)", "x'00ff'", "string", "00ff"),
        "n": ("time", "'-100:00:01'", "string", "-100:00:01"),
        "o": ("json", "'[1]'", "string", "[1]"),
        "q": ("float", "0.1", "decimal(3,1)", Decimal("0.1")),
        "p": ("int(5) zerofill", "42", "int", 42),
    }
    shop(f"create table orders ({', '.join(f'{name} {case[0]} null' for name, case in cases.items())})")
    shop(f"insert into orders values ({', '.join(case[1] for case in cases.values())})")
    shop("insert into orders () values ()")
    site.feed('timezone = "Europe/Berlin"', "\n".join(f'{name} = "{case[2]}"' for name, case in cases.items()), TABLE)
    site.run()
    assert site.rows(f"select {', '.join(cases)} from f order by a") == [
        tuple(case[3] for case in cases.values()),
        (None,) * len(cases),
    ]
    assert holding(site.lake, "hunter2") == []


@pytest.mark.parametrize(
    ("stored", "declared"), [("timestamp", "timestamptz"), ("datetime", "timestamptz"), ("datetime", "timestamp")]
)
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver"])
def test_a_watermark_reads_just_what_changed(site, shop, stored, declared, zone):
    shop(f"create table orders (id int, v text, `at` {stored})")
    shop("insert into orders values (1, 'a', '2026-01-01 09:00'), (2, 'a', '2026-01-01 10:00')")
    site.feed(
        f'key = ["id"]\nwatermark = "at"\ntimezone = "{zone}"', f'id = "int"\nv = "string"\nat = "{declared}"', TABLE
    )
    site.run()
    assert site.run().outcomes == []
    shop("insert into orders values (3, 'b', '2026-01-01 10:01')")
    assert [one.rows for one in site.run().outcomes] == [2] and len(site.rows()) == 3
    shop("delete from orders where id = 1")
    assert not site.project.audit("f")["ok"]
    site.run(full=True)
    assert site.rows() == [(2, "a"), (3, "b")]


def test_a_query_an_id_as_watermark_and_many_rows(site, shop):
    shop("create table orders as select seq as id, 'x%' as v from seq_1_to_50000")
    query = """{ database = "${SHOP_URL}", query = "select id, v from orders where v like 'x%';" }"""
    site.feed('key = ["id"]\nwatermark = "id"', source=query)
    site.run()
    shop("insert into orders values (50001, 'xy')")
    assert [one.rows for one in site.run().outcomes] == [2] and site.rows("select count(*) from f") == [(50_001,)]


def test_a_zero_date_is_refused(site, shop):
    shop("create table orders as select 1 as id, cast('0000-00-00' as date) as day")
    site.feed(columns='id = "int"\nday = "date"', source=TABLE)
    assert "0000-00-00" in site.error()


def test_mistakes_and_outages(site, shop, monkeypatch, mariadb_port):
    site.feed(source=TABLE)
    with pytest.raises(UsageError, match="doesn't exist"):
        site.run()
    for place, says in (
        (f"{mariadb_port}/x", "Access denied"),
        (f"{free_port()}/x", "connect"),
        (f"{mariadb_port}/x?ssl=true", "SSL"),
    ):
        monkeypatch.setenv("SHOP_URL", f"mysql://test:wrong-word@127.0.0.1:{place}")
        [error] = site.run(code=3).errors
        assert says in error and "wrong-word" not in error
    for option in ("ssl", "ssl_ca="):  # As when a variable is empty. It must not mean plain text.
        monkeypatch.setenv("SHOP_URL", f"mysql://test@127.0.0.1:{mariadb_port}/x?{option}")
        with pytest.raises(UsageError, match="no value"):
            site.run()


@pytest.mark.parametrize("change", ["swap", "truncate"])
def test_a_table_that_is_refilled_just_before_it_is_read_is_read_whole(site, shop, monkeypatch, change):
    shop("create table orders as select 1 as id, 'old' as v")
    shop("create table spare like orders")
    real = mysql.MySql.types

    def types(db, relation):
        shop("truncate orders")
        shop(f"insert into {'spare' if change == 'swap' else 'orders'} values (1, 'new')")
        if change == "swap":
            shop("rename table orders to old, spare to orders")
        return real(db, relation)

    monkeypatch.setattr(mysql.MySql, "types", types)
    site.feed(source=TABLE)
    site.run()
    assert site.rows() == [(1, "new")]
