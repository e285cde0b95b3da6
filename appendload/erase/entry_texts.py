"""Takes erased values out of the texts in ledger entries. It is the only change that is ever made to an entry."""

from collections import defaultdict
from typing import Any, cast

from appendload import hashes
from appendload.ledger import Entry, Ledger
from appendload.ledger.entries import ScrubEntry, name_of
from appendload.redact.erasures import Erasures
from appendload.redact.matcher import Matcher
from appendload.redact.search import name_has_value

_GONE = "(erased)"
_WARNINGS = ["its warnings were erased, as they may have quoted erased records."]


def _has_value(text: str, matcher: Matcher) -> bool:
    """It may be the name of a member, in which the value is no word of its own."""
    return matcher.is_in(text) or any(name_has_value(part, matcher) for part in text.split("/") if matcher.phrases)


def _without_phrases(value: Any, matcher: Matcher) -> Any:
    if isinstance(value, dict):
        return {_without_phrases(key, matcher): _without_phrases(inner, matcher) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_phrases(inner, matcher) for inner in value]
    return _GONE if isinstance(value, str) and _has_value(value, matcher) else value


def cleaned(entry: Entry, matcher: Matcher, file: str = "", had_records: bool = False) -> Entry:
    """A message can quote any cell, or a part of one. So if a file had erased records, all its messages go."""
    changes: dict[str, object] = {}
    if entry["kind"] == "load" or entry["kind"] == "failure":
        changes["detected"] = _without_phrases(entry["detected"], matcher)
        if entry["warnings"] and (had_records or any(map(matcher.is_in, entry["warnings"]))):
            changes["warnings"] = _WARNINGS
    if entry["kind"] == "failure" and (had_records or matcher.is_in(entry["error"])):
        changes["error"] = (
            f"{file}: its error was erased, as it may have quoted erased records. Run it again to see why it fails."
        )
        if entry.get("refusal"):
            changes["refusal"] = None
    if "reason" in entry:
        changes["reason"] = _without_phrases(entry.get("reason"), matcher)
    return cast(Entry, {**entry, **changes})


def record_scrub(ledger: Ledger, name: str, supplier: str | None, file: str = "", had_records: bool = False) -> None:
    """Note that an entry's texts must be cleaned. `scrub_commits` does it."""
    entry = ScrubEntry(kind="scrub", entry=name, of_supplier=supplier, of_file=file, had_records=had_records)
    ledger.append(name_of(hashes.of_value([entry, len(ledger.of_kind("erase"))], 20), "scrub"), entry)


def scrub_commits(ledger: Ledger, erasures: Erasures) -> None:
    """Write each commit again that has an entry to be cleaned.

    A commit has entries of many deliveries, and sweeps may race. So each applies every note, and all write the same.
    """
    notes = defaultdict(list)
    for note in ledger.of_kind("scrub"):
        notes[note["entry"]].append(note)
    for number in ledger.log.commits_with(set(notes)):
        stored = ledger.log.read(number)
        clean = dict(stored)
        for name in notes.keys() & stored.keys():
            for note in notes[name]:
                matcher = erasures.matcher(note["of_supplier"])
                clean[name] = cleaned(clean[name], matcher, note["of_file"], note["had_records"])
        if clean != stored:
            ledger.log.replace(number, clean)
