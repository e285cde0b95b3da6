"""What is special to a source that is a URL."""

import gzip
import itertools
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from unittest.mock import patch

import pytest
from support import places
from support.places import SECRET
from support.site import day, ids
from support.stored_bytes import holding

from appendload import UsageError, times
from appendload.sources.web import source as web_source

pytestmark = pytest.mark.usefixtures("pauses")


@pytest.fixture
def web(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PLACE_SECRET", SECRET)
    with places.web(tmp_path_factory.mktemp("web")) as place:
        yield place


def serve(web, body, status=200, **headers):
    given = {name.replace("_", "-"): value for name, value in headers.items()}
    web.answer = lambda request: (status, given, body.encode() if isinstance(body, str) else body)


def stamp(number):
    return format_datetime(day(number), usegmt=True)


def asked(web):
    """The paths and statuses since the last call."""
    found = sorted((path, status) for _, path, _, status in web.requests)
    web.requests.clear()
    return found


def test_with_no_dates_bytes_are_compared_and_timed_by_the_servers_clock(site, web):
    site.feed(source=web.at("latest.csv"))
    for number, value in enumerate("AABA", 1):
        serve(web, f"id,v\n1,{value}\n", Date=stamp(number))
        site.run()
    assert site.rows("select modified_at from deliveries order by 1") == [(day(1),), (day(3),), (day(4),)]
    assert site.rows("select v from f_history order by _valid_from") == [("A",), ("B",), ("A",)]


@pytest.mark.parametrize(
    "headers",
    [
        lambda number: {"Date": stamp(1)},
        lambda number: {"Date": stamp(9 - number)},
        lambda number: {"Date": None},
        lambda number: {"Date": "soon", "Last_Modified": "never"},
        lambda number: {"Last_Modified": stamp(9 - number)},
        lambda number: {"Last_Modified": stamp(9000 - number)},
    ],
)
@pytest.mark.slow
def test_what_was_served_last_wins_whatever_the_clock_says(site, web, headers):
    site.feed(source=web.at("latest.csv"))
    for number, value in enumerate("ABACB"):
        serve(web, f"id,v\n1,{value}\n", **headers(number))
        site.run()
        assert site.rows() == [(1, value)]


def test_an_older_file_that_is_put_back_is_seen_with_only_last_modified(site, web):
    def answer(request):
        if request.headers["If-Modified-Since"] in (stamp(number) for number in range(modified, 9)):
            return 304, {}, b""
        return 200, {"Last-Modified": stamp(modified)}, ids(modified).encode()

    site.feed('mode = "snapshot"', source=web.at("latest.csv"))
    web.answer, modified = answer, 5
    site.run()
    site.run()
    assert [(method, status) for method, _, _, status in web.requests] == [("GET", 200), ("GET", 304), ("HEAD", 200)]
    modified = 2
    site.run()
    assert site.rows() == [(2, "x")]


def test_a_file_that_could_change_again_within_its_second_is_not_taken_on_trust(site, web):
    def answer(request):
        headers = {"ETag": '"second-and-size"', "Date": stamp(1), "Last-Modified": stamp(1)}
        return (304, headers, b"") if request.headers["If-None-Match"] else (200, headers, ids(number).encode())

    site.feed('mode = "snapshot"', source=web.at("latest.csv"))
    web.answer = answer
    for number in (1, 2):
        site.run()
        assert site.rows() == [(number, "x")]


def test_a_new_etag_for_the_same_bytes_is_remembered_unless_it_is_made_up(site, web):
    site.feed(source=web.at("a.csv"))
    web.put("a.csv", ids(1))
    site.run()
    web.answer = lambda request: (
        (304, {}, b"") if request.headers["If-None-Match"] == "2" else (200, {"ETag": "2"}, ids(1).encode())
    )
    site.run()
    asked(web)
    site.run()
    assert asked(web) == [("/a.csv", 304)]
    before = site.stored()
    web.answer = lambda request: (200, {"ETag": str(len(web.requests) + 10)}, ids(1).encode())
    site.run()
    assert site.stored() == before and len(site.statuses()) == 1


@pytest.mark.parametrize(
    ("status", "headers", "says"),
    [
        (200, {"Content_Length": 500}, "broke off"),
        (200, {"Content_Length": None, "Transfer_Encoding": "chunked"}, "broke off"),
        (500, {}, "500"),
        (404, {}, "404"),
        (403, {}, "Check headers"),
        (204, {"Content_Length": 0}, "204 No Content"),
        (206, {}, "not with a whole file"),
        (304, {"Content_Length": 0}, "not with a whole file"),
        (302, {"Location": "/again"}, "redirects more than"),
        (429, {"Retry_After": "86400"}, "wait 86,400 s"),
    ],
)
def test_what_is_no_whole_file_is_an_outage(site, web, status, headers, says):
    site.feed(source=web.at(f"{SECRET}/a.csv?token={SECRET}"))
    serve(web, "b\r\n" + ids(1), status, **headers)
    [error] = site.run(code=3).errors
    assert says in error and "a.csv" in error and SECRET not in error and site.entries("delivery") == []


@pytest.mark.parametrize("header", ["7", format_datetime(day(1) + timedelta(seconds=7), usegmt=True)])
def test_retry_after_is_honoured(site, web, pauses, header):
    answers = [(200, {}, ids(1).encode()), (503, {"Retry-After": header, "Date": stamp(1)}, b"")]
    web.answer = lambda request: answers.pop()
    site.feed(source=web.at("a.csv"))
    site.run()
    assert pauses == [7] and site.rows() == [(1, "x")]


def test_a_gzip_encoded_body_loads_and_a_cut_one_does_not(site, web):
    site.feed(source=web.at("a.csv"))
    serve(web, packed := gzip.compress(ids(*range(5000)).encode()), Content_Encoding="gzip")
    site.run()
    serve(web, packed[:-900], Content_Encoding="gzip")
    site.run(code=1)
    assert len(site.rows()) == 5000


def test_headers_follow_a_redirect_only_on_the_same_host(site, web, tmp_path):
    with places.web(tmp_path / "other") as other:
        serve(other, ids(1))
        targets = {"/a.csv": "/moved.csv", "/moved.csv": f"{other.url}b.csv?signature={SECRET}"}
        web.answer = lambda request: (302, {"Location": targets[request.path]}, b"")
        site.feed(source=web.at("a.csv"))
        site.run()
        site.project.validate("f", f"{other.url}c.csv")
    assert [headers.get("X-Key") for _, _, headers, _ in web.requests + other.requests] == [SECRET, SECRET, None, None]
    assert site.rows("select _file from f") == [("a.csv",)] and holding(site.lake, SECRET) == []


def test_a_redirect_may_not_drop_tls(site, web, tmp_path):
    (tmp_path / "tls").mkdir()
    with places.web(tmp_path / "tls", tls=True) as secure:
        serve(secure, "", 302, Location=f"{web.url}a.csv")
        site.feed(source=secure.at("a.csv"))
        assert "no TLS" in site.run(code=3).errors[0] and web.requests == []


@pytest.fixture
def today(monkeypatch):
    """Sets the day of January 2026 that it is."""
    return lambda number: monkeypatch.setattr(times, "now", lambda: day(number) + timedelta(hours=12))


def daily(site, web, path="%Y/sales_%Y%m%d.csv"):
    site.feed(source=web.at(path, first_date=["2026-01-01"], ask_again="2d"))


def test_one_file_a_day_and_recent_ones_are_asked_for_again(site, web, today):
    daily(site, web)
    for number in (1, 3, 4, 5):
        web.put(f"2026/sales_2026010{number}.csv", ids(number))
    today(6)
    site.run()
    assert len(asked(web)) == 6
    assert site.rows("select id, _received_at from f order by id") == [(number, day(number)) for number in (1, 3, 4, 5)]
    site.run()
    assert [(path[-6:], status) for path, status in asked(web)] == [("04.csv", 304), ("05.csv", 304), ("06.csv", 404)]

    web.put("2026/sales_20260105.csv", ids(50))
    web.put("2026/sales_20260102.csv", ids(2))
    today(20)  # The scheduler was down while the correction came.
    site.run()
    assert [row[0] for row in site.rows()] == [1, 3, 4, 50]
    asked(web)
    site.run()
    assert len(asked(web)) == 3
    site.run(full=True)
    assert [row[0] for row in site.rows()] == [1, 2, 3, 4, 50]


def test_a_wrong_url_or_an_outage_writes_off_no_day(site, web, today):
    today(9)
    for number in (1, 2):
        web.put(f"out/2026010{number}.csv", ids(number))
    daily(site, web, "wrong/%Y%m%d.csv")
    assert "none of the files" in site.run().warnings[0]
    daily(site, web, "out/%Y%m%d.csv")
    usual = web.answer
    web.answer = lambda request: (500, {}, b"") if "0101" in request.path else usual(request)
    site.run(code=3)
    assert site.rows() == [(2, "x")]
    web.answer = usual
    site.run()
    assert site.rows() == [(1, "x"), (2, "x")]


def test_a_day_that_has_gone_keeps_its_rows_and_is_named(site, web, today):
    today(1)
    daily(site, web, "%Y%m%d.csv")
    web.put("20260101.csv", ids(1))
    site.run()
    web.remove("20260101.csv")
    assert "no longer has 20260101.csv" in site.run().warnings[0] and site.rows() == [(1, "x")]


def test_a_day_in_the_query_and_since(site, web, today, monkeypatch):
    today(9)
    monkeypatch.setenv("TOKEN", f"%d{SECRET}")
    daily(site, web, "export?token=${TOKEN}&day=%Y-%m-%d")
    web.answer = lambda request: (200, {}, ids(request.path[-1]).encode())
    site.run(since="2026-01-08")
    assert asked(web) == [(f"/export?token=%d{SECRET}&day=2026-01-0{number}", 200) for number in (8, 9)]
    assert site.rows("select min(_file) from f") == [("export?day=2026-01-08",)] and holding(site.lake, SECRET) == []


def test_beyond_the_budget_a_file_is_downloaded_again_and_must_be_the_same(site, web, monkeypatch):
    monkeypatch.setattr(web_source, "_KEPT_BYTES", 0)
    site.feed(source=web.at("a.csv"))
    web.answer = lambda request: (200, {}, ids(min(len(web.requests), 1)).encode())
    assert "left for the next run" in site.run().outcomes[0].warnings[0]
    site.run()
    assert site.rows() == [(1, "x")]


def test_erased_records_stay_out_and_cause_no_new_delivery(site, web):
    site.feed(source=web.at("a.csv"))
    serve(web, "id,v\n1,ann@example.org\n2,b\n")
    site.run()
    site.call("erase", "f", "v=ann@example.org", "--reason", "asked")
    assert site.run().outcomes == []
    serve(web, "id,v\n1,ann@example.org\n2,c\n", Date=format_datetime(datetime.now(UTC), usegmt=True))
    site.run()
    assert site.rows() == [(2, "c")] and holding(site.lake, "ann@example.org") == []


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ('"https://127.0.0.1/%Y%m%d.csv"', "first_date"),
        ('{ url = "https://127.0.0.1/a.csv", first_date = 2026-01-01 }', "time codes"),
        (f'"https://me:{SECRET}@127.0.0.1/a.csv"', "headers"),
        (f'"sftp://me:{SECRET}@127.0.0.1/a.csv"', "password"),
        (f'{{ url = "ftp://me@127.0.0.1/a.csv", password = "{SECRET}" }}', "environment"),
        ('{ url = "https://127.0.0.1/a.csv", key_file = "id" }', "sftp://"),
        ('"https://127.0.0.1/{supplier}/a.csv"', "which suppliers"),
    ],
)
def test_mistakes_in_the_config(site, source, says):
    site.feed(source=source)
    with pytest.raises(UsageError, match=says) as raised:
        site.run()
    assert SECRET not in str(raised.value)


