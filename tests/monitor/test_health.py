"""The server never says that all is well over a lake that is not, and follows the config."""

import io
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import httpx
import pyarrow.parquet as pq
import pytest
from support.servers import Bucket, wait_until
from support.serving import serving
from support.site import BY_NAME, ids

pytestmark = pytest.mark.slow

API = '[api]\nrelations = ["f"]'
ROUTES = ("/", "/healthz", "/metrics", "/openapi.json", "/v1", "/v1/f", "/v1/f/export", "/feeds/f")


def loaded(site, **settings):
    site.feed(**{"more": API} | settings)
    site.put("a.csv", ids(1))
    site.run()


def codes(api):
    return {api.get(route).status_code for route in ROUTES}


@pytest.mark.parametrize("part", ["", "f", "f/ledger"])
def test_a_lake_that_was_there_and_is_not_is_503_until_it_is_back(site, part):
    loaded(site)
    with serving(site) as api:
        assert codes(api) == {200} and "All is well" in api.get("/").text
        (site.lake / part).rename(site.root / "away")
        wait_until(lambda: api.get("/healthz").status_code == 503)
        assert codes(api) == {503} and str(site.root) not in api.get("/healthz").text
        (site.root / "away").rename(site.lake / part)
        assert codes(api) == {200}


def test_a_lost_file_a_broken_view_and_no_lake_all_show(site):
    loaded(site)
    with serving(site) as api:
        site.write("views/typo.sql", "select nope from f")
        wait_until(lambda: "views/typo.sql is broken" in api.get("/").text)
        assert "All is well" not in api.get("/").text and api.get("/healthz").status_code == 200
        shutil.rmtree(site.lake / "f/data")
        wait_until(lambda: api.get("/healthz").status_code == 503)
        assert "lost the rows of a.csv" in api.get("/").text and api.get("/v1/f").status_code == 503
        assert 'appendload_findings{feed="f",supplier="",name="lost"} 1\n' in api.get("/metrics").text
        assert api.get("/feeds/f").status_code == 200
    shutil.rmtree(site.lake)
    site.project.status(html=site.root / "page.html")
    assert "There is no lake" in (page := (site.root / "page.html").read_text()) and "All is well" not in page


@contextmanager
def relay(target):
    """A relay to a local server. It can be told to refuse every request, or to answer none."""
    refusal = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"

    class State:
        mode = "relay"

    def pump(source, sink, is_request):
        with suppress(OSError), source:
            while chunk := source.recv(1 << 16):
                if State.mode == "relay" or not is_request:
                    sink.sendall(chunk)
                elif State.mode == "refuse":
                    source.sendall(refusal)
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", httpx.URL(target).port))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        State.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        yield State
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("mode", ["refuse", "hang"])
def test_an_s3_lake_that_refuses_or_hangs_is_503(site, minio_url, mode):
    with relay(minio_url) as link:
        loaded(site, lake=Bucket(link.url).at(""))
        with serving(site) as api:
            assert codes(api) == {200}
            link.mode = mode
            wait_until(lambda: api.get("/healthz").status_code == 503)
            assert codes(api) == {503}
            link.mode = "relay"
            wait_until(lambda: codes(api) == {200})


def test_a_changed_config_is_picked_up_and_a_broken_one_is_shown(site):
    loaded(site)
    with serving(site) as api:
        site.write("views/n.sql", "select count(*) as n from f")
        site.feed(more='[api]\nrelations = ["f", "n"]')
        wait_until(lambda: api.get("/v1/n").status_code == 200)
        assert "/v1/n/export" in api.get("/openapi.json").json()["paths"]
        for said, settings in {
            "TOML": {"more": "[api"},
            "cannot be served": {"more": '[api]\nrelations = ["nope"]'},
            "There is no lake": {"lake": '"typo"', "more": API},
        }.items():
            site.feed(**settings)
            wait_until(lambda said=said: said in api.get("/").text)
            assert api.get("/v1/n").json()["rows"] == [{"n": 1}] and codes(api) == {200}
        site.feed(more=API)
        wait_until(lambda: "All is well" in api.get("/").text)
        assert api.get("/v1/n").status_code == 404


def test_a_download_is_whole_or_broken_off(site):
    site.feed(columns='id = "int"\nseen = "timestamptz"', more='[api]\nrelations = ["f", "late_fault"]')
    site.write("views/late_fault.sql", "select if(n < 3e6, md5(n::text), error('no')) as v from range(4000000) t(n)")
    site.put("a.csv", "id,seen\n" + "".join(f"{n},2026-01-0{4 + n % 3} 10:00:00\n" for n in range(15_000)))
    site.run()
    with serving(site) as api:
        for query, days in {"": 3, ".lte": 2, ".lt": 1, ".gt": 1, ".gte": 2, ".eq": 1}.items():
            url = f"/v1/f/export?{f'seen{query}=2026-01-05' if query else ''}"
            assert len(api.get(url).text.splitlines()) == 1 + 5000 * days
        table = pq.read_table(io.BytesIO(api.get("/v1/f/export?format=parquet&columns=id&as_of=2027-01-01").content))
        assert sorted(table["id"].to_pylist()) == [*range(15_000)]
        assert api.get("/v1/f/export?id=-1").text.count("\n") == 1
        assert [api.get(f"/v1/f/export?{query}").status_code for query in ("limit=1", "format=json")] == [400, 400]
        for _ in range(10):  # Each must give its turn back.
            with api.stream("GET", "/v1/late_fault/export") as reply:
                assert reply.status_code == 200
            assert api.head("/v1/f/export").status_code == 200
        with pytest.raises(httpx.RemoteProtocolError):
            api.get("/v1/late_fault/export?format=parquet")


def test_copies_give_the_same_pages_and_follow_the_lake(site):
    site.feed(BY_NAME, more=API)
    site.put("20260101.csv", ids(*range(50)))
    site.put("20260102.csv", ids(*range(40, 70)))
    site.run()

    def every(path):
        page = api.get(path).json()
        return [row["id"] for row in page["rows"]] + (every(page["next"]) if page["next"] else [])

    with serving(site) as api:
        assert every("/v1/f?limit=1") == [*range(70)]
        for hour in range(12):
            assert every(f"/v1/f?limit=20&as_of=2026-01-01T{hour:02}:00") == [*range(50)]
        site.project.retract("f", "20260101.csv", reason="wrong")
        wait_until(lambda: every("/v1/f?limit=9") == [*range(40, 70)])
        assert every("/v1/f?limit=20&as_of=2026-01-01T11:00") == []
