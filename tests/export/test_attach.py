"""The statements that attach published tables. `make trino-test` runs Trino's."""

import pytest
from support.site import ids

from appendload import UsageError

ENGINES = ["athena", "snowflake", "trino", "bigquery"]


def publish(site, targets):
    site.feed(more="\n".join(f'[publish.{name}]\nfrom = "f"\n{settings}' for name, settings in targets.items()))
    site.put("1.csv", ids(1))
    site.run()
    assert [one["error"] for one in site.project.publish()] == [None] * len(targets)


def statements(script):
    code = " ".join(line.strip() for line in script.splitlines() if not line.startswith("--"))
    return [statement.strip() for statement in code.split(";")[:-1]]


def test_trino_gets_the_current_metadata_file_of_a_folder(site):
    publish(site, {"Ice": 'iceberg = "o\'ut"'})
    site.put("2.csv", ids(2), 2)
    site.run()
    [done] = site.project.publish()
    assert statements(site.project.views(site.root / "a.sql", dialect="trino"))[-1] == (
        "CALL iceberg.system.register_table(schema_name => 'appendload', table_name => 'ice', "
        f"table_location => 'file://{site.root}/o''ut', metadata_file_name => 'v{done['version']}.metadata.json')"
    )
    assert "register_table" in (site.root / "a.sql").read_text()
    for engine in ("athena", "snowflake", "bigquery"):
        with pytest.warns(UserWarning, match="cannot read a folder"):
            assert statements(site.project.views(dialect=engine)) == []


def test_a_table_that_is_not_published_yet_is_left_out(site):
    site.feed(more='[publish.ice]\nfrom = "f"\niceberg = "out"')
    out, err = site.call("views", "--dialect", "trino")
    assert "appendload publish ice" in err and statements(out) == []


@pytest.mark.parametrize(
    ("targets", "expected"),
    [("", "no .* iceberg or delta"), ('[publish.a]\nfrom="f"\ndelta="x"\n[publish.A]\nfrom="f"\ndelta="y"', "Rename")],
)
def test_a_config_that_cannot_be_attached_is_refused(site, targets, expected):
    site.feed(more=targets)
    with pytest.raises(UsageError, match=expected):
        site.project.views(dialect="snowflake")


def test_each_engine_gets_its_own_quoting(site, bucket):
    place = bucket()
    region = ', region = "us-east-1"'
    publish(site, {"i-1": f"iceberg = {place.at('i' + chr(39), region)}", "d-1": f"delta = {place.at('d', region)}"})
    [*_, metadata] = sorted(key.rpartition("/")[2] for key in place.listing() if key.endswith(".metadata.json"))
    with pytest.warns(UserWarning, match="only in Glue"):
        found = {engine: statements(site.project.views(dialect=engine)) for engine in ENGINES}
    root = f"s3://{place.name}"
    assert found["athena"] == [
        f"CREATE EXTERNAL TABLE `d-1` LOCATION '{root}/d/' TBLPROPERTIES ('table_type' = 'DELTA')"
    ]
    assert f"ALTER ICEBERG TABLE \"I-1\" REFRESH 'i\\'/metadata/{metadata}'" in found["snowflake"]
    assert found["snowflake"][-1].endswith("CATALOG = 'appendload_delta' BASE_LOCATION = 'd/' AUTO_REFRESH = TRUE")
    assert found["bigquery"][0] == (
        "CREATE OR REPLACE EXTERNAL TABLE `appendload.i-1` WITH CONNECTION `aws-us-east-1.appendload` "
        f"OPTIONS (format = 'ICEBERG', uris = ['{root}/i\\'/metadata/{metadata}'])"
    )
    assert found["trino"][-1].endswith(f"table_name => 'd-1', table_location => '{root}/d')")
    glue = 'catalog = { type = "glue", table = "shop.sales" }'
    site.feed(more=f'[publish.i]\nfrom = "f"\niceberg = {place.at("i" + chr(39))}\n{glue}')
    assert statements(site.project.views(dialect="athena")) == ['SELECT * FROM "shop"."sales" LIMIT 10']
    assert statements(site.project.views(dialect="trino")) == ['SELECT * FROM iceberg."shop"."sales" LIMIT 10']
