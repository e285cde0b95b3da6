"""The contract: checks, quarantine, duplicate keys, and columns that come and go."""

import os
from datetime import date
from decimal import Decimal

import pytest

from appendload import UsageError

QUARANTINE = 'key = ["id"]\nmax_bad_rows = 9\n'
REJECTS = "select _row, column_name, value from f_rejects order by all"


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ('type = "int", min = 0', "0", "-1"),
        ('type = "float", max = 1.5', "1.5", "1.75"),
        ('type = "decimal(5,2)", min = 0.1', "0.10", "0.09"),
        ('type = "decimal(5,2)", isin = [1.5, "2.25"]', "1.50", "1.51"),
        ('type = "date", min = 2026-01-01', "2026-01-01", "2025-12-31"),
        ('type = "date", isin = ["2026-01-01"]', "2026-01-01", "2026-01-02"),
        ('type = "timestamp", max = "2026-01-01T10:00:00"', "2026-01-01 10:00", "2026-01-01 10:01"),
        ('type = "timestamptz", max = "2026-01-01T10:00:00+01:00"', "2026-01-01 09:00Z", "2026-01-01 09:01Z"),
        ('type = "timestamptz", isin = ["2026-01-01T10:00:00"]', "2026-01-01 10:00Z", "2026-01-01 09:01Z"),
        ('type = "string", isin = ["a"]', "a", "A"),
        ('type = "bool", isin = [true]', "true", "false"),
        ('type = "string", pattern = "a|[0-9]{2}"', "12", "a123"),
    ],
)
def test_column_check_rejects_exactly_the_rows_that_break_it(site, column, good, bad):
    site.feed(QUARANTINE, f'id = "int"\nv = {{ {column} }}')
    site.put("a.csv", f"id,v\n1,{good}\n2,{bad}\n3,\n")
    site.run()
    assert site.rows("select id from f order by id") == [(1,), (3,)]
    assert site.rows("select _row, _line, column_name from f_rejects") == [(2, 3, "v")]


def test_accepted_and_rejected_add_up_to_what_was_read(site):
    site.feed(QUARANTINE, 'id = "int"\nv = { type = "int", max = 9, nullable = false }')
    site.put("a.csv", "id,v\n1,1\nx,1.5\n3,\n,10\n5,0xFFFFFFFF\n6,6,6\n7,7\n")
    assert "5 rows rejected" in site.run().outcomes[0].warnings[0]
    assert site.rows("select id, _row from f order by id") == [(1, 1), (7, 7)]
    assert site.rows("select rows, rejected_rows from deliveries") == [(2, 5)]
    assert site.rows(REJECTS) == [
        (2, "id", "x"), (2, "v", "1.5"), (3, "v", None), (4, "id", None), (4, "v", "10"),
        (5, "v", "0xFFFFFFFF"), (6, None, "6,6,6"),
    ]  # fmt: skip


@pytest.mark.parametrize(("limit", "code"), [("2", 0), ("1", 1), ('"2%"', 0), ('"1.9%"', 1)])
def test_max_bad_rows_is_inclusive(site, limit, code):
    site.feed(f"max_bad_rows = {limit}")
    site.put("a.csv", "id,v\n" + "x,a\n" * 2 + "1,a\n" * 98)
    site.run(code)
    assert site.rows("select count(*) from f") == [(0 if code else 98,)]


def test_hopeless_file_is_given_up_early(site, monkeypatch):
    monkeypatch.setattr("appendload.formats.limits.BLOCK_BYTES", 10_000)
    site.feed()
    site.put("a.csv", "id,v\n" + "x,a\n" * 100_000)
    assert "at least" in site.error()
    assert site.rows("select count(*), min(_row) from f_rejects") == [(1000, 1)]


def test_key_twice_fails_the_file_unless_last_wins(site, monkeypatch):
    site.feed('key = ["id", "v"]')
    site.put("a.csv", "id,v\n7,x\n7,y\n8,x\n7,x\n")
    assert site.error().startswith('a.csv line 5: id, v "7, x" is also the key of line 2')
    monkeypatch.setattr("appendload.load.duplicates._IN_MEMORY_BYTES", 0)
    assert "line 5" in site.error()
    site.feed('key = ["id"]\nduplicate_keys = "last"')
    site.run()
    assert site.rows("select id, _row from f order by id") == [(7, 4), (8, 3)]


def test_extra_columns_warn_or_fail_or_pass(site):
    site.put("a.csv", "id,v,w\n1,a,7\n")
    site.feed('extra_columns = "fail"')
    assert '"w"' in site.error()
    site.feed()
    assert '"w"' in site.run().outcomes[0].warnings[0]
    site.feed('extra_columns = "ignore"')
    site.put("b.csv", "id,v,w\n1,a,7\n")
    assert site.run().outcomes[0].warnings == ()


def test_aliases_and_optional_columns(site):
    site.feed(columns='id = { type = "int", aliases = ["Nr"] }\nv = { type = "string", optional = true }')
    site.put("a.csv", "Nr\n1\n")
    site.put("b.csv", "v\nx\n")
    assert "lacks the column id" in site.error()
    assert site.rows() == [(1, None)]


