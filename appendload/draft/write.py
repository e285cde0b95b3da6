"""Samples a source, and writes the config with its doubts as comments."""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from appendload import times
from appendload.config import Config, Feed, Location, read_config
from appendload.config.patterns import SUPPLIER, WILDCARD, escaped
from appendload.config.variables import expand_settings
from appendload.draft.columns import snake_case
from appendload.draft.config_text import ConfigText, without_variables
from appendload.draft.fetch import SampledFiles, sample_files
from appendload.draft.layout import Layout, could_be_supplier, find_layout
from appendload.draft.plain_feed import write_plain_feed
from appendload.draft.supplier_columns import Report, find_reports
from appendload.draft.supplier_feed import supplier_names, write_supplier_feed
from appendload.errors import DataError, UsageError
from appendload.load import Lineage, Pipeline
from appendload.results import Draft
from appendload.sources import open_source
from appendload.sources.base import Source, SourceContext, SourceFile
from appendload.store.folder import disk_errors
from appendload.text import counted, shown, some

_TRIED_BYTES = 50 << 20


def _from_config(source: str, config: Path) -> str:
    """In the config, a relative path starts at the config's folder."""
    if "://" in source or Path(source).is_absolute() or source.startswith("~"):
        return source
    return os.path.relpath(source, config.absolute().parent)


