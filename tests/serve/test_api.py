"""The API, from a real server process."""

import asyncio
import html
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyarrow as pa
import pytest
from support.servers import wait_until
from support.serving import serving
from support.site import BY_NAME, Site

from appendload import UsageError
from appendload.serve import row_routes, server

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=document.title=1><script>document.title=1</script>"
COLUMNS = 'id = { type = "int", nullable = true }\nv = "string"\nn = "decimal(5,2)"'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("api"))
    site.feed(
        BY_NAME + 'expect = { schedule = "0 0 1-4 1 *" }', COLUMNS, more='[api]\nrelations = ["f", "twins", "slow"]'
    )
    site.write("views/twins.sql", "select v from f")
    site.write("views/slow.sql", "select count(*) as n from range(1000000000000) as r(n) where hash(n) % 7 = 1")
    site.put("20260101.csv", "id,v,n\n1,old,0\n")
    site.put("20260102.csv", "id,v,n\n1,a,1.50\n2,a,2\n10,a,\n3,=1+1,3\n,,4\n")
    site.put("20260104<b>.csv", f"id,v,n\n{HOSTILE},a,1\n")
    site.run(code=1)
    return site


@pytest.fixture(scope="module")
def api(shop):
    with serving(shop) as client:
        yield client


def every(api, path, column="id"):
    page = api.get(path).json()
    return [row[column] for row in page["rows"]] + (every(api, page["next"], column) if page["next"] else [])


def test_paging_and_filters(api):
    assert every(api, "/v1/f?limit=1") == every(api, "/v1/f") == [1, 2, 3, 10, None]
    assert every(api, "/v1/twins?limit=1", "v") == ["=1+1", "a", "a", "a", None]
    assert every(api, "/v1/f?id.gte=2&id.lt=10&limit=1") == every(api, "/v1/f?id=2&id=3") == [2, 3]
    assert (
        every(api, "/v1/f?n.null=true") == [10]
        and every(api, "/v1/f?n=1.501") == every(api, "/v1/f?v=' or 1=1 --") == []
    )
    assert api.get("/v1/f?as_of=2026-01-01&columns=v,n").json() == {"rows": [{"v": "old", "n": "0.00"}], "next": None}


def test_csv_and_arrow(api):
    reply = api.get("/v1/f?columns=v&id.gte=3&limit=1", headers={"Accept": "text/csv"})
    assert reply.text == "v\n'=1+1\n" and reply.links["next"]
    assert pa.ipc.open_stream(api.get("/v1/f?format=arrow&limit=2").content).read_all()["id"].to_pylist() == [1, 2]


def test_a_wrong_request_is_told_why(api):
    wrong = {
        "id=1.5": "takes a bigint",
        "idd=1": "Did you mean",
        "id.like=1": "not a filter",
        "limit=99999": "from 1 to",
    }
    for query, why in (
        wrong | {"after=x": "as it was given", "as_of=soon": "not a time", 'columns=v";--': "no column"}
    ).items():
        assert (reply := api.get(f"/v1/f?{query}")).status_code == 400 and why in reply.json()["error"]
    assert [api.get(f"/v1/{view}").status_code for view in ("f_versions", "deliveries")] == [404, 404]
    assert api.post("/v1/f").status_code == 405 and api.get("/v1/f", headers={"Host": "elsewhere"}).status_code == 403


def test_health_metrics_and_openapi(api):
    assert api.get("/healthz").json() == {"ok": True}
    assert 'appendload_deliveries{feed="f",status="failed"} 1\n' in api.get("/metrics").text
    assert "as_of" in [one["name"] for one in api.get("/openapi.json").json()["paths"]["/v1/f"]["get"]["parameters"]]


def test_tokens_and_the_time_limit(shop, monkeypatch):
    project = shop.project
    monkeypatch.setattr(server.socket, "create_server", None)  # Should the guard fail, nothing listens.
    with pytest.raises(UsageError, match="APPENDLOAD_API_TOKEN"):
        project.serve(host="0.0.0.0")
    monkeypatch.setattr(row_routes, "SECONDS", 0.2)
    transport = httpx.ASGITransport(server.make_app(project._config, project._lake, "hunter2"))

    def code(path, token="wrong"):
        client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
        return asyncio.run(client.get(path, headers={"Authorization": f"Bearer {token}"})).status_code

    assert [code(path) for path in ("/", "/metrics", "/v1/f", "/healthz")] == [401, 401, 401, 200]
    assert [code(path, "hunter2") for path in ("/v1/f", "/v1/slow")] == [200, 504]


def test_32_clients_see_new_loads_and_no_error(site):
    site.feed(BY_NAME, more='[api]\nrelations = ["f"]')

    def watch(_):
        def sees_the_last():
            rows = api.get("/v1/f").raise_for_status().json()["rows"]
            assert len(rows) in (0, 20) and len({row["v"] for row in rows}) <= 1
            return rows and rows[0]["v"] == "4"

        return wait_until(sees_the_last)

    with serving(site) as api, ThreadPoolExecutor(32) as pool:
        watching = pool.map(watch, range(32))
        for number in range(1, 5):
            site.put(f"2026010{number}.csv", "id,v\n" + "".join(f"{n},{number}\n" for n in range(20)))
            site.run()
            site.project.compact()
        assert all(watching)


def test_what_is_served_can_be_found(api):
    [feed, *others] = api.get("/v1").json()["relations"]
    assert feed["columns"]["n"] == "decimal(5,2)" and [one["name"] for one in others] == ["twins", "slow"]
    for url in (*feed["examples"], *feed["downloads"].values()):
        assert api.get(url).status_code == 200 and html.escape(url) in api.get("/").text


@pytest.mark.parametrize("moment", ["9999-12-31", "9999-12-31T23:59:59-05:00", "9999-12-31T23:59:59.999999Z"])
def test_the_end_of_time(api, moment):
    assert every(api, f"/v1/f?as_of={moment}") == every(api, f"/v1/f?_received_at.lte={moment}") == [1, 2, 3, 10, None]
    assert every(api, "/v1/f?as_of=0001-01-01T00:00:00%2B05:00") == []


def test_head_is_get_without_a_body(api):
    for path in ("/", "/healthz", "/v1/f"):
        head = api.head(path)
        assert (head.status_code, head.content) == (200, b"")
        assert int(head.headers["content-length"]) == len(api.get(path).content)