def test_days_that_are_forbidden_are_absent_while_the_server_gives_another(site, web):
    today, real = times.now().date(), web.answer
    web.answer = lambda request: (403, {}, b"") if real(request)[0] >= 400 else real(request)
    site.feed(source=web.at("%Y%m%d.csv", first_date=[str(today - timedelta(30))]))
    web.put(f"{today - timedelta(15):%Y%m%d}.csv", ids(1))
    for _ in range(2):
        site.run()
    web.put(f"{today:%Y%m%d}.csv", ids(2))
    site.run()
    assert len(site.rows()) == 2
    web.answer = lambda request: (403, {}, b"")
    assert "403" in site.run(code=3).errors[0]


@pytest.mark.slow
def test_a_quota_that_runs_out_leaves_no_day_out_for_good(site, web):
    days, real, requests = [times.now().date() - timedelta(back) for back in range(20)], web.answer, itertools.count()
    site.feed(source=web.at("%Y%m%d.csv", first_date=[str(days[-1])]))
    for number, date in enumerate(days):
        web.put(f"{date:%Y%m%d}.csv", ids(number))
    web.answer = lambda request: real(request) if next(requests) < 5 else (403, {}, b"")
    site.run(code=3)
    web.answer = real
    site.run()
    assert len(site.rows()) == 20