def _listed(url: str, access: dict[str, str], config: Path) -> tuple[Source, list[SourceFile]]:
    given = {name: without_variables(value) for name, value in {"url": url, **access}.items()}
    try:
        location = Location.model_validate(given)
    except ValidationError as error:
        raise UsageError(f"The source: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    warnings: list[str] = []
    unknown_feed = Feed.model_validate({"source": location, "columns": {"unknown": "string"}})
    source = open_source(unknown_feed, SourceContext(config.absolute().parent, warn=warnings.append))
    if not (listed := source.list_files()):
        raise UsageError(f"The {warnings[0]}")
    return source, listed


def _feed_name(source: str, feed: str | None, config: Path) -> str:
    folder = snake_case(Path(WILDCARD.split(source)[0]).stem.rstrip("0123456789")).encode("ascii", "ignore").decode()
    name = feed or (folder[:40] if folder[:1].isalpha() and folder not in ("in", "deliveries") else "data")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise UsageError("A feed's name starts with a letter, and has up to 63 letters, digits, _ or -.")
    if config.exists() and name in read_config(config).feeds:
        raise UsageError(f"{config} already has a feed {name}. Name the new one with --feed.")
    return name


def _layout_doubts(url: str, layout: Layout, listed: list[SourceFile], everyone: list[SampledFiles]) -> Iterator[str]:
    before = shown(without_variables(url), 200)
    yield (
        f"This takes the folders {supplier_names(everyone)} for suppliers, each with keys and deletes of its own. "
        f"If they are not, set source = {before}, and move what the suppliers' tables set to the feed."
    )
    if layout.is_wider:
        yield "{supplier} matches every folder at its level, even one that your pattern left out."
    if outside := sorted({one.file for one in listed} - layout.suppliers.keys()):
        yield f"These are in no supplier's folder, and will not be loaded: {some(outside)}."
    if odd := [one for one in everyone if not could_be_supplier(one.supplier or "")]:
        yield f"These do not look like suppliers' names, but are loaded as such: {supplier_names(odd)}."


def _supplier_doubts(everyone: list[SampledFiles], reports: list[Report]) -> Iterator[str]:
    if others := [one for report in reports[1:] for one in report.suppliers]:
        yield (
            f"These seem to hold other reports, as few of their columns match: {supplier_names(others, 20)}. "
            "Their files will fail. Move them out of this source, or give each the aliases that it needs."
        )
    if skipped := [one for one in everyone if not one.samples]:
        yield (
            "These suppliers were not sampled, so they are read with the feed's settings: "
            f"{supplier_names(skipped, len(skipped))}."
        )


def _failures(feed: Feed, sampled: list[SampledFiles], scratch: Path) -> Iterator[str]:
    """Tries each supplier's drafted contract on its samples. Gives a few errors, or one for each of many suppliers."""
    when = times.now()
    for one in sampled:
        pipeline = Pipeline(feed.of(one.supplier).contract, scratch)
        small = (sample for sample in one.samples if sample.path.stat().st_size <= _TRIED_BYTES)
        results = (pipeline.convert(own.path, Lineage("", own.file, when, one.supplier), scratch) for own in small)
        errors = (f"With this draft, {result.error}" for result in results if result.error)
        yield from islice(errors, max(5 // len(sampled), 1))


def _write_file_doubts(draft: ConfigText, name: str, sampled: list[SampledFiles], scratch: Path) -> None:
    feed = Config.model_validate(expand_settings(tomllib.loads("\n".join(draft.lines)))).feeds[name]
    unread = [problem for one in sampled for problem in one.unread][:5]
    problems = unread + list(islice(_failures(feed, sampled, scratch), 20))
    if problems and feed.has_suppliers:
        draft.lines.append("")  # They are not about the last supplier.
    for problem in problems:
        draft.doubt("file", problem)


def _draft(url: str, name: str, config: Path, access: dict[str, str], doubts: list[str]) -> Draft:
    """`url` is as the config would have it, and `doubts` are about it."""
    opened, everything = _listed(url, access, config)
    listed = everything
    layout = None if SUPPLIER.search(url) else find_layout(url, [one.file for one in listed])
    if layout:
        listed = [replace(one, supplier=layout.suppliers[one.file]) for one in listed if one.file in layout.suppliers]

    with tempfile.TemporaryDirectory(prefix="appendload-") as folder:
        everyone = sample_files(opened, listed, Path(folder))
        if not (sampled := [one for one in everyone if one.samples]):
            raise DataError(everyone[0].unread[0])
        reports = find_reports(sampled, is_vouched_for=not layout) if listed[0].supplier else []
        if layout and len(reports) > 1 and len(reports[0].suppliers) == 1:
            first, *others = (report.suppliers[0] for report in reports)
            doubt = (
                f"This feed has only the folder {supplier_names([first])}. These seem to hold other reports, as few of "
                f"their columns match: {supplier_names(others, 20)}. Run init for each. If they are suppliers of one "
                f"report after all, run it for {shown(layout.source, 200)}."
            )
            one_folder = escaped(first.supplier or "").join(SUPPLIER.split(layout.source))
            return _draft(one_folder, name, config, access, [*doubts, doubt])

        draft, count = ConfigText(), sum(len(one.samples) for one in sampled)
        files = counted(sum(len(one.files) for one in everyone), "file")
        draft.lines += [f"# Drafted from {count} of {files}.", f"[feeds.{name}]"]
        if layout:
            doubts, url = [*doubts, *_layout_doubts(url, layout, everything, everyone)], layout.source
        for doubt in [*doubts, *(_supplier_doubts(everyone, reports) if reports else ())]:
            draft.doubt("source", doubt)
        draft.set("source", {"url": url, **access} if access else url)
        if reports:
            write_supplier_feed(draft, name, reports[0], everyone)
        else:
            write_plain_feed(draft, name, sampled[0])
        _write_file_doubts(draft, name, everyone, Path(folder))

    opening = "\n" if config.exists() else 'lake = "lake"  # A folder that you own, or "s3://bucket/prefix".\n\n'
    with disk_errors(config), config.open("a", encoding="utf-8") as out:
        out.write(opening + "\n".join(draft.lines) + "\n")
    return Draft(config=str(config), feed=name, sampled=count, unsure=draft.doubts)


def draft_config(source: str, feed: str | None, config: Path, access: dict[str, str]) -> Draft:
    """Adds a feed for the source's files to the config. `access` has the settings that S3 needs to reach them."""
    return _draft(_from_config(source, config), _feed_name(source, feed, config), config, access, [])
