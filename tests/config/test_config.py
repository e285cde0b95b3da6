"""Mistakes in the config are named."""

import pytest

from appendload import Project, UsageError


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"rule": 'kye = ["id"]'}, 'feeds.f: unknown setting "kye". Did you mean "key"?'),
        ({"rule": 'key = ["di"]'}, 'key names "di"'),
        ({"rule": "read = { delimeter = ';' }"}, 'Did you mean "delimiter"?'),
        ({"rule": "read = { delimiter = '' }"}, "up to 8 characters"),
        ({"rule": "read = { encoding = 'klingon' }"}, "unknown encoding"),
        ({"rule": 'max_bad_rows = "lots"'}, "max_bad_rows: must be a count"),
        ({"rule": "max_bad_rows = -1"}, "max_bad_rows: must be a count"),
        ({"rule": 'received_at = "%d"'}, "a pattern with a year"),
        ({"rule": 'timezone = "Mars/Base"'}, "unknown time zone"),
        ({"rule": 'mode = "merge"'}, "'upsert', 'snapshot' or 'window'"),
        ({"rule": 'mode = "window"'}, "needs window"),
        ({"rule": 'key = "id"\nmode = "snapshot"\norder_by = ["v"]'}, "order_by cannot be combined"),
        ({"rule": 'scope = ["v"]'}, "scope needs"),
        ({"rule": "key = ["}, "TOML"),
        ({"rule": "", "columns": 'id = "integer"'}, 'Did you mean "int"?'),
        ({"rule": "", "columns": 'id = "decimal(40,2)"'}, "decimal(p,s)"),
        ({"rule": "", "columns": 'id = { type = "int", min = "x" }'}, '"x" is not of type int'),
        ({"rule": "", "columns": '_row = "int"'}, "start with _"),
        ({"rule": "", "columns": 'id = "int"\nID = "int"'}, "declared twice"),
        ({"more": '[feeds.f_versions]\nsource = "x"\ncolumns = { a = "int" }'}, "two views"),
        ({"more": '[feeds."../x"]\nsource = "x"\ncolumns = { a = "int" }'}, "starts with a letter"),
        ({"source": '"hdfs://bucket/x"'}, "s3://"),
        ({"lake": '"${NOT_SET_ANYWHERE}/x"'}, "NOT_SET_ANYWHERE"),
        ({"source": '"${A:?hunter2}/x"'}, "${NAME:-default}"),
        ({"source": '"${A:-${B}}/x"'}, "${NAME:-default}"),
        ({"lake": '{ url = "s3://b", endpoint_url = "http://me:hunter2@host" }'}, "credentials"),
    ],
)
def test_mistake_is_named(site, settings, said):
    site.feed(**settings)
    with pytest.raises(UsageError) as raised:
        Project(site.root)
    assert said in str(raised.value) and "hunter2" not in str(raised.value)


def test_paths_start_at_the_config_and_variables_are_read(site, monkeypatch):
    monkeypatch.setenv("INBOX", "in")
    monkeypatch.chdir("/")
    site.feed(source='"${INBOX}/*.csv"')
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    assert (site.lake / "appendload.json").exists() and site.rows() == [(1, "a")]


def test_unknown_feed_suggests_the_nearest(site):
    site.feed()
    with pytest.raises(UsageError, match='Did you mean "f"'):
        site.project.run("ff")
