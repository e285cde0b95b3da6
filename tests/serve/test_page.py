"""The status page in a real browser, at a desk's width and a phone's."""

import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from conftest import needs
from playwright.sync_api import sync_playwright
from support.servers import program
from support.serving import serving
from support.site import BY_NAME, Site, day, ids

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=document.title=1><script>document.title=1</script>"
SCREENS = {"desk": {"width": 1280, "height": 720}, "phone": {"width": 375, "height": 667}}
# The least contrast of any visible text with what lies behind it, by the formula of WCAG 2.
CONTRAST = """() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, place) => sum + part * [0.2126, 0.7152, 0.0722][place], 0.05);
    const behind = one => getComputedStyle(one).backgroundColor.startsWith("rgba")
        ? behind(one.parentElement) : getComputedStyle(one).backgroundColor;
    return Math.min(...[...document.body.querySelectorAll("*")]
        .filter(one => one.checkVisibility() && [...one.childNodes].some(node => node.nodeValue?.trim()))
        .map(one => light(getComputedStyle(one).color) / light(behind(one)))
        .map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser():
    needs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("a shop"))
    schedule = 'expect = { schedule = "0 0 1-6 1 *", grace = "6h" }\nmax_bad_rows = 1'
    site.feed(BY_NAME + schedule, more='[api]\nrelations = ["f"]')
    site.put("20250301.csv", ids(1), on=-305)
    site.put("20260101.csv", ids(1, 2, 3, 4), on=1)
    site.put("20260102.csv", "id,v\n1,b\n2,x\n3,x\n5,x\nrejected-cell,x\n", on=5)
    site.put("20260104.csv", ids(1, 2), on=4)
    site.put("20260105<b>.csv", ids(HOSTILE, "y"), on=5)
    site.put("20260106.csv", ids(*range(40)), on=6)
    site.put(f"{datetime.now(UTC) + timedelta(400):%Y%m%d}.csv", ids(7, 8, 9, 10), on=6)
    site.run(code=1)
    site.put("20260104.csv", ids(1, 2, 3, 4), on=5)
    site.run(code=1)
    site.project.status(html=site.root / "status.html")
    return site


@pytest.fixture(scope="module")
def api(shop):
    with serving(shop) as client:
        yield client


def opened(browser, url, screen="desk", **options):
    is_phone = screen == "phone"
    page = browser.new_page(viewport=SCREENS[screen], has_touch=is_phone, is_mobile=is_phone, **options)
    page.goto(str(url))
    return page


def assert_reads_well(page, screen):
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen]["width"]
    assert page.evaluate(CONTRAST) >= 4.5
    assert page.locator("img, script").count() == 0 and page.title() != "1"
    assert re.search("Made 20.* Times are in UTC", page.inner_text("header"))


@pytest.mark.parametrize(("screen", "scheme"), [("desk", "light"), ("phone", "dark")])
@pytest.mark.parametrize("form", ["served", "one file"])
def test_from_the_first_screen_to_the_cell(browser, shop, api, screen, scheme, form):
    url = api.base_url if form == "served" else (shop.root / "status.html").as_uri()
    page = opened(browser, url, screen, color_scheme=scheme, offline=form == "one file")
    assert page.inner_text("h1:visible") == "1 of 1 feed needs attention"
    assert_reads_well(page, screen)

    page.click(".row > summary")
    page.get_by_role("link", name="Open f").click()
    assert_reads_well(page, screen)
    labels = {one.get_attribute("aria-label") for one in page.locator(".month .day:visible").all()}
    states = ["on time", "late", "missing", "correction", "failed"]
    assert labels >= {f"2026-01-0{number}: {state}" for number, state in enumerate(states, 1)}
    assert len({page.inner_text(f"[aria-label^='2026-01-0{number}'] > b") for number in range(1, 6)}) == 5
    months = page.locator(".month h3:visible").all_inner_texts()
    assert "March 2025" in page.content() and all(datetime.strptime(one, "%B %Y") <= datetime.now() for one in months)
    assert "▲" in page.inner_text(".chart a[title^='20260106']") and "1 changed" in page.inner_html(".chart")
    assert "1 row rejected under max_bad_rows" in page.content() and "rejected-cell" in page.content()

    cell = page.get_by_label("2026-01-05: failed")
    if screen == "phone":
        cell.tap()
        cell.get_by_role("link").tap()
    else:
        cell.focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    page.wait_for_url("**/deliveries/*")
    page.reload()
    assert page.inner_text("h1:visible") == "20260105<b>.csv" and HOSTILE in page.inner_text("td.text:visible")
    assert_reads_well(page, screen)


def test_a_key_is_looked_up(browser, api):
    page = opened(browser, api.base_url.join("/feeds/f"))
    page.get_by_label("id", exact=True).fill("5")
    page.keyboard.press("Enter")
    page.wait_for_url("**/explain?id=5")
    assert "20260106.csv line 7" in page.inner_text(".problem") and page.locator(".problem").count() == 2
    assert api.get("/feeds/f/explain?id=x").status_code == 400
    assert [api.get(path).status_code for path in ("/feeds/g", "/feeds/f/deliveries/0")] == [404, 404]


def test_a_browser_gives_the_token_as_a_password_and_only_served_feeds_are_looked_up(browser, site):
    site.feed()
    with serving(site, env=os.environ | {"APPENDLOAD_API_TOKEN": "a:b c"}) as api:
        assert (
            "appendload"
            in opened(browser, api.base_url, http_credentials={"username": "", "password": "a:b c"}).title()
        )
        assert api.get("/", auth=("a:b c", "wrong")).status_code == 401
        assert api.get("/feeds/f/explain?id=1", headers={"Authorization": "bEARER a:b c"}).status_code == 404


def test_pasted_commands_mend_what_they_are_shown_for(browser, site, tmp_path_factory):
    site.feed(BY_NAME + 'mode = "snapshot"')
    site.write("checks/own.sql", "-- A comment.\nfrom f where id = 2")
    site.put("20260101.csv", ids(1, 2))
    site.put("20260102 it's.csv", ids("x"), on=2)
    site.put("20260102 it's_v2.csv", ids(1), on=3)
    site.run(code=1)
    site.project.status(html=site.root / "page.html")
    page = opened(browser, (site.root / "page.html").as_uri())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    problems = page.locator(".first-page .problem").all()
    assert len(problems) == 3
    for command in (one.locator(".command").first.text_content() for one in problems):
        subprocess.run(command, shell=True, check=True, cwd=tmp_path_factory.mktemp("elsewhere"), env=environment)
    assert site.findings() == [] and site.rows() == [(1, "x")]


def test_a_command_keeps_its_spaces_when_it_is_copied(browser, site):
    site = Site(site.root / "two  spaces")
    site.feed()
    site.put("a.csv", ids("x"))
    site.run(code=1)
    site.project.status(html=site.root / "page.html")
    page = opened(browser, (site.root / "page.html").as_uri())
    page.locator(".command:visible").first.click()
    assert "two  spaces" in page.evaluate("getSelection().toString()")


def test_a_long_name_leaves_the_state_on_a_phones_screen(browser, site):
    name = "a_very_long_name_" * 3
    site.write("appendload.toml", f'[feeds.{name}]\nsource = "in/*"\ncolumns = {{ id = "int", v = "string" }}')
    site.put("a.csv", ids("x"))
    site.run(code=1)
    site.project.status(html=site.root / "page.html")
    page = opened(browser, (site.root / "page.html").as_uri(), "phone")
    assert (
        len(boxes := [tag.bounding_box() for tag in page.locator("summary .tag:visible, td .tag:visible").all()]) == 2
    )
    assert all(box["width"] > 30 and box["x"] + box["width"] <= 375 for box in boxes)


def test_a_supplier_is_found_and_has_its_own_page(browser, site):
    site.feed(BY_NAME + 'expect = { schedule = "0 18 1-3 1 *", grace = "2h" }', source='"in/{supplier}/*"')
    for number in (1, 2, 3):
        site.put(f"a & b/2026010{number}.csv", ids(number), on=number)
        site.put(f"zeta 50%/2026010{number}.csv", ids(number if number < 3 else "x"), on=number + 1.5 * (number > 1))
    site.run(code=1)
    site.project.status(html=site.root / "page.html")
    with serving(site) as api:
        for url in ((site.root / "page.html").as_uri() + "#feeds/f", api.base_url.join("/feeds/f")):
            page = opened(browser, url)
            assert page.locator("td.text a:visible").all_inner_texts() == ["zeta 50%", "a & b"]
            page.get_by_role("link", name="zeta 50%", exact=True).click()
            assert page.inner_text("h1:visible") == "zeta 50%" and "a & b" not in page.inner_text("main")
            assert "1 on time, 2 late" in page.inner_text(".figures:visible")
            assert_reads_well(page, "desk")
        page.go_back()
        page.get_by_role("link", name="Supplier", exact=True).click()
        assert page.locator("td.text a").all_inner_texts() == ["a & b", "zeta 50%"]
        page.get_by_label("Name").fill("ZET ")
        page.keyboard.press("Enter")
        page.wait_for_url("**search=ZET**")
        assert page.locator("td.text a").all_inner_texts() == ["zeta 50%"]


def test_an_error_is_a_page_with_a_way_back(browser, api):
    for path in ("/feeds/g", "/v1/f?id=x", "/nothing"):
        page = opened(browser, api.base_url.join(path))
        page.get_by_role("link", name="Back to all feeds").click()
        assert page.inner_text("h1") == "1 of 1 feed needs attention"


@pytest.mark.parametrize("many", ["feeds", "suppliers"])
def test_200_of_them_fit_one_screen(browser, site, many):
    columns = 'columns = { id = "int", v = "string" }\n'
    feeds = {f"f{n}": f"s{n}" for n in range(200)} if many == "feeds" else {"f": "{supplier}"}
    tables = (f'[feeds.{name}]\nsource = "in/{folder}/*"\n{columns}' for name, folder in feeds.items())
    site.write("appendload.toml", "".join(tables))
    for number in range(200):
        site.put(f"s{number}/{day(1):%Y%m%d}.csv", ids(number if number % 5 else "x"))
    site.run(code=1)
    with serving(site) as api:
        for screen, size in SCREENS.items():
            page = opened(browser, api.base_url, screen)
            assert page.inner_text("h1").startswith("40 of 200" if many == "feeds" else "1 of 1")
            assert "40 failed" in page.inner_text(".verdict")
            assert page.evaluate("document.documentElement.scrollHeight") <= size["height"]
