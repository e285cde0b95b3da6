"""The API as an analyst's program uses it: from examples, to the last page, through a proxy, on a bucket."""

import html
import io
import os
import re
import shutil
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import httpx
import pyarrow.parquet as pq
import pytest
import trustme
from support.servers import wait_until
from support.serving import serving
from support.site import BY_NAME, ids

pytestmark = pytest.mark.slow


def all_rows(api, path):
    while path:
        page = api.get(path).raise_for_status().json()
        yield from page["rows"]
        path = page["next"]


@contextmanager
def behind_tls(port):
    """A proxy that ends TLS, as a load balancer does. It yields its address and what a client must trust."""
    authority, serves, trusts = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(serves)
    authority.configure_trust(trusts)

    def pass_on(source, sink):
        with suppress(OSError), source.makefile("rb", 0) as incoming, sink.makefile("wb") as outgoing:
            while data := incoming.read(shutil.COPY_BUFSIZE):
                outgoing.write(data)
                outgoing.flush()

    def accept(listener):
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pass_on, args=pair, daemon=True).start()

    with serves.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}", trusts


def test_a_view_whose_values_differ_between_requests_gives_each_row_once(site):
    site.feed(more='[api]\nrelations = ["unsteady"]')
    site.write("views/unsteady.sql", "select random() as noise, id from f")
    site.put("a.csv", ids(*range(500)))
    site.run()
    with serving(site) as api:
        assert sorted(row["id"] for row in all_rows(api, "/v1/unsteady?limit=37")) == list(range(500))


@pytest.mark.parametrize("when", ["", "&as_of=2026-02-01"])
def test_a_feed_without_a_key_gives_one_tables_rows_though_a_load_lands_between_pages(site, when):
    site.feed('mode = "snapshot"', more='[api]\nrelations = ["f"]')
    site.put("stock_9.csv", ids(1, 2, 3, 4, 5))
    site.run()
    with serving(site) as api:
        first = api.get(f"/v1/f?limit=2{when}").json()
        site.put("stock_10.csv", ids(1, 2, 3, 4, 5, 6), on=2)
        site.run()
        wait_until(lambda: len(api.get("/v1/f").json()["rows"]) == 6)
        assert [row["id"] for row in (*first["rows"], *all_rows(api, first["next"]))] == [1, 2, 3, 4, 5]


def test_a_view_with_an_interval_and_a_column_named_raw_can_be_downloaded(site):
    site.feed(more='[api]\nrelations = ["w"]')
    site.write("views/w.sql", "select v as raw, to_months(id::int) as wait from f")
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    with serving(site) as api:
        assert api.get("/v1/w/export?raw=true&columns=raw").text == "raw\na\n"
        table = pq.read_table(io.BytesIO(api.get("/v1/w/export?format=parquet&raw.eq=a").content))
    assert table.to_pylist() == [{"raw": "a", "wait": "1 month"}]


def test_a_program_gets_exact_values_and_a_spreadsheet_safe_ones(site):
    site.feed(more='[api]\nrelations = ["f"]')
    site.put("a.csv", "id,v\n1,+44 20 7946 0000\n2,Zoë\n")
    site.run()
    with serving(site) as api:
        for path in ("/v1/f?format=csv", "/v1/f/export?format=csv"):
            assert "1,+44 20" in api.get(f"{path}&raw=true").text and "1,'+44 20" in api.get(path).text
        assert "raw=true" in api.get("/v1/f?format=csv").headers["Appendload-Note"]
        assert api.get("/v1/f/export?format=csv").content.startswith(b"\xef\xbb\xbf")
        assert len(api.get("/v1/f?as_of=2026-01-01T02:00:00+01:00").json()["rows"]) == 2


def test_a_look_up_reads_a_date_as_each_supplier_writes_it(site):
    suppliers = '[feeds.f.suppliers.uk]\nread.date_order = "dmy"\n[feeds.f.suppliers.us]\nread.date_order = "mdy"\n'
    site.feed(
        'key = ["on"]', 'on = "date"\nv = "string"', '"in/{supplier}/*"', more=suppliers + '[api]\nrelations = ["f"]'
    )
    for who in ("uk", "us"):
        site.put(f"{who}/a.csv", f"on,v\n03/04/2026,{who}-asked\n04/03/2026,{who}-other\n")
    site.run()
    with serving(site) as api:
        page = api.get("/feeds/f/explain?on=03/04/2026").text
        assert set(re.findall(r"\bu[ks]-\w+", page)) == {"uk-asked", "us-asked"} and "/suppliers/uk" in page
        assert re.findall(r"\bu[ks]-\w+", api.get("/feeds/f/explain?on=03/04/2026&_supplier=us+").text) == ["us-asked"]


def test_every_link_works_behind_tls_on_a_bucket_and_every_example_returns_rows(site, bucket):
    site.feed(BY_NAME, source='"in/{supplier}/*"', lake=bucket().at("lake"), more='[api]\nrelations = ["f"]')
    for number in range(35):
        site.put(f"north/20260101-{number}.csv", ids(number + 700))
    site.run()
    with (
        serving(site, env=os.environ | {"APPENDLOAD_API_TOKEN": "token\n"}) as plain,
        behind_tls(plain.base_url.port) as (url, trusts),
        httpx.Client(base_url=url, verify=trusts, trust_env=False, auth=("", "token"), timeout=60) as api,
    ):
        links = {html.unescape(link) for link in re.findall('href="([/?][^"]*)"', api.get("/feeds/f").text)}
        links = {link for link in links if "/deliveries/" not in link}
        for link in links:
            reply = api.get(link if link.startswith("/") else f"/feeds/f{link}").raise_for_status()
            assert not link.startswith("/v1/f?") or reply.json()["rows"], link
        assert sum(link.startswith("/v1/f?") for link in links) >= 4 and "?day=2026-01-01" in links
        assert api.get("/feeds/f?day=2026-01-01").text.count("/deliveries/") == 35
        assert len(list(all_rows(api, "/v1/f?limit=10"))) == 35


def test_the_page_says_how_to_turn_the_api_on(site):
    site.feed()
    with serving(site) as api:
        assert all('relations = ["f"]' in api.get(path).text for path in ("/", "/feeds/f"))