def test_expr_is_worked_out_exactly_or_rejects_its_row(site):
    site.feed(
        QUARANTINE,
        """id = "int"
        v = "string"
        day = { type = "date", expr = "strptime(_file, '%Y%m%d.csv')" }
        n = { type = "int", expr = "v::int", min = 0 }
        part = { type = "decimal(4,1)", expr = "n / 4" }""",
    )
    site.put("20260105.csv", "id,v\n1,2\n2,x\n3,1\n4,-2\n5,\n")
    site.run()
    assert site.rows("select id, day, part from f order by id") == [
        (1, date(2026, 1, 5), Decimal("0.5")),
        (5, date(2026, 1, 5), None),
    ]
    assert site.rows(REJECTS) == [(2, "n", None), (3, "part", "0.25"), (4, "n", "-2")]


def test_row_check_rejects_on_false_or_error_but_not_on_null(site):
    site.feed(QUARANTINE + 'checks = { bigger = "v::int > id -- a comment" }')
    site.put("a.csv", "id,v\n1,2\n2,1\n3,\n4,x\n")
    site.run()
    assert site.rows("select id from f order by id") == [(1,), (3,)]
    assert site.rows(REJECTS) == [(2, None, "id=2, v=1"), (4, None, None)]


@pytest.mark.parametrize("sql", ["nope > 1", "id +", "sum(id) > 1", "id + 1", "row_number() over () > 1"])
def test_mistake_in_the_configs_sql_is_a_usage_error_and_writes_nothing(site, sql):
    site.feed(f'checks = {{ mine = "{sql}" }}')
    site.put("a.csv", "id,v\n1,2\n")
    with pytest.raises(UsageError, match="mine"):
        site.run()
    assert not site.lake.exists()


SCHEMAS = """
import pandera.pyarrow as pa
import pyarrow.compute as pc

class Model(pa.DataFrameModel):
    id: int = pa.Field(lt=3)
    v: str = pa.Field(nullable=True, isin=["a"])

def not_b(data):
    return pc.not_equal(data.table["v"], "b")

plain = pa.DataFrameSchema({"id": pa.Column(int, pa.Check(lambda n: n < 3, element_wise=True))}, pa.Check(not_b))
dropping = pa.DataFrameSchema(Model.to_schema().columns, drop_invalid_rows=True)
whole = pa.DataFrameSchema(checks=pa.Check(lambda data: False, name="never"))
crashing = pa.DataFrameSchema(checks=pa.Check(lambda data: 1 / 0))
absent = pa.DataFrameSchema({"other": pa.Column(int)})
mistyped = pa.DataFrameSchema({"v": pa.Column(int, nullable=True)})
"""


@pytest.mark.parametrize("name", ["Model", "plain", "dropping"])
def test_own_pandera_schema_rejects_rows(site, name):
    site.write("rules.py", SCHEMAS)
    site.feed(QUARANTINE + f'schema = "rules:{name}"')
    site.put("a.csv", "id,v\n0,\n1,a\n2,b\n3,a\n")
    site.run()
    assert site.rows("select id from f order by id") == [(0,), (1,)]
    assert site.rows("select _row from f_rejects order by 1") == [(3,), (4,)]


@pytest.mark.parametrize("name", ["whole", "crashing", "absent", "mistyped"])
def test_own_schema_that_blames_no_row_fails_the_file(site, name):
    site.write("rules.py", SCHEMAS)
    site.feed(QUARANTINE + f'schema = "rules:{name}"')
    site.put("a.csv", "id,v\n1,a\n2,b\n")
    error = site.error()
    assert "as a whole" in error and "Traceback" not in error


def test_own_schema_that_cannot_be_imported_is_a_usage_error(site):
    site.feed('schema = "nowhere:Model"')
    site.put("a.csv", "id,v\n1,a\n")
    with pytest.raises(UsageError, match="nowhere"):
        site.run()


@pytest.mark.parametrize("switch", ["PANDERA_VALIDATION_ENABLED=False", "PANDERA_VALIDATION_DEPTH=SCHEMA_ONLY"])
def test_environment_cannot_switch_pandera_off(site, switch):
    site.feed(columns='id = { type = "int", min = 0 }')
    site.put("a.csv", "id\n-1\n")
    out, _ = site.call("run", code=1, env=os.environ | dict([switch.split("=")]))
    assert "below the minimum" in out


def test_large_and_repeated_values_are_judged_as_small_and_new_ones_are(site):
    """Large files take short cuts: dictionaries, values that passed before, and keys as numbers."""
    columns = 'id = "int"\ng = { type = "string", pattern = "g[0-9]" }\nn = { type = "decimal(6,2)", max = 50 }'
    site.feed('key = ["g", "id"]\nmax_bad_rows = 2', columns)
    clean = "id,g,n\n" + "".join(f"{n // 10},g{n % 10},{n % 5000 / 100}\n" for n in range(9000))
    for number, last in enumerate(["", "-1,gx,1\n", "-1,g1,50.01\n-2,,1\n", "-1,g1,1.0001\n", "7,g7,1\n"], 1):
        site.put(f"{number}.csv", clean + last, number)
    report = site.run(code=1, workers=1)
    assert [(one.rows, one.rejected_rows) for one in report.outcomes[:4]] == [
        (9000, 0),
        (9000, 1),
        (9000, 2),
        (9000, 1),
    ]
    assert "also the key" in report.outcomes[4].error
    assert site.rows("select sum(n) * 100 from f") == [(sum(n % 5000 for n in range(9000)),)]
