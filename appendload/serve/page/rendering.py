"""Fills in the templates. Every value is escaped, and made printable."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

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
        frame = _templates().get_template("frame.html")
        return frame.render(values, template=template, title=title, site=self, overview=self.overview)

    @property
    def home(self) -> str:
        return "/" if self.is_served else "#"

    def link(self, feed: str, delivery: str | None = None) -> str | None:
        path = f"feeds/{feed}/deliveries/{delivery}" if delivery else f"feeds/{feed}"
        if self.is_served:
            return f"/{path}"
        return f"#{path}" if not delivery or (feed, delivery) in self.included else None

    def command(self, command: str) -> str:
        return with_config(self.overview.config, command)

    def time(self, moment: datetime | str | None) -> str:
        if not moment:
            return ""
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return f"{moment.astimezone(self.overview.zone) if 1 < moment.year < 9999 else moment:%Y-%m-%d %H:%M}"
