"""Samples a source, and writes the config with its doubts as comments."""

import json
import math
import os
import re
import tempfile
import textwrap
import tomllib
from datetime import UTC
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from appendload import times
from appendload.config import Config, Contract, Feed, Location, plain_name, read_config
from appendload.config.patterns import WILDCARD, time_in_path
from appendload.draft.columns import SampledColumn, match_columns, snake_case
from appendload.draft.rule import SuggestedRule, suggest_rule, time_pattern
from appendload.draft.sample import SAMPLE_ROWS, Sample, take_sample
from appendload.errors import DataError, UsageError
from appendload.load import Lineage, Pipeline
from appendload.load.faults import BadFile
from appendload.results import Draft
from appendload.rule import name as sql_name
from appendload.sources import open_source
from appendload.sources.base import NotCopied, SourceContext, SourceFile
from appendload.store.folder import disk_errors
from appendload.text import counted, printable, shown, some

_FILES, _BYTES, _TRIED_BYTES = 40, 500 << 20, 50 << 20


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(name)} = {_toml(inner)}" for name, inner in value.items()) + " }"
    text = json.dumps(value, ensure_ascii=False)
    # The config reads `${X}` from the environment, and `$${X}` as it stands.
    return re.sub("[\x7f-\x9f\u2028-\u202e]", lambda found: f"\\u{ord(found[0]):04x}", text).replace("${", "$${")


def _key(name: str) -> str:
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else _toml(name)


