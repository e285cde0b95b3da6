"""Samples a source, and writes the config with its doubts as comments."""

import os
import re
import tempfile
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from appendload.config import Config, Feed, read_config
from appendload.config.location import is_url
from appendload.config.patterns import SUPPLIER, WILDCARD, escaped
from appendload.config.variables import expand_settings
from appendload.config.web_url import without_query
from appendload.draft.access import Access, is_web
from appendload.draft.archives import archive_tables
from appendload.draft.config_text import ConfigText, without_variables
from appendload.draft.fetch import SampledFiles, fetch_files, sample_files
from appendload.draft.given import checked
from appendload.draft.meaning import LIKE_A_README, snake_case
from appendload.draft.plain_feed import write_plain_feed
from appendload.draft.supplier_columns import ReportKind, find_reports
from appendload.draft.supplier_feed import supplier_names, write_supplier_feed
from appendload.draft.supplier_folders import SupplierFolders, could_be_supplier, find_supplier_folders
from appendload.draft.trial import DraftTrial, try_draft
from appendload.errors import DataError, UsageError
from appendload.results import Draft
from appendload.scratch import scratch_folder
from appendload.sources import open_source
from appendload.sources.base import Source, SourceContext, SourceFile
from appendload.store.folder import disk_errors
from appendload.text import counted, printable, shown, some

_TABLES = 50


def _from_config(source: str, config: Path) -> str:
    """In the config, a relative path starts at the config's folder."""
    if is_url(source) or Path(source).is_absolute() or source.startswith("~"):
        return source
    return os.path.relpath(source, config.absolute().parent)


def _listed(request: "_Request", cleanup: ExitStack) -> tuple[Source, list[SourceFile]]:
    said: list[str] = []
    context = SourceContext(request.config.absolute().parent, warn=said.append)
    source = cleanup.enter_context(closing(open_source(request.access.feed_to_sample(request.url), context)))
    if not (listed := source.list_without_ledger(sample=True)):
        raise UsageError(" ".join([f"The {said[-1]}", *said[:-1]]))
    said.clear()

    def pass_on() -> None:
        for warning in said:
            warnings.warn(warning, stacklevel=2)

    cleanup.callback(pass_on)
    return source, listed


def _feed_name(source: str, feed: str | None, config: Path) -> str:
    source = without_query(source) if is_web(source) else source
    folder = snake_case(Path(WILDCARD.split(source)[0]).stem.rstrip("0123456789")).encode("ascii", "ignore").decode()
    name = feed or (folder[:40] if folder[:1].isalpha() and folder not in ("in", "deliveries") else "data")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,62}", name):
        raise UsageError("A feed's name starts with a letter, and has up to 63 letters, digits, _ or -.")
    _check_is_new(name, config)
    return name


def _check_is_new(name: str, config: Path) -> None:
    if config.exists() and name in read_config(config).feeds:
        raise UsageError(f"{config} already has a feed {name}. Name the new one with --feed.")


def _folder_doubts(
    url: str, folders: SupplierFolders, listed: list[SourceFile], everyone: list[SampledFiles]
) -> Iterator[str]:
    before = shown(without_variables(url), 200)
    yield (
        f"This takes the folders {supplier_names(everyone)} for suppliers, each with keys and deletes of its own. "
        f"If they are not, set source = {before}, and move what the suppliers' tables set to the feed."
    )
    if folders.is_wider:
        yield "{supplier} matches every folder at its level, even one that your pattern left out."
    if outside := sorted({file.file for file in listed} - folders.suppliers.keys()):
        yield f"These are in no supplier's folder, and will not be loaded: {some(outside)}."
    if odd := [sampled for sampled in everyone if not could_be_supplier(sampled.supplier or "")]:
        yield f"These do not look like suppliers' names, but are loaded as such: {supplier_names(odd)}."


def _supplier_doubts(everyone: list[SampledFiles], reports: list[ReportKind]) -> Iterator[str]:
    if others := [sampled for report in reports[1:] for sampled in report.suppliers]:
        yield (
            f"These seem to hold other reports, as few of their columns match: {supplier_names(others, 20)}. "
            "Their files will fail. Move them out of this source, or give each the aliases that it needs."
        )
    if skipped := [sampled for sampled in everyone if not sampled.samples]:
        yield (
            "These suppliers were not sampled, so they are read with the feed's settings: "
            f"{supplier_names(skipped, len(skipped))}."
        )


