"""Puts the files in `views/` together into one query."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from appendload.config import Feed
from appendload.rule.engine import literal, name, names
from appendload.rule.settings import settings_of

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it at the top.
VIEWS = _PACKAGE / "views" if (_PACKAGE / "views").is_dir() else _PACKAGE.parent / "views"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(VIEWS), undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(name=name, names=names, literal=literal)
    return templates


@cache
def _step_names() -> frozenset[str]:
    return frozenset(path.stem for path in VIEWS.glob("*.sql"))


@dataclass(frozen=True)
class Steps:
    """One feed's steps. Each reads others by their file names; `bound` gives the SQL of the relations under them.

    Binding a step's own name replaces that step, for example with a table that holds its result.
    """

    feed_name: str
    feed: Feed
    bound: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    materialized: frozenset[str] = frozenset()
    """Steps to work out once per query. The others are inlined, so that filters reach the Parquet scans."""

    def bind(self, **relations: str) -> "Steps":
        return replace(self, bound=self.bound | relations)

    def given(self, **options: Any) -> "Steps":
        return replace(self, options=self.options | options)

    def select(self, step: str) -> str:
        """The step as one self-contained query."""
        texts: dict[str, str] = {}
        self._gather(step, texts)
        if len(texts) == 1:
            return texts[step]
        parts = (
            f"{name(part)} as {'' if part in self.materialized else 'not '}materialized (\n{text}\n)"
            for part, text in texts.items()
        )
        return "with " + ",\n\n".join(parts) + f"\n\nselect * from {name(step)}"

    def _gather(self, step: str, texts: dict[str, str]) -> None:
        if step in texts:
            return
        text = self.bound.get(step) or self.render(step)
        code = re.sub(r"""--.*|'[^']*'|("\w+")|"[^"]*\"""", r"\1", text)
        own = {step, *re.findall(r'\b(\w+)"? as (?:not )?(?:materialized )?\(', code)}
        for used in re.findall(r"\b(?:from|join) ([a-z_]+)\b(?![.(])", code):
            if used not in own and (used in self.bound or used in _step_names()):
                self._gather(used, texts)
        texts[step] = text

    def render(self, step: str) -> str:
        """One file's text, with this feed's settings filled in."""
        settings = settings_of(self.feed_name, self.feed)
        return _templates().get_template(f"{step}.sql").render(settings | self.options).strip()
