"""Puts the files in `views/` together into one query."""

from contextlib import suppress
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


_READ_OFTEN = frozenset(
    {"copies", "delivery_facts", "file_versions", "file_statuses", "batch_totals", "claims", "judged_claims"}
    | {"releases", "dated_ahead", "copies_of_files", "replacements", "cut_corrections", "cut_snapshots"}
    | {"version_holds", "standing_files"}
)


class _CompiledSteps(jinja2.FileSystemBytecodeCache):
    """Compiling the files takes a tenth of a small command, so they are kept in a private temporary folder."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(VIEWS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    with suppress(OSError, RuntimeError):  # There is no safe temporary folder.
        environment.bytecode_cache = _CompiledSteps(pattern="appendload-%s.cache")
    environment.filters.update(name=name, names=names, literal=literal)
    return environment


@cache
def _template_of(step: str) -> jinja2.Template:
    [path] = VIEWS.glob(f"*/{step}.sql")
    return _environment().get_template(path.relative_to(VIEWS).as_posix())


@cache
def _template_from(text: str) -> jinja2.Template:
    return _environment().from_string(text)


@dataclass(frozen=True)
class Step:
    """One SELECT, and the other steps that it reads."""

    sql: str
    reads: tuple[str, ...] = ()


@dataclass(frozen=True)
class Steps:
    """One feed's steps. Each is a file in `views/`, and reads others with `ref`.

    `bind` supplies the relations that lie under the steps. Binding a step's own name replaces that step, for
    example with a table that holds its result.
    """

    feed_name: str
    feed: Feed
    label: str
    """Tells these from the steps of any other feed or group of suppliers."""
    values: dict[str, Any]
    """What the templates' variables stand for."""
    bound: dict[str, Step] = field(default_factory=dict)
    materialized: frozenset[str] = _READ_OFTEN
    files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, feed_name: str, feed: Feed, label: str | None = None) -> "Steps":
        """For a feed that may have suppliers, use `groups_of`."""
        return cls(feed_name, feed, label or feed_name, settings_of(feed_name, feed))

    @property
    def cache_key(self) -> str:
        """Steps that agree in this, and are bound alike, give the same SQL."""
        return repr(self.values)

    @property
    def named_suppliers(self) -> list[str]:
        """Those of this group that the config names."""
        others = self.values["non_members"]
        return self.values["members"] or [supplier for supplier in self.feed.suppliers if supplier not in others]

    def bind(self, **relations: str | Step) -> "Steps":
        steps = {step: sql if isinstance(sql, Step) else Step(sql) for step, sql in relations.items()}
        return replace(self, bound=self.bound | steps)

    def using(self, **files: str) -> "Steps":
        """Have other files stand for these steps. Unlike what `bind` is given, they see values that are given later."""
        return replace(self, files=self.files | files)

    def given(self, **values: Any) -> "Steps":
        return replace(self, values=self.values | values)

    def materializing(self, *steps: str) -> "Steps":
        """Have these worked out once per query. The others are inlined, so that filters reach the Parquet scans."""
        return replace(self, materialized=self.materialized.union(steps))

    def render(self, step: str) -> Step:
        """One file, with this feed's settings filled in."""
        return self._render(_template_of(self.files.get(step, step)))

    def select(self, step: str) -> str:
        """The step as one self-contained query."""
        return self._with_what_it_reads(self.bound.get(step) or self.render(step))

    def query(self, template: str, **values: Any) -> str:
        """The same for SQL that is written like a file in `views/`, but is not one."""
        return self._with_what_it_reads(self.given(**values)._render(_template_from(template)))

    def _render(self, template: jinja2.Template) -> Step:
        reads: list[str] = []

        def ref(step: str) -> str:
            reads.append(step)
            return step

        sql = template.render(self.values, ref=ref).strip()
        return Step(sql, tuple(reads))

    def _with_what_it_reads(self, last: Step) -> str:
        texts: dict[str, str] = {}

        def gather(reader: Step) -> None:
            for step in reader.reads:
                if step not in texts:
                    gather(read := self.bound.get(step) or self.render(step))
                    texts[step] = read.sql

        gather(last)
        if not texts:
            return last.sql
        parts = [
            f"{name(step)} as {'' if step in self.materialized else 'not '}materialized (\n{sql}\n)"
            for step, sql in [*texts.items(), ("result", last.sql)]
        ]
        return "with " + ",\n\n".join(parts) + "\n\nselect * from result"


def select_without_feed(step: str, relation: str, **values: Any) -> str:
    """A step that depends on no setting, and reads just one relation."""
    return _template_of(step).render(values, ref=lambda _: relation)