@pytest.mark.parametrize("days_back", [0, 30])
def test_days_that_always_fail_keep_no_other_out(site, web, days_back):
    today, real = times.now().date(), web.answer
    web.answer = lambda request: (400, {}, b"") if real(request)[0] >= 400 else real(request)
    site.feed(source=web.at("%Y%m%d.csv", first_date=[str(today - timedelta(30))]))
    web.put(f"{today - timedelta(days_back):%Y%m%d}.csv", ids(1))
    site.run(code=3)
    assert site.rows() == [(1, "x")]


def test_an_authority_with_only_the_usual_extensions_is_trusted(site, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    subprocess.run(
        f"{make} -subj /CN=ca -keyout ca.key -out ca.pem && {make} -subj /CN=server -keyout server.key -out server.pem "
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE "
        "&& cat server.key >> server.pem",
        shell=True,
        check=True,
        capture_output=True,
        cwd=tmp_path,
    )
    files = str(tmp_path / "ca.pem"), str(tmp_path / "server.pem")
    with patch.object(places, "certificates", lambda folder: files), places.web(tmp_path / "web", tls=True) as server:
        serve(server, ids(1))
        site.feed(source=places.table(url=server.url + "a.csv", ca_file=files[0]))
        site.run()
    assert site.rows() == [(1, "x")]
