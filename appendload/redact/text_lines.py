"""Finds the lines of a text file that have to go, and writes it with those lines empty."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from appendload.config import Contract
from appendload.formats.text.dialect import Dialect
from appendload.redact.matcher import Matcher
from appendload.redact.scan import Scan, ScannedMember
from appendload.redact.search import has_value, redacted
from appendload.redact.shifted import matching_by_place

_MOST_LINES = 50  # Of one record, in text whose quotes cannot be trusted.
_BATCH = 10_000

Edits = dict[int, str]  # By line, the text that takes its place, without the line end.


def _open(path: Path, encoding: str) -> TextIO:
    """With the byte order spelled out, a byte-order mark is a character like any other, and is written back."""
    if encoding in ("utf-16", "utf-32"):
        with path.open("rb") as file:
            encoding += "-le" if file.read(2) == codecs.BOM_UTF16_LE else "-be"
    return path.open(encoding=encoding, errors="surrogateescape" if encoding == "utf-8" else "strict", newline="")


def _grouped(lines: Iterable[str], number: int, quote: str = '"') -> Iterator[tuple[int, list[str]]]:
    """Each line with its number, and with the lines that a quoted cell takes in. A stray quote takes none."""
    rest, ahead = iter(lines), deque[str]()
    q = re.escape(quote or '"')
    cell = rf"(?:(?<![^,;\t| ]){q}(?:[^{q}]|{q}{q})*+{q}(?![^,;\t| \r\n]))"
    well_quoted = re.compile(rf"(?:[^{q}\r\n]++|{cell})*+[\r\n]*")
    while line := ahead.popleft() if ahead else next(rest, ""):
        group = [line]
        if quote and line.count(quote) % 2:
            ahead.extend(islice(rest, _MOST_LINES - len(ahead)))
            closing = next((at for at, text in enumerate(ahead, 1) if text.count(quote) % 2), 0)
            if well_quoted.fullmatch("".join([line, *islice(ahead, closing)])):
                group += [ahead.popleft() for _ in range(closing)]
        yield number, group
        number += len(group)


def _emptied(first: int, count: int) -> Edits:
    return dict.fromkeys(range(first, first + count), "")


def _has_value(lines: Sequence[str], dialect: Dialect | None, matcher: Matcher) -> bool:
    if not matcher.phrases or not (text := "".join(lines)).strip():
        return False
    return has_value(text, matcher) or bool(dialect and has_value(" ".join(dialect.first_row(lines)[0]), matcher))


def marks_structure(text: str, contract: Contract) -> bool:
    """Whether a line starts the footer or states a control total, so that it cannot simply be emptied."""
    patterns = [contract.read.footer, *(contract.control.patterns.values() if contract.control else ())]
    return any(pattern and re.search(pattern, text) for pattern in patterns)


def edits_of_table(path: Path, member: ScannedMember, contract: Contract, matcher: Matcher) -> Edits:
    """For delimited text, fixed-width text and JSON Lines that were read to the end."""
    erased = {line for found in member.found for line in found.rows["_line"].to_pylist()}
    edits, dialect, at = dict.fromkeys(erased, ""), member.notes.layout.dialect, 1
    runs = member.runs.get("", ())

    def search(lines: Iterable[str]) -> None:
        for number, group in _grouped(lines, at, dialect.quote if dialect else ""):
            if not _has_value(group, dialect, matcher):
                continue
            if number == member.notes.layout.header_lines.get("") or marks_structure(group[0].rstrip("\r\n"), contract):
                edits.update({line: redacted(text.rstrip("\r\n"), matcher) for line, text in enumerate(group, number)})
            else:
                edits.update(_emptied(number, len(group)))

    with _open(path, member.notes.detected["encoding"]) as file:
        for first, last in zip(runs[::2], runs[1::2], strict=True):
            search(islice(file, max(first - at, 0)))
            # Only the last record of a run can have several lines.
            line = next(islice(file, last - first, None), "")
            is_alone = last in member.notes.layout.misquoted
            taken = dialect.split(line.lstrip("\ufeff"), file)[1] if dialect and not is_alone else 1
            edits |= _emptied(last, taken) if last in erased else {}
            at = last + taken
        search(file)
    return edits


def edits_of_any_text(path: Path, encoding: str, matcher: Matcher) -> Edits:
    """For text that is not read."""
    edits: Edits = {}
    with _open(path, encoding) as file:
        for number, group in _grouped(file, 1):
            edits |= _emptied(number, len(group)) if _has_value(group, None, matcher) else {}
    return edits


def edits_of_unsplit(path: Path, member: ScannedMember, scan: Scan) -> tuple[Edits, list[pa.Table]]:
    """For a table that could not be split into records. Also returns a row for each record that seems to go."""
    seen, edits, records = member.notes.layout, Edits(), []
    header, converter = seen.header_lines.get("", 0), scan.settled_converter(member.converter)
    with _open(path, member.notes.detected["encoding"]) as file:
        groups = (
            record
            for record in _grouped(file, 1, scan.contract.read.quote)
            if record[1][0].strip() or len(record[1]) > 1
        )
        count = member.rows_before
        while batch := list(islice(groups, _BATCH)):
            is_record = [number > (header or int(scan.contract.read.header)) for number, _ in batch]
            numbers = [count := count + counts for counts in is_record]
            blank = scan.blank_rows(pa.array(numbers, pa.int64()), pa.array([line for line, _ in batch], pa.int64()))
            matched = {}
            if seen.dialect and seen.places:
                rows = [seen.dialect.first_row(group)[0] for _, group in batch]
                matched = matching_by_place(rows, seen.places, len(seen.names), blank, converter, scan.matcher)
            for at, (number, group) in enumerate(batch):
                if (at in matched and is_record[at]) or _has_value(group, seen.dialect, scan.matcher):
                    edits |= _emptied(number, len(group))
                    records += [matched.get(at, blank.slice(at, 1))] if is_record[at] else []
    return edits, records


def write_edited(path: Path, encoding: str, edits: Mapping[int, str], target: Path) -> Path:
    with _open(path, encoding) as file, target.open("w", encoding=file.encoding, errors=file.errors, newline="") as out:
        at, last = 1, ""
        for number in chain(sorted(edits), [None]):
            lines = file if number is None else islice(file, number - at)
            while kept := list(islice(lines, _BATCH)):
                out.write("".join(kept))
                last = kept[-1]
            if number is None:
                break
            line, at = next(file, ""), number + 1
            mark = "\ufeff" if number == 1 and line.startswith("\ufeff") else ""
            new = mark + edits[number].removeprefix(mark) + line[len(line.rstrip("\r\n")) :]
            # After a lone CR, a lone LF would not be a line of its own.
            last = "\r\n" if new == "\n" and last.endswith("\r") else new
            out.write(last)
    return target
