"""Trino runs the statements that `views --dialect trino` prints, and reads what was published: `make trino-test`."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from support.servers import Bucket
from support.stored_bytes import holding
from support.trino_server import trino

# Each column's type in the config, and in Trino.
TYPES = {
    "id": ("int", "bigint"),
    "day": ("date", "date"),
    "shop": ("string", "varchar"),
    "ratio": ("float", "double"),
    "price": ("decimal(9,2)", "decimal(9, 2)"),
    "total": ("decimal(18,4)", "decimal(18, 4)"),
    "huge": ("decimal(38,9)", "decimal(38, 9)"),
    "paid": ("bool", "boolean"),
    "local": ("timestamp", "timestamp(6)"),
    "moment": ("timestamptz", "timestamp(6) with time zone"),
}
HEADER = ",".join(TYPES)
ROWS = [
    "1,2026-01-01,Zoë 🙂,0.1,-1.25,12345678901234.5678,12345678901234567890123456789.123456789,true,"
    "2026-01-01 10:00:00.123456,2026-01-01T23:30:00.123456Z",
    "2,2026-01-01,a/b=c%20 'd'+e,-1e300,9999999.99,-0.0001,-0.000000001,false,"
    "1969-12-31 23:59:59.999999,1969-12-31T23:59:59.999Z",
    "9223372036854775807,2026-02-01,plain,2,0,0,0,true,2026-02-01 00:00:00,2026-02-01T00:30:00+02:00",
    "4,1969-03-01,gone,3,1,1,1,false,2026-03-01 00:00:00,2026-03-01T00:00:00Z",
    "5,,,,,,,,,",
]
PARSERS = {
    "date": date.fromisoformat,
    "decimal": Decimal,
    "timestamp": lambda text: datetime.fromisoformat(text.replace(" UTC", "+00:00")),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, minio_url):
    with trino(tmp_path_factory.mktemp("trino"), minio_url) as running:
        yield running


def read(server, sql):
    types, rows = server.run(sql)
    parsers = [PARSERS.get(kind.partition("(")[0], lambda value: value) for kind in types.values()]
    return [tuple(v if v is None else parse(v) for parse, v in zip(parsers, row, strict=True)) for row in rows]


def to_milliseconds(value):
    """Trino reads Delta's timestamptz with three digits."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(microsecond=value.microsecond // 1000 * 1000)
    return value


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
@pytest.mark.parametrize(
    ("store", "partition_by"),
    [("folder", "day"), ("folder", "shop"), ("folder", ""), ("minio", "month(day)"), ("minio", "day(moment)")],
)
def test_trino_reads_the_view_after_each_publish(site, server, minio_url, kind, store, partition_by):
    place = Bucket(minio_url).at("ware/house") if store == "minio" else '"o\'ut"'
    target = re.sub(r"\W", "-", f"{kind}_{store}_{partition_by}")
    table = f'{kind}.appendload."{target}"'
    columns = "\n".join(f'{column} = "{ours}"' for column, (ours, _) in TYPES.items())
    settings = f'[publish.{target}]\nfrom = "f"\n{kind} = {place}\n' + (
        partition_by and f'partition_by = "{partition_by}"'
    )

    def check(number, rows, added=""):
        more = added and f'\n{added} = {{ type = "string", optional = true }}'
        site.feed('key = ["id"]\nmode = "snapshot"', columns + more, more=settings)
        site.put(f"{number}.csv", "\n".join([HEADER + (added and f",{added}"), *rows, ""]), number)
        site.run()
        [done] = site.project.publish()
        assert done["error"] is None and done["committed"]
        if number == 1 or kind == "iceberg":
            script = site.project.views(dialect="trino")
            if number > 1:
                script = script.replace("-- CALL", "CALL")
            for statement in re.sub("(?m)^--.*", "", script).split(";")[:-1]:
                server.run(statement)
        listed = ", ".join(f'"{column}"' for column in [*TYPES, *filter(None, [added])])
        # Filters make Trino trust the partition values and the files' statistics.
        for where in (
            "true",
            "day = date '2026-01-01'",
            "day is null",
            "day < date '2000-01-01'",
            "shop >= 'Z' and price < 0",
            "shop = 'a/b=c%20 ''d''+e'",
            "huge > 1 or total < 0",
            "id > 5",
            "paid",
            "\"local\" > timestamp '2026-01-01 10:00:00.123455'",
            "moment >= cast('2026-01-01 23:30:00.123+00:00' as timestamp with time zone)",
        ):
            expected = site.rows(f"select {listed} from f where {where} order by id")
            if kind == "delta":
                expected = [tuple(map(to_milliseconds, row)) for row in expected]
            assert read(server, f"select {listed} from {table} where {where} order by id") == expected, where
        assert read(server, f"select count(*) from {table}") == [(len(rows),)]

    check(1, ROWS)
    expected = {column: theirs for column, (_, theirs) in TYPES.items()}
    if kind == "delta":
        expected["moment"] = "timestamp(3) with time zone"
    assert server.run(f"select * from {table}")[0].items() >= expected.items()
    moved_and_updated = [
        ROWS[0].replace("0.1", "0.2", 1),
        ROWS[1].replace("2026-01-01", "2026-02-01"),
        ROWS[2],
        ROWS[4],
    ]
    check(2, moved_and_updated)
    check(3, [moved_and_updated[0] + ",new", *(f"{row}," for row in moved_and_updated[1:])], added="note")


