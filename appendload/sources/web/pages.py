"""Lists the URLs that a web source stands for: one for each supplier and day."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from urllib.parse import quote, unquote

from appendload import times
from appendload.config import DEFAULT_SUPPLIER, Feed, Location, web_url
from appendload.config.patterns import SUPPLIER
from appendload.config.variables import expand
from appendload.errors import UsageError
from appendload.sources.web.client import Address
from appendload.text import printable


@dataclass(frozen=True)
class Page:
    supplier: str | None
    file: str
    address: Address
    final_at: datetime | None = None
    """For a day's file: once it has been asked for after this time, it is not asked for again."""


def address_of(url: str, file: str) -> Address:
    scheme, _, rest = web_url.without_query(url).partition("://")
    host, _, path = rest.partition("/")
    is_whole = unquote(path) == unquote(web_url.without_query(file))
    return Address(url, printable(f"{scheme}://{host}/{'' if is_whole else '.../'}{file}"))


def _suppliers(feed: Feed, owner: str | None, location: Location) -> list[str | None]:
    if owner or not feed.has_suppliers:
        return [owner]
    if not SUPPLIER.search(location.url):
        return [feed.name_today(DEFAULT_SUPPLIER)]
    if not feed.suppliers:
        raise UsageError(
            "A web server cannot be asked which suppliers it has. Give each a table [feeds.NAME.suppliers.X]."
        )
    return [name for name, own in feed.suppliers.items() if not own.has_own_source]


def pages(feed: Feed, owner: str | None, environment: Mapping[str, str]) -> Iterator[Page]:
    """Time codes are filled in before variables, whose values may have a `%` of their own."""
    location = feed.of(owner).source.location
    assert isinstance(location, Location)
    for supplier in _suppliers(feed, owner, location):
        url = quote(supplier or "", safe="").replace("%", "%%").join(SUPPLIER.split(location.url))
        file = (supplier or "").replace("%", "%%").join(SUPPLIER.split(web_url.file_template(location.url)))
        if not location.first_date:
            url, file = url.replace("%%", "%"), file.replace("%%", "%")
            yield Page(supplier, file, address_of(expand(url, environment), file))
            continue
        zone, by_file = feed.of(supplier).contract.zone, {}
        for day in _days(location.first_date, times.now().astimezone(zone).date()):
            name = web_url.on_day(file, day)  # With no code for the day, several days have one file.
            final_at = datetime.combine(day + timedelta(1), time(), zone) + times.duration(location.ask_again)
            by_file[name] = Page(
                supplier, name, address_of(expand(web_url.on_day(url, day), environment), name), final_at
            )
        yield from by_file.values()


def _days(first: date, last: date) -> Iterator[date]:
    return (first + timedelta(number) for number in range((last - first).days + 1))
