"""Finds the totals and remarks that the loader would take for records, unless `read.footer` or `read.skip` is set."""

import re
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.draft.sample import Sample, all_but

_TRAILER_LINES = 30
_LABEL = re.compile(r"(sub|grand)?[ _-]?(total\w?|totaal|sum|summe)\b|total_|(trl|trailer|eof|end of)\b", re.I)
_RECORD_TYPE = re.compile("T|TR|TRL|TRAILER|F|Z|9+")  # Where each line starts with its type.
_WORD = re.compile(r"\W*[^\W\d_]{3}|T$")


def lines_after(path: Path, first: int) -> list[str]:
    """The text file's lines that are not blank, from the line number `first` on."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = islice(file, first - 1, first - 1 + _TRAILER_LINES)
        return [line.rstrip("\r\n")[:1000] for line in lines if line.strip()]


def label_pattern(line: str, delimiter: str) -> str:
    """A regex for the lines that start as this one does, whatever their figures."""
    label, gap, _ = line.partition(delimiter)
    start = re.match(r"\D{0,40}", label)[0]  # type: ignore[index]
    if start == label:
        return literal(label) + (f"(?:{literal(delimiter)}|$)" if label or not gap else literal(delimiter) * 2)
    if len(start.strip()) > 3:
        return literal(start)
    return any_figures(label[:40])


def literal(text: str) -> str:
    return re.sub(r"[.^$*+?{}()\[\]|\\]", r"\\\g<0>", text).replace("\t", r"\t")


def any_figures(text: str) -> str:
    return "[0-9]+".join(map(literal, re.split("[0-9]+", text)))


def _is_trailer_record(label: str, others: list[str], labels_above: pa.Array) -> bool:
    """Whether the row has a type of its own, and counts the rows above, which all have another."""
    if not _RECORD_TYPE.fullmatch(label) or len(labels_above) < 2:
        return False
    types = pc.unique(labels_above).to_pylist()
    counts_them = str(len(labels_above)) in (cell.lstrip("0") for cell in others)
    return len(types) == 1 and label not in types and counts_them


def set_aside(sample: Sample, broken: dict[int, str]) -> tuple[int, set[int]]:
    """Where the records end, and the places of other rows that are not records. Both are noted in the sample.

    `broken` has the text of each row that has too few or too many cells.
    """
    columns, count = list(sample.texts.values()), sample.rows
    if len(columns) < 2 or not {"delimiter", "sheet"} & sample.notes.detected.keys():
        return count, set()
    firsts = columns[0].filter(all_but(set(broken), count)).drop_null()
    is_figure = pc.match_substring_regex(firsts, r"^\PL{0,3}[0-9]|^\pL{1,3}[-_]?[0-9]")
    words = len(firsts) - (pc.sum(is_figure).as_py() or 0)
    starts_with_figures = 0 < len(firsts) >= 2 * words

    def cells_of(place: int) -> list[str]:
        cells = [column[place].as_py() or "" for column in columns]
        return cells if any(cells) or place not in broken else broken[place].split(",")

    def is_not_a_record(place: int, is_last: bool) -> bool:
        label, *others = cells_of(place)
        filled = sum(map(bool, others))
        if place == count - 1 and _is_trailer_record(label, others, columns[0][:place]):
            return True
        if starts_with_figures and _WORD.match(label) and not re.match(r"[^\W\d]{1,3}[-_]?[0-9]", label):
            is_sparse = not filled or (is_last and place in broken)
            return is_sparse or bool(_LABEL.match(label) and (is_last or place in broken or "" in others))
        if place in broken:
            return bool(_LABEL.match(label)) and filled < len(columns) - 1
        return is_last and not filled and len(columns) > 2 and len(label.split()) > 3

    end = count
    if not sample.truncated and "footer" not in sample.read:
        while end > max(count - _TRAILER_LINES, 1) and is_not_a_record(end - 1, True):
            end -= 1
    sample.needs_footer = end < count
    sample.trailer = [",".join(cells_of(place)).rstrip(",") for place in range(end, count)]
    suspects = set(broken)
    if starts_with_figures and words:
        suspects.update(
            pc.indices_nonzero(pc.match_substring_regex(columns[0], r"^\PL{0,3}\pL{3}").fill_null(False)).to_pylist()
        )
    suspects = set() if "skip" in sample.read or len(suspects) > 5000 else suspects
    skipped = {
        place
        for place in suspects
        if place < end and _LABEL.match(cells_of(place)[0]) and is_not_a_record(place, False)
    }
    sample.skipped = [sample.delimiter.join(cells_of(place)) for place in sorted(skipped)]
    return end, skipped