LIFE = [
    # The columns after `id`, `partition_by`, and the rows of the next snapshot.
    ('day = "date"\nshop = "string"', "day", ["1,2026-01-01,7", "2,2026-01-02,8", "3,2026-01-02,ann@example.org"]),
    ('day = "date"\nshop = "string"', "day", ["1,2026-01-01,9", "2,2026-01-02,8", "3,2026-01-02,ann@example.org"]),
    ('day = "timestamp"\nshop = "string"', "day", None),
    ('day = "timestamptz"\nshop = "string"', "day", None),
    ('day = "timestamptz"\nshop = "string"', "month(day)", None),
    ('day = "timestamptz"\nshop = "string"', "shop", None),
    ('day = "timestamptz"\nshop = "string"\nnote = { type = "int", optional = true }', "day", None),
    ('shop = "string"', "shop", None),
    ('shop = "string"', "", None),
]


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_trino_follows_a_table_through_its_whole_life(site, server, kind):
    table = f"{kind}.appendload.life_{kind}"

    def publish_and_compare(is_first=False):
        [done] = site.project.publish()
        assert done["error"] is None and done["committed"]
        if is_first or kind == "iceberg":
            script = site.project.views(dialect="trino")
            for statement in re.sub("(?m)^--.*", "", script if is_first else script.replace("-- CALL", "CALL")).split(
                ";"
            )[:-1]:
                server.run(statement)
        listed = ", ".join(site.project.sql("from f").column_names[:-4])
        assert read(server, f"select {listed} from {table} order by id") == site.rows(
            f"select {listed} from f order by id"
        )

    def last_changes():
        [(last,), (before,)] = read(
            server,
            'select snapshot_id from iceberg.appendload."life_iceberg$snapshots" order by committed_at desc limit 2',
        )
        changes = f"table(iceberg.system.table_changes('appendload', 'life_iceberg', {before}, {last}))"
        return sorted(read(server, f"select _change_type, id, shop from {changes}"))

    for number, (columns, partition_by, rows) in enumerate(LIFE):
        target = f'[publish.life_{kind}]\nfrom = "f"\n{kind} = "out"\n' + (
            partition_by and f'partition_by = "{partition_by}"'
        )
        site.feed('key = ["id"]\nmode = "snapshot"', f'id = "int"\n{columns}', more=target)
        site.project.config(adopt=True)
        if rows:
            site.put(f"{number}.csv", "\n".join(["id,day,shop", *rows, ""]), number + 1)
            site.run()
        site.project.reprocess()
        publish_and_compare(number == 0)
        if number == 1 and kind == "iceberg":
            assert last_changes() == [("delete", 1, "7"), ("insert", 1, "9")]

    site.project.erase("f", {"shop": "ann@example.org"}, reason="asked", allow_large=True)
    publish_and_compare()
    assert holding(site.root / "out", "ann@example.org") == []
    site.put("last.csv", "id,shop\n1,9\n", 20)
    site.run()
    publish_and_compare()
    if kind == "iceberg":
        assert last_changes() == [("delete", 1, "9"), ("delete", 2, "8"), ("insert", 1, "9")]