def _write_trial(draft: ConfigText, trial: DraftTrial, everyone: list[SampledFiles]) -> None:
    """Names the files that did not shape the draft, and those that fail with it."""
    notes = ConfigText()
    odd = {file: reason for sampled in everyone for file, reason in sampled.odd.items()}
    unread = {file: reason for sampled in everyone for file, reason in sampled.unread.items()}
    problems = {file: f"{file} could not be sampled: {reason}" for file, reason in unread.items()}
    problems |= {file: f"With this draft, {error}" for file, error in trial.errors.items()}
    for file, reason in odd.items():
        outcome = "and it fails" if file in trial.errors else "so look at what it loads"
        problems[file] = f"{file} does not agree with the other files: {reason}. The draft is not for it, {outcome}."
    most = 5 if len(everyone) == 1 else 20
    for problem in islice(problems.values(), most):
        notes.doubt("file", problem)
    if others := list(problems)[most:]:
        notes.doubt("file", f"These have faults too: {some(others, 100)}.")
    for warning in trial.warnings[:5]:
        notes.doubt("warning", warning)
    if notes.lines:
        draft.lines.append("")  # They are not about the last column or supplier.
        draft.extend(notes)


def _parsed(draft: ConfigText, name: str) -> Feed:
    try:
        return Config.model_validate(expand_settings(tomllib.loads("\n".join(draft.lines)))).feeds[name]
    except ValidationError as error:
        mistake = printable(error.errors()[0]["msg"].removeprefix("Value error, "))
        raise UsageError(f"The feed {name} cannot be drafted: {mistake.rstrip('.')}.") from None


def _other_reports_doubt(reports: list[ReportKind], folders: SupplierFolders) -> str:
    first, *others = (report.suppliers[0] for report in reports)
    return (
        f"This feed has only the folder {supplier_names([first])}. These seem to hold other reports, as few of "
        f"their columns match: {supplier_names(others, 20)}. Run init for each. If they are suppliers of one "
        f"report after all, run it for {shown(folders.source, 200)}."
    )


def _nothing_to_sample(everyone: list[SampledFiles]) -> str:
    for sampled in everyone:
        for file, reason in sampled.unread.items():
            return printable(f"{file} could not be sampled: {reason}")
    return printable(f"{everyone[0].files[0]} could not be sampled: it has no rows.")


@dataclass(frozen=True)
class _Request:
    url: str
    """As the config would have it."""
    name: str
    config: Path
    access: Access
    read: dict[str, Any]
    doubts: tuple[str, ...] = ()
    """About `url`."""


def _without_readme(request: _Request, files: list[str]) -> _Request | None:
    """A request for just the data, if the source takes in a readme or licence and all else has one extension."""
    notes = [file for file in files if LIKE_A_README.search(file)]
    suffixes = {Path(file).suffix for file in files if not LIKE_A_README.search(file)}
    if not notes or len(suffixes) != 1 or not re.fullmatch(r"\.\w+", suffix := suffixes.pop()):
        return None
    is_folder = not WILDCARD.search(request.url)
    if any(file.endswith(suffix) for file in notes) or not (is_folder or request.url.endswith("*")):
        return None
    url = request.url.removesuffix("/") + "/**" if is_folder else request.url
    doubt = f"This takes only {suffix} files, to leave out {some(notes)}."
    return replace(request, url=url + ("/*" if url.endswith("**") else "") + suffix, doubts=(*request.doubts, doubt))


def _feed_text(request: _Request, name: str, everyone: list[SampledFiles], reports: list[ReportKind]) -> ConfigText:
    draft, count = ConfigText(), sum(len(sampled.samples) for sampled in everyone)
    files = counted(sum(len(sampled.files) for sampled in everyone), "file")
    draft.lines += [f"# Drafted from {count} of {files}.", f"[feeds.{name}]"]
    for doubt in [*request.doubts, *(_supplier_doubts(everyone, reports) if reports else ())]:
        draft.doubt("source", doubt)
    request.access.write(draft, request.url)
    if reports:
        write_supplier_feed(draft, name, reports[0], everyone)
    else:
        write_plain_feed(draft, name, everyone[0])
    return draft