class _ConfigText:
    """The lines of TOML written so far, and the doubts that the user should check."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.doubts: list[str] = []

    def doubt(self, about: str, text: str) -> None:
        self.doubts.append(printable(f"{about}: {text}"))
        self.lines += textwrap.wrap(printable(f"CHECK: {text}"), 110, initial_indent="# ", subsequent_indent="#   ")

    def set(self, name: str, value: Any, doubt: str = "") -> None:
        if doubt:
            self.doubt(name, doubt)
        if value:
            self.lines.append(f"{_key(name)} = {_toml(value)}")


def _chosen(listed: list[SourceFile]) -> list[SourceFile]:
    """The files to sample: the newest few, which show how files overlap, and older ones, which show changes."""
    size = max(sum(one.size for one in listed) // len(listed), 1)
    count = max(min(_FILES, _BYTES // size), 2)
    if len(listed) <= count:
        return listed
    newest = count * 2 // 3
    older = listed[:-newest]
    return older[:: math.ceil(len(older) / (count - newest))] + listed[-newest:]


def _read_settings(draft: _ConfigText, samples: list[Sample], columns: list[SampledColumn]) -> None:
    read: dict[str, Any] = {}
    if nulls := sorted(set().union(*(column.inferred.nulls for column in columns))):
        read["nulls"] = nulls
        draft.doubt("read.nulls", f"{some(map(shown, nulls))} among numbers or dates was taken for null.")
    if footers := {sample.footer[:20]: sample.file for sample in samples if sample.footer}:
        read["footer"] = "^(?:" + "|".join(map(re.escape, footers)) + ")"
        draft.doubt("read.footer", f"{some(footers.values(), 2)} ends with lines that do not look like data.")
    if short := [sample.file for sample in samples if sample.short_rows]:
        read["short_rows"] = "pad"
        draft.doubt("read.short_rows", f"{some(short, 2)} has rows with too few cells. This fills them with nulls.")
    for setting, choices in (("date_order", '"dmy" or "mdy"'), ("decimal", '"." or ","')):
        if unsettled := [column for column in columns if column.inferred.unsettled == setting]:
            evidence = set().union(*(column.inferred.evidence for column in unsettled))
            advice = f"Add {setting} = {choices} to read, or those files will fail."
            if len(evidence) == 1:
                read[setting], advice = evidence.pop(), f"This {setting} is what the other files show."
            draft.doubt(f"read.{setting}", f"In some files {unsettled[0].name} can be read in two ways. {advice}")
    draft.set("read", read)
    bad = max(samples, key=lambda sample: sample.bad_rows / (sample.rows + sample.bad_rows))
    if share := math.ceil(100 * bad.bad_rows / (bad.rows + bad.bad_rows)):
        rows = f"{bad.file} has {counted(bad.bad_rows, 'row')} that cannot be split into its columns."
        draft.set("max_bad_rows", f"{share}%", f"{rows} This lets the rest load.")


def _column(draft: _ConfigText, column: SampledColumn) -> None:
    aliases = [header for header in column.spellings if plain_name(header) != plain_name(column.name)]
    settings = {"type": column.inferred.type, "aliases": aliases, "optional": not column.in_every_sample}
    given = {name: value for name, value in settings.items() if value}
    doubt = ""
    if len(column.spellings) > 1:
        doubt = (
            f"{some(map(shown, column.spellings))} never occur together and look alike, so they are one column here."
        )
    elif all(values.null_count == len(values) for values in column.inferred.values):
        doubt = "It is empty in every sampled file, so its type is unknown."
    draft.set(column.name, given if len(given) > 1 else column.inferred.type, doubt)


def _feed(name: str, source: Any, pattern: str | None, files: list[str], samples: list[Sample]) -> _ConfigText:
    draft, columns = _ConfigText(), match_columns(samples)
    rule: SuggestedRule = suggest_rule(columns)
    draft.lines += [f"# Drafted from {len(samples)} of {counted(len(files), 'file')}.", f"[feeds.{name}]"]
    draft.set("source", source)
    doubt = "" if pattern else "The names have no time in them, so files are ordered by when they were modified."
    if pattern and (lacking := [file for file in files if not time_in_path(pattern, file, UTC)]):
        doubt = f"These lack the pattern and will fail: {some(lacking, 3)}."
    elif pattern and len(re.findall("(?:19|20)[0-9]{2}-?[01][0-9]-?[0-3][0-9]", files[-1])) > 1:
        doubt = "The names have two dates. This is the last; it must be the one that says when the file was made."
    elif pattern and not pattern.startswith(("%Y", "year")):
        doubt = "Make sure that the day and the month are in this order."
    draft.set("received_at", pattern or "modified", doubt)
    if any(sample.truncated for sample in samples):
        draft.doubt("sample", f"Only about the first {SAMPLE_ROWS:,} rows of each file were read.")
    draft.set("key", rule.key, rule.key_doubt)
    draft.set("mode", rule.mode, rule.mode_doubt)
    draft.set("window", rule.window)
    draft.set("scope", rule.scope)
    _read_settings(draft, samples, columns)
    draft.lines += ["", f"[feeds.{name}.columns]"]
    for column in columns:
        _column(draft, column)
    if rule.day_of:
        draft.set(rule.key[0], {"type": "date", "expr": f"{sql_name(rule.day_of)}::date"})
    return draft


def _failures(contract: Contract, samples: list[Sample], scratch: Path) -> list[str]:
    """Tries the drafted contract on the sampled files, and returns the first few errors."""
    pipeline, when = Pipeline(contract, scratch), times.now()
    small = (sample for sample in samples if sample.path.stat().st_size <= _TRIED_BYTES)
    results = (pipeline.convert(sample.path, Lineage("", sample.file, when), scratch) for sample in small)
    return [f"With this draft, {result.error}" for result in results if result.error][:5]


def _location(source: str, access: dict[str, str], config: Path) -> tuple[Location, Any]:
    """The source, and how the config writes it: a relative path starts at the config's folder there."""
    if "://" not in source and not Path(source).is_absolute() and not source.startswith("~"):
        source = os.path.relpath(source, config.absolute().parent)
    written = {"url": source, **access} if access else source
    try:
        return Location.model_validate(written), written
    except ValidationError as error:
        raise UsageError(f"The source: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def draft_config(source: str, feed: str | None, config: Path, access: dict[str, str]) -> Draft:
    location, written = _location(source, access, config)
    warnings: list[str] = []
    unknown_feed = Feed.model_validate({"source": location, "columns": {"unknown": "string"}})
    supplier = open_source(unknown_feed, SourceContext(config.absolute().parent, warn=warnings.append))
    if not (listed := supplier.list_files()):
        raise UsageError(f"The {warnings[0]}")
    folder = snake_case(Path(WILDCARD.split(source)[0]).stem.rstrip("0123456789")).encode("ascii", "ignore").decode()
    name = feed or (folder[:40] if folder[:1].isalpha() and folder not in ("in", "deliveries") else "data")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise UsageError("A feed's name starts with a letter, and has up to 63 letters, digits, _ or -.")
    if config.exists() and name in read_config(config).feeds:
        raise UsageError(f"{config} already has a feed {name}. Name the new one with --feed.")
    files = list(dict.fromkeys(one.file for one in listed))
    pattern = time_pattern(files)
    listed.sort(key=lambda one: (pattern and time_in_path(pattern, one.file, UTC)) or one.modified)

    with tempfile.TemporaryDirectory(prefix="appendload-") as folder:
        scratch, samples, unread = Path(folder), [], []
        for one in _chosen(listed):
            try:
                fetched = supplier.fetch(one, scratch / one.delivery)
                samples.append(take_sample(one.file, fetched.path, scratch))
            except (BadFile, NotCopied) as error:
                unread.append(printable(f"{one.file} could not be sampled: {error}"))
        if not samples:
            raise DataError(unread[0])
        draft = _feed(name, written, pattern, files, samples)
        settings = Config.model_validate(tomllib.loads("\n".join(draft.lines).replace("$${", "${")))
        for problem in unread[:5] + _failures(settings.feeds[name].contract, samples, scratch):
            draft.doubt("file", problem)

    opening = "\n" if config.exists() else 'lake = "lake"  # A folder that you own, or "s3://bucket/prefix".\n\n'
    with disk_errors(config), config.open("a", encoding="utf-8") as out:
        out.write(opening + "\n".join(draft.lines) + "\n")
    return Draft(config=str(config), feed=name, sampled=len(samples), unsure=draft.doubts)
