"""The promises that hold wherever a supplier keeps its files."""

import logging
import tomllib
from contextlib import nullcontext

import pytest
from conftest import needs
from support import places
from support.places import AZURE_KEY, SECRET
from support.servers import free_port
from support.site import ids
from support.stored_bytes import holding

from appendload import Project
from appendload.run.feed_run import FeedRun
from appendload.sources.download import Download

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses")]
WITH_LISTINGS = ["sftp", "ftp", "ftps", "old ftp", "azure", "google"]
listable = pytest.mark.parametrize("place", WITH_LISTINGS, indirect=True)


@pytest.fixture(scope="session")
def azurite_port():
    needs("azurite-blob")
    with places.azurite() as port:
        yield port


@pytest.fixture(scope="session")
def google_port(tmp_path_factory):
    with places.google_emulator(tmp_path_factory.mktemp("google")) as port:
        yield port


@pytest.fixture(params=[*WITH_LISTINGS, "http", "https"])
def place(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("place")
    monkeypatch.setenv("PLACE_SECRET", SECRET)
    monkeypatch.setenv("AZURE_STORAGE_KEY", AZURE_KEY)
    if request.param == "sftp":
        needs("sshd")
    with {
        "sftp": lambda: places.sftp(folder),
        "ftp": lambda: places.ftp(folder),
        "ftps": lambda: places.ftp(folder, True),
        "old ftp": lambda: places.ftp(folder, False, "--old"),
        "http": lambda: places.web(folder),
        "https": lambda: places.web(folder, True),
        "azure": lambda: nullcontext(places.Azure(request.getfixturevalue("azurite_port"))),
        "google": lambda: nullcontext(places.Google(request.getfixturevalue("google_port"))),
    }[request.param]() as made:
        yield made


@pytest.fixture
def downloads(monkeypatch):
    started, real = [], Download.__enter__
    monkeypatch.setattr(Download, "__enter__", lambda one: started.append(one) or real(one))
    return started


def source(place, name="a.csv"):
    return place.at("out/**/*.csv" if place.can_list else f"out/{name}")


def test_a_known_file_costs_no_download_and_an_overwritten_one_is_a_new_delivery(site, place, downloads):
    site.feed(source=source(place))
    for value, count in (("old", 1), ("new", 2), ("old", 3)):
        place.put("out/a.csv", f"id,v\n1,{value}\n")
        site.run()
        before = site.stored()
        assert site.run().outcomes == [] and len(downloads) == count and site.stored() == before
        assert site.rows("select v, _file from f") == [(value, "a.csv")]
    assert site.project.verify(deep=True, rebuild=True)["ok"]


def test_a_large_file_arrives_whole(site, place):
    place.put("out/a.csv", ids(*range(1_200_000)))
    site.feed(source=source(place))
    site.run()
    assert site.rows("select count(*), max(id) from f") == [(1_200_000, 1_199_999)]


@listable
def test_globs_folders_and_odd_names(site, place):
    names = ["a.csv", "2026/01/b c.csv", "-ü %41 [1];x=y.csv", "notes.txt", ".hidden.csv", "c.csv.part"]
    for number, name in enumerate(names):
        place.put(f"out/{name}", ids(number))
    place.put("outside/d.csv", ids(9))
    site.feed(source=source(place))
    site.run()
    assert site.rows("select _file from f order by id") == [(name,) for name in names[:3]]
    site.feed(source=place.at("out/*.xlsx"))
    assert "matches no file" in (warning := site.run().warnings[0]) and "notes.txt" in warning


@listable
def test_a_file_that_changes_while_it_is_copied_is_left_for_the_next_run(site, place, monkeypatch):
    place.put("out/a.csv", ids(1))
    site.feed(source=source(place))
    with monkeypatch.context() as patch:
        real = FeedRun.first_round
        patch.setattr(FeedRun, "first_round", lambda run: place.put("out/a.csv", ids(2)) or real(run))
        [outcome] = site.run().outcomes
    assert "left for the next run" in outcome.warnings[0] and site.entries("delivery") == []
    site.run()
    assert site.rows() == [(2, "x")]


def test_an_outage_is_exit_3_and_no_removal(site, place, caplog):
    caplog.set_level(logging.DEBUG, "appendload")
    rule = 'key = ["id"]\nwhen_removed = "withdraw"'
    place.put("out/a.csv", ids(1))
    site.feed(rule, source=source(place))
    site.run()
    before = site.stored()
    site.feed(rule, source=source(place).replace(f":{place.port}", f":{free_port()}"))
    assert "Nothing is lost" in site.run(code=3).errors[0] and site.stored() == before
    assert site.rows() == [(1, "x")] and SECRET not in caplog.text


@listable
def test_a_removal_is_noticed(site, place):
    place.put("out/a.csv", ids(1))
    place.put("out/b.csv", ids(2))
    site.feed(source=source(place))
    site.run()
    place.remove("out/b.csv")
    site.run()
    assert [entry["kind"] for entry in site.entries("seen")] == ["removed"]


def test_no_secret_is_stored_or_shown(site, place, monkeypatch):
    place.put("out/a.csv", ids(1))
    site.feed(source=source(place, f"a.csv?signature={SECRET}"))
    shown = [*site.call("--debug", "run"), *site.call("status", "--json"), *site.call("views")]
    wrong = {"PLACE_SECRET": f"wrong-{SECRET}", "AZURE_STORAGE_KEY": AZURE_KEY[4:]}
    if "PLACE_SECRET" in source(place) or place.url.startswith("az"):
        for name, value in wrong.items():
            monkeypatch.setenv(name, value)
        shown += site.call("--debug", "run", code=3)
    assert SECRET not in "".join(shown) and AZURE_KEY[4:] not in "".join(shown)
    assert holding(site.lake, SECRET) == holding(site.lake, AZURE_KEY) == []


def test_init_validate_diff_and_repair(site, place):
    place.put("out/a.csv", "id,v\n1,a\n2,b\n")
    access = tomllib.loads(f"source = {source(place)}")["source"]
    draft = Project.init(access.pop("url"), feed="f", config=site.root / "appendload.toml", access=access)
    assert draft["rows_loaded"] == 2 and SECRET not in (site.root / "appendload.toml").read_text()
    site.run()
    assert site.rows() == [(1, "a"), (2, "b")]

    place.put("new/a.csv", "id,v\n3,c\n")
    assert site.project.validate("f", f"{place.url}new/a.csv")["rows"] == 1
    assert "does not exist" in (said := site.call("validate", "f", f"{place.url}no.csv", code=3)[1]) or "404" in said
    assert site.project.diff("f", with_file=f"{place.url}new/a.csv")["file"]["rows"] == 1

    next(site.lake.glob("f/raw/*/*")).unlink()
    assert site.project.verify(repair=True)["ok"]


def test_suppliers_and_shards(site, place):
    names = ["north", "south", "west & 100%"]
    for number, name in enumerate(names):
        place.put(f"out/{name}/a.csv", ids(1, 10 + number))
    place.put("own/b.csv", ids(1))
    tables = "".join(f'[feeds.f.suppliers."{name}"]\n' for name in names)
    site.feed(
        source=place.at("out/{supplier}/a.csv"),
        more=f"{tables}[feeds.f.suppliers.east]\nsource = {place.at('own/b.csv')}",
    )
    assert sum(len(site.run(shard=(number, 2)).outcomes) for number in range(2)) == 4
    assert site.rows("select _supplier, count(*) from f group by 1 order by 1") == [
        ("east", 1),
        *((name, 2) for name in names),
    ]
    assert site.run().outcomes == []


def test_dask(site, place):
    from distributed import LocalCluster

    place.put("out/a.csv", ids(1, 2))
    site.feed(source=source(place))
    with LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address=None
    ) as cluster:
        assert [one.status for one in site.run(dask=cluster.scheduler_address).outcomes] == ["loaded"]
        assert cluster.workers[0].state.executed_count == 1
    assert site.rows() == [(1, "x"), (2, "x")]


