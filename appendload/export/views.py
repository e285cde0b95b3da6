"""Writes the views for another engine."""

import warnings
from pathlib import Path

from appendload.config import Config
from appendload.errors import UsageError, extra
from appendload.export.attach import ENGINES, attach_script
from appendload.export.view_file.live import LiveViewFile
from appendload.query import FindingsView
from appendload.store import Lake
from appendload.tabular import replacing
from appendload.text import chosen


def export_views(config: Config, lake: Lake, findings: FindingsView, dialect: str, out: Path | None) -> str:
    if chosen(dialect, ("duckdb", "spark", *ENGINES), "dialect") == ["duckdb"]:
        view_file = LiveViewFile(config, lake)
        for problem in view_file.problems:
            warnings.warn(problem, stacklevel=3)
        if out:
            view_file.write(out)
        return view_file.script()
    if dialect in ENGINES:
        script = attach_script(config, lake, findings, dialect)
    else:
        with extra("spark"):
            from appendload.export.spark import spark_script
        script = spark_script(config, lake)
    if out:
        if out.suffix != ".sql":
            raise UsageError(f"For {dialect.capitalize()}, --out must end in .sql.")
        with replacing(out) as draft:
            draft.write_text(script, encoding="utf-8")
    return script
