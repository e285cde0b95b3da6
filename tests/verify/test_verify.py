"""`verify`, on lakes broken on purpose."""

import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.site import BY_NAME, Site

from appendload import DataError, hashes

pytestmark = pytest.mark.slow

RULE = BY_NAME + 'max_bad_rows = 1\nmode = "window"\nwindow = "id"'


def fill(site, **where):
    site.feed(RULE, **where)
    site.put("20260101.csv", "id,v\n1,a\n2,a\n9,a\nx,rejected\n")
    site.put("20260102.csv", "id,v\n1,b\n3,b\n")
    site.put("20260103.csv", "id,v\nx,fails\ny,fails\n")
    site.put("20260104.csv", "id,v\n1,wrong\n")
    site.run(code=1)
    site.project.retract("f", "20260104.csv", reason="wrong")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    fill(site := Site(tmp_path_factory.mktemp("whole")))
    site.answers = site.views()
    return site


@pytest.fixture
def site(whole, tmp_path):
    shutil.copytree(whole.root, tmp_path / "copy")
    return Site(tmp_path / "copy")


def object_of(site, kind, part, file="20260101.csv"):
    [copied] = [entry for entry in site.entries("delivery") if entry["file"] == file]
    return site.lake / next(entry[part] for entry in site.entries(kind) if entry["delivery"] == copied["delivery"])


def flip(path):
    content = path.read_bytes()
    path.write_bytes(content[:10] + bytes([content[10] ^ 1]) + content[11:])


def cut(path):
    os.truncate(path, 9)


def damage(site, **options):
    [feed] = site.project.verify(**options)["feeds"]
    return [(one["object"], one["repaired"]) for one in feed["damage"]]


def test_leftovers_are_not_damage(site):
    shutil.copy(data := object_of(site, "load", "data"), data.with_name("lost-a-race.parquet"))
    site.project.compact()
    out, _ = site.call("verify", "--deep", "--rebuild")
    assert "none damaged" in out and "1 harmless leftover" in out and out.count("the same when rebuilt") == 2


@pytest.mark.parametrize(
    ("kind", "part", "harm"),
    [
        *((*what, harm) for what in [("delivery", "raw"), ("load", "data")] for harm in (Path.unlink, flip)),
        ("load", "rejects", cut),
    ],
)
def test_damage_is_named_and_repaired(site, whole, kind, part, harm):
    harm(path := object_of(site, kind, part))
    assert damage(site, deep=harm is not Path.unlink) == [(str(path), False)]
    assert damage(site, deep=True, repair=True) == [(str(path), True)]
    assert site.views() == whole.answers


def test_a_query_on_a_missing_object_fails_by_name(site):
    (path := object_of(site, "load", "data")).unlink()
    for query in ("from f", "select count(*) from f", "from f_history", "from f_versions where id = 3"):
        with pytest.raises(DataError, match=path.name):
            site.rows(query)
    assert site.project.connect().sql("select count(*) from deliveries").fetchall() == [(4,)]
    assert path.name in site.call("verify", code=1)[0]


def test_a_raw_copy_is_never_repaired_with_other_bytes(site):
    (raw := object_of(site, "delivery", "raw")).unlink()
    object_of(site, "load", "data").unlink()
    site.put("20260101.csv", "id,v\n1,A\n2,a\n9,a\nx,rejected\n")
    out, _ = site.call("verify", "--repair", code=1)
    assert "no longer has these bytes" in out and f"made from {raw}" in out and not raw.exists()


def test_parquet_is_repaired_under_its_own_contract_by_a_writer_that_gives_other_bytes(site, monkeypatch):
    site.feed(RULE, 'id = "int"\nv = { type = "string", isin = ["none"] }\nmore = { type = "int", optional = true }')
    before = site.views()
    shutil.rmtree(site.root / "in")
    for path in [*site.lake.glob("f/data/*/*"), *site.lake.glob("f/rejects/*")]:
        cut(path)
    real = pq.ParquetWriter
    monkeypatch.setattr(pq, "ParquetWriter", lambda *given, **options: real(*given, **options | {"compression": "lz4"}))
    assert site.project.verify(deep=True, repair=True, rebuild=True)["ok"]
    assert site.views() == before and all(map(pq.read_metadata, site.lake.glob("f/data/*/*")))


def forge(path, column, value):
    """Other rows, under a name that fits their hash."""
    table = pq.ParquetFile(path).read()
    pq.write_table(table.set_column(table.column_names.index(column), column, pa.repeat(value, len(table))), path)
    forged = path.with_name(f"{path.name.rpartition('-')[0]}-{hashes.of_file(path)[:16]}{path.suffix}")
    return path.rename(forged)


def test_a_checkpoint_that_disagrees_with_the_rule_is_found(site, whole):
    site.project.compact()
    [winners], [manifest] = (list(site.lake.glob(f"f/cache/{kind}-*")) for kind in ("winners", "checkpoint"))
    manifest.write_text(manifest.read_text().replace(winners.name, forge(winners, "v", "forged").name))
    manifest = manifest.rename(manifest.with_stem(manifest.stem[:-16] + hashes.of_file(manifest)[:16]))
    assert damage(site, deep=True) == [(str(manifest), False)]
    assert site.project.verify(deep=True, repair=True)["ok"] and site.views() == whole.answers


def test_rebuild_finds_rows_that_the_raw_copy_does_not_give(site):
    data = object_of(site, "load", "data")
    old, new = (str(path.relative_to(site.lake)) for path in (data, forge(data, "v", "forged")))
    site.change_entries(lambda entry: entry | {"data": new} if entry.get("data") == old else entry)
    assert site.project.verify(deep=True)["ok"]
    assert "but a rebuild gives" in site.call("verify", "--rebuild", code=1)[0]
    site.change_entries(lambda entry: entry | {"rows": 7} if entry.get("data") == new else entry)
    assert "ledger entry says 7" in site.project.verify(deep=True)["feeds"][0]["damage"][0]["fault"]


def test_an_s3_lake_is_repaired_and_so_is_its_local_cache(tmp_path, bucket, whole):
    fill(site := Site(tmp_path), lake=(ours := bucket()).at(""))
    assert site.views() == whole.answers
    for path in Path(os.environ["APPENDLOAD_CACHE_DIR"]).iterdir():
        cut(path)
    ours.put(first := ours.listing("f/data/")[0], b"junk")
    ours.s3.delete_object(Bucket=ours.name, Key=ours.listing("f/raw/")[0])
    assert len(damage(site, deep=True)) == 2
    with pytest.raises(DataError, match=first):
        site.rows("from f_versions")
    assert site.project.verify(deep=True, repair=True, rebuild=True)["ok"] and site.views() == whole.answers