def test_racing_runs_make_one_delivery(site, place):
    place.put("out/a.csv", ids(1))
    site.feed(source=source(place))
    racers = [site.start("run") for _ in range(3)]
    assert [(racer.communicate(), racer.returncode)[1] for racer in racers] == [0, 0, 0]
    assert site.statuses() == [("a.csv", "loaded")]


@pytest.mark.parametrize("place", ["ftps", "https"], indirect=True)
def test_tls_is_verified(site, place):
    place.put("out/a.csv", ids(1))
    del place.access["ca_file"]
    site.feed(source=source(place))
    assert "certificate is not trusted" in (error := site.run(code=3).errors[0]) and "ca_file" in error


@pytest.mark.parametrize("place", ["azure"], indirect=True)
def test_azures_other_credentials_and_its_archive(site, place, monkeypatch):
    place.put("out/a.csv", ids(1))
    place.put("out/b.csv", ids(2))
    place.container.get_blob_client("out/b.csv").set_standard_blob_tier("Archive")
    monkeypatch.delenv("AZURE_STORAGE_KEY")
    endpoint = place.access["endpoint_url"]
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING", f"AccountName=supplier;AccountKey={AZURE_KEY};BlobEndpoint={endpoint}"
    )
    site.feed(source=f'"{place.url}out/"')
    site.run(code=1)
    [finding] = site.project.check()
    assert finding["check_name"] == "archived" and "set-tier" in finding["command"] and site.rows() == [(1, "x")]

    monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING")
    site.feed(source=source(place).replace("http:", "https:"))
    assert "no credentials" in site.run(code=3).errors[0]


@pytest.mark.parametrize("place", ["google"], indirect=True)
def test_google_with_no_credentials(site, place):
    del place.access["anonymous"]
    site.feed(source=source(place))
    assert "GOOGLE_APPLICATION_CREDENTIALS" in site.run(code=3).errors[0]