def _draft(request: _Request, scratch: Path, cleanup: ExitStack) -> Draft:
    opened, everything = _listed(request, cleanup)
    if narrowed := _without_readme(request, [file.file for file in everything]):
        return _draft(narrowed, scratch, cleanup)
    listed = everything
    folders = (
        None
        if SUPPLIER.search(request.url) or is_web(request.url)
        else find_supplier_folders(request.url, [file.file for file in listed])
    )
    if folders:
        listed = [
            replace(file, supplier=folders.suppliers[file.file]) for file in listed if file.file in folders.suppliers
        ]
    fetched = fetch_files(opened, listed, scratch, request.config.absolute().parent)
    as_written = request
    if folders:
        doubts = (*request.doubts, *_folder_doubts(request.url, folders, everything, fetched))
        as_written = replace(request, url=folders.source, doubts=doubts)
    newest = [file for sampled in fetched for file in sampled.fetched[-3:]][:6]
    tables = archive_tables(newest, scratch, request.read)
    reads = {f"{request.name[:40]}_{table}": request.read | {"member": glob} for table, glob in tables.items()}
    whole, trials, left_out, sampled_files = ConfigText(), {}, {}, set()
    for name, read in islice((reads or {request.name: request.read}).items(), _TABLES):
        everyone = [sample_files(sampled, scratch, read) for sampled in fetched]
        if not (sampled := [sampled for sampled in everyone if sampled.samples]):
            left_out[name] = _nothing_to_sample(everyone)
            continue
        reports = find_reports(sampled, is_vouched_for=not folders) if listed[0].supplier else []
        if folders and not tables and len(reports) > 1 and len(reports[0].suppliers) == 1:
            url = escaped(reports[0].suppliers[0].supplier or "").join(SUPPLIER.split(folders.source))
            doubts = (*request.doubts, _other_reports_doubt(reports, folders))
            return _draft(replace(request, url=url, doubts=doubts), Path(tempfile.mkdtemp(dir=scratch)), cleanup)
        _check_is_new(name, request.config)
        draft = _feed_text(as_written, name, everyone, reports)
        trials[name] = try_draft(_parsed(draft, name), everyone, scratch)
        _write_trial(draft, trials[name], everyone)
        whole.lines += ([""] if whole.lines else []) + draft.lines
        whole.doubts += [f"{name}: {doubt}" if tables else doubt for doubt in draft.doubts]
        sampled_files |= {(supplier.supplier, sample.file) for supplier in sampled for sample in supplier.samples}
    if not trials:
        raise DataError(next(iter(left_out.values())))
    for name in (name for name in reads if name not in trials):
        reason = left_out.get(name, f"init drafts at most {_TABLES} tables. Run it again with --read member=NAME.")
        whole.doubt("member", f"There is no feed for the member {shown(reads[name]['member'])}. {reason}")
    _parsed(whole, next(iter(trials)))
    _append(request.config, whole)
    return Draft(
        config=str(request.config),
        feed=next(iter(trials)),
        feeds=list(trials),
        sampled=len(sampled_files),
        unsure=whole.doubts,
        files_tried=max(trial.files_tried for trial in trials.values()),
        rows_loaded=sum(trial.rows_loaded for trial in trials.values()),
        rows_refused=sum(trial.rows_refused for trial in trials.values()),
        files_failed=len({file for trial in trials.values() for file in trial.errors}),
    )


def _append(config: Path, draft: ConfigText) -> None:
    opening = "\n" if config.exists() else 'lake = "lake"  # A folder that you own, or "s3://bucket/prefix".\n\n'
    with disk_errors(config), config.open("a", encoding="utf-8") as out:
        out.write(opening + "\n".join(draft.lines) + "\n")


def draft_config(
    source: str, feed: str | None, config: Path, access: Mapping[str, Any], read: Mapping[str, Any] | None = None
) -> Draft:
    """Adds a feed for the source's files to the config, or one for each table if they are archives of several.

    `access` has the user's settings for reaching and decrypting the files, and `read` those for reading them.
    """
    request = _Request(
        _from_config(source, config), _feed_name(source, feed, config), config, Access.of(access), checked(read or {})
    )
    with scratch_folder(Path(tempfile.gettempdir())) as folder, ExitStack() as cleanup:
        return _draft(request, folder, cleanup)
