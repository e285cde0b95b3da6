"""Fills in the templates. Every value is escaped, and made printable."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import jinja2

from appendload.monitor.commands import with_config
from appendload.serve.page.calendar import SIGNS
from appendload.serve.page.overview import MOST_PROBLEMS, Overview
from appendload.tabular import plain
from appendload.text import counted, printable


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else "" if value is None else value,
    )
    templates.filters.update(counted=counted, plain=plain, tally=Counter, grouped="{:,}".format)
    templates.globals.update(SIGNS=SIGNS, MOST_PROBLEMS=MOST_PROBLEMS)
    return templates


@dataclass(frozen=True)
class Pages:
    """The templates know it as `site`."""

    overview: Overview
    is_served: bool
    included: Collection[tuple[str, str]] = ()
    """In one file: the deliveries that have a page, each with its feed."""

    def whole(self, template: str, title: str = "", **values: Any) -> str:
        frame, audience = _templates().get_template("frame.html"), self.overview.audience
        return frame.render(
            values, template=template, title=title, site=self, overview=self.overview, audience=audience
        )

    @property
    def home(self) -> str:
        return "/" if self.is_served else "#"

    def link(self, feed: str, delivery: str | None = None) -> str | None:
        if self.overview.audience.is_supplier and not delivery:
            return None
        path = f"feeds/{feed}/deliveries/{delivery}" if delivery else f"feeds/{feed}"
        if self.is_served:
            return f"/{path}"
        return f"#{path}" if not delivery or (feed, delivery) in self.included else None

    def supplier_link(self, feed: str, supplier: str) -> str:
        return f"{'/' if self.is_served else '#'}feeds/{feed}/suppliers/{quote(supplier, safe='', errors='replace')}"

    def with_config(self, text: str) -> str:
        return with_config(self.overview.config, text)

    def time(self, moment: datetime | str | None, feed: str | None = None, supplier: str | None = None) -> str:
        """In the feed's own zone, which is named unless the whole page is in it."""
        if not moment:
            return ""
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        common = self.overview.common_zone
        zone = self.overview.config.feeds[feed].of(supplier).contract.zone if feed else ZoneInfo(common or "UTC")
        local = moment.astimezone(zone) if 1 < moment.year < 9999 else moment
        return f"{local:%Y-%m-%d %H:%M}" if common else f"{local:%Y-%m-%d %H:%M %Z}"


def error_page(code: int, message: str) -> str:
    return _templates().get_template("error.html").render(code=code, title=HTTPStatus(code).phrase, message=message)
