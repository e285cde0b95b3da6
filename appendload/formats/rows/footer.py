"""Weighs the evidence that a line under a table is a remark or a trailer."""

import re
from collections.abc import Callable

from appendload.formats.rows.shapes import Line, Profile, Shape, Verdict
from appendload.formats.rows.sums import Agreement
from appendload.formats.rows.under_header import is_rule

_REMARK = re.compile(
    r"[#*©] |[-=_*]{3}|\W*[0-9][0-9,.]* (rows?|records?|lines?)\b|\W*(end of \w+|eof|confidential)\W*$"
    r"|(generated|printed|exported|created|downloaded|report generated|last updated)(:| on | at | by | from | [0-9])"
    r"|(source|notes?|total|total (rows|records)|(row|record) count|rows|records) ?:|copyright |page [0-9]",
    re.I,
)
_ROW_COUNT = re.compile(r"\(([0-9]{1,15}) [^\W\d][^0-9]{2,30}\)|([0-9]{1,15}) rows? selected\.")
_NAMED_VALUE = re.compile(r"[^\W\d][^:]{1,40}(?::\s+|:(?=[0-9])|=)(.*[0-9].*)")
_TRAILER = re.compile(
    r"\W*(?:(trailer|footer|eof|(?:row|rec|record)[ _]?count)|t|z|tr|trl|trlr|tlr|ftr|end)[\W0-9_]*", re.I
)
_STATISTIC = re.compile(r"(average|avg|mean|median|count|min|minimum|max|maximum)\W*", re.I)
_HEADING = re.compile(r".*:|(foot)?notes?|sources?|disclaimers?|legend|key|.* .* .*", re.I)
_SIGNS_OF_A_NOTE = [
    re.compile(sign)
    for sign in (r"^[*†‡]|^[(\[]\w{1,2}[)\]]", r"^[^\W\d][^:]{1,30}:(\s|$)", r"https?://|www\.", r"( \S+){2} \w{5,}\.$")
]
_LOWER_CASE_WORD = re.compile(r" [a-zß-ÿ]{4}")
_MOMENT = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}(.{1,4}[0-9]:[0-9]{2})?")
_NOTE_MARK = re.compile(r"[(\[]?(?:[0-9]{1,2}|[a-z]|[*†‡]+|note [0-9]+)[)\].:]?", re.I)
_FEW_RECORDS = 10  # Fewer than this do not show that a column of text never has a sentence.


def stated_count(line: Line) -> int | None:
    """The number in a line such as "(2 rows affected)"."""
    found = _ROW_COUNT.fullmatch(line.text)
    return int(found[1] or found[2]) if found else None


def stands_out(line: Line, profile: Profile) -> bool:
    """Whether the line is unlike a plain record in any way, and so may be part of a footer."""
    first = line.cells[0]
    return bool(
        len(line.filled) < 2
        or profile.is_sparse(line)
        or profile.has_wrong_width(line)
        or profile.misfits(line)
        or line.label[0]
        or is_rule(line.cells)
        or first.endswith(":")
        or _STATISTIC.fullmatch(first)
    )


def judge_trailer(line: Line, profile: Profile, records: int, sums: Callable[[], Agreement]) -> Verdict:
    """Judges a last line such as `TRL|2||`, which has a mark of its own and may count the `records` above it.

    `sums` compares its figures with the rows above. It is called only for a line that has their count.
    """
    mark = line.cells[0]
    marks = set(profile.values(0, line))
    if not mark or mark in marks or not records:
        return Verdict.RECORD
    word, odd = _TRAILER.fullmatch(mark), profile.is_sparse(line) or bool(profile.misfits(line))
    stated = {
        place: int(cell) for place, cell in enumerate(line.cells[:20]) if re.fullmatch("[0-9]{1,18}", cell) and place
    }
    if word and (digits := re.search("[0-9]{1,18}", mark)):
        stated[0] = int(digits[0])
    # A count may include the header and the trailer.
    counts = [place for place, count in stated.items() if 0 <= count - records <= (2 if word else 0)]
    out_of_place = any(
        0 < place < profile.count
        and profile.shapes[place] is not Shape.NUMBER
        and not any(value[0].isdigit() for value in profile.values(place, line))
        for place in counts
    )
    one_mark = len(marks) == 1 and records > 1 and len(mark) <= 3 and not mark.islower()
    texts = [place for place in line.words if place and line.shapes[place] is Shape.TEXT]
    agreement = sums() if counts and not texts else Agreement()
    sums_agree = agreement.rows > 0
    sum_is_count = any(agreement.largest == stated[place] for place in counts)
    if agreement.rows == records > 1 and agreement.digits > 2 and not sum_is_count:
        stray_code = mark.isdigit() and len(mark) <= 3 and not any(other[0].isdigit() for other in marks)
        if (word and mark.isupper()) or stray_code or one_mark:
            return Verdict.LEFT_OUT if agreement.digits > 3 else Verdict.UNCLEAR
    # Among tickers, EOF is one more.
    among_codes = len(marks) > 1 and len(mark) <= 4 and all(other.isupper() and len(other) <= 5 for other in marks)
    if word and word[1]:
        if len(line.words) > 2 or (len(line.words) == 2 and line.shapes[line.words[1]] is Shape.TEXT and not counts):
            return Verdict.RECORD
        if among_codes and _has_values(line, profile) and not (out_of_place or profile.misfits(line)):
            return Verdict.UNCLEAR if counts and odd else Verdict.RECORD
        if mark.isupper() and not stated and odd:
            return Verdict.LEFT_OUT
        if counts and (odd or out_of_place or mark.isupper()):
            return Verdict.LEFT_OUT
        return Verdict.UNCLEAR if odd and (mark.isupper() or stated) else Verdict.RECORD
    if counts and not texts and (odd or out_of_place):
        if word and mark.isupper():
            # A count in a column of numbers may be a record's own number, unless it is padded with zeros.
            padded = any(line.cells[place].startswith("00") for place in counts)
            if one_mark or out_of_place or padded or 0 in counts or profile.cannot_load(line):
                return Verdict.LEFT_OUT
            return Verdict.UNCLEAR if len(mark) > 1 else Verdict.DOUBTFUL
        if out_of_place and (one_mark or sums_agree or profile.is_sparse(line)) and line.shapes[0] is Shape.TEXT:
            return Verdict.LEFT_OUT if not profile.has_wrong_width(line) or mark.isupper() else Verdict.RECORD
        if out_of_place and profile.is_sparse(line):
            return Verdict.LEFT_OUT if one_mark else Verdict.UNCLEAR
        if one_mark and (out_of_place or profile.gaps(line)):
            return Verdict.LEFT_OUT if out_of_place else Verdict.UNCLEAR
    if (
        word
        and mark.isupper()
        and not texts
        and (one_mark or len(mark) > 2)
        and profile.gaps(line) + _strays(line, profile)
    ):
        return Verdict.UNCLEAR if one_mark or _strays(line, profile) or len(line.filled) == 1 else Verdict.RECORD
    return Verdict.RECORD


def _strays(line: Line, profile: Profile) -> list[int]:
    """The places where it has a number, and the records have text."""
    return [place for place in line.numbers if place < profile.count and profile.shapes[place] is Shape.TEXT]


def judge_after_total(line: Line, profile: Profile) -> Verdict:
    """Judges a line of figures that lies under the last total, such as an average."""
    if len(line.words) != 1 or not line.numbers or line.shapes[0] in (Shape.NUMBER, Shape.DATE):
        return Verdict.RECORD
    if _STATISTIC.fullmatch(line.cells[line.words[0]]) or (profile.misfits(line) and profile.gaps(line)):
        return Verdict.LEFT_OUT
    return Verdict.UNCLEAR if profile.gaps(line) else Verdict.RECORD


def judge_remark(line: Line, profile: Profile, set_apart: bool, records: int) -> Verdict:
    """Judges a line under the last record. `set_apart` says that a blank row, a rule or a total lies between them.

    A lone code or number is never a remark, since a file that was cut short ends that way.
    """
    if is_rule(line.cells) and (len(line.filled) < 2 or set_apart or profile.misfits(line)):
        return Verdict.LEFT_OUT
    if len(line.filled) == 1:
        return _judge_lone(line, profile, set_apart, records)
    if not line.filled:
        return Verdict.RECORD
    first, odd = line.cells[line.filled[0]], bool(profile.misfits(line)) or profile.has_wrong_width(line)
    sparse = len(line.filled) < profile.count
    if _REMARK.match(first) and sparse and (0 in profile.misfits(line) or profile.has_wrong_width(line)):
        return Verdict.LEFT_OUT
    is_caption = first.endswith(":") and not any(value.endswith(":") for value in profile.values(line.filled[0], line))
    if is_caption and len(line.filled) == 2 and (odd or profile.is_sparse(line) or set_apart):
        return Verdict.LEFT_OUT if set_apart or odd or _REMARK.match(first) else Verdict.UNCLEAR
    if line.filled == [0, 1] and line.shapes[1] is Shape.DATE and profile.is_sparse(line):
        values = profile.values(1, line)
        if values and not any(character.isdigit() for value in values for character in value):
            return Verdict.UNCLEAR
    if not set_apart or _has_values(line, profile):
        return Verdict.RECORD
    if odd and _is_prose(line.text):
        return Verdict.LEFT_OUT
    last = line.filled[-1]
    if len(line.filled) == 2 and _NOTE_MARK.fullmatch(first) and _is_strange_prose(line, last, profile):
        return Verdict.UNCLEAR if profile.shapes[0] is line.shapes[0] and first.isalnum() else Verdict.LEFT_OUT
    return Verdict.RECORD


def footer_start(tail: list[Line], verdicts: list[Verdict], apart: list[bool], profile: Profile) -> int:
    """Where in `tail` the footer starts. A sure remark takes with it the words that are set apart with it."""
    start = len(tail)
    while start and (
        verdicts[start - 1] is Verdict.LEFT_OUT
        or (is_rule(tail[start - 1].cells) and start < len(tail))
        or (apart[start - 1] and is_only_words(tail[start - 1], profile))
    ):
        start -= 1
    sure = [at for at in range(start, len(tail)) if verdicts[at] is Verdict.LEFT_OUT]
    remarks = [at for at in sure if is_wordy(tail[at])]
    if not remarks:
        # Totals and trailers vouch for no other line, but for a rule above them.
        start = len(tail)
        while start and (start - 1 in sure or (is_rule(tail[start - 1].cells) and start < len(tail))):
            start -= 1
        return start
    # A lone word above the first remark is a heading only if no blank row parts the two.
    first = sure[0]
    while first > start and (not tail[first].after_blank or is_heading(tail[first - 1], profile)):
        first -= 1
    return first


def is_only_words(line: Line, profile: Profile) -> bool:
    """Whether the line can be one of a block of remarks, though it would not be taken for one alone."""
    if len(line.filled) == 1:
        return not profile.lone_rows_are_usual or profile.cannot_load(line)
    return bool(profile.misfits(line) or profile.has_wrong_width(line)) and not _has_values(line, profile)


def is_wordy(line: Line) -> bool:
    """Whether a line of a footer is a remark in words, and not a total, a count or a rule."""
    return not line.label[0] and stated_count(line) is None and len(re.findall(r"[^\W\d]{2,}", line.text)) > 1


def is_heading(line: Line, profile: Profile) -> bool:
    """Whether a line above some remarks belongs to them, though a blank row lies between."""
    return profile.cannot_load(line) or bool(profile.misfits(line) or _HEADING.fullmatch(line.text))


def is_stray_remark(line: Line, profile: Profile) -> bool:
    """Whether a line that has records under it is a sentence alone under a blank row."""
    return line.after_blank and len(line.filled) == 1 and _is_strange_prose(line, line.filled[0], profile)


def _judge_lone(line: Line, profile: Profile, set_apart: bool, records: int) -> Verdict:
    [place] = line.filled
    text, misplaced = line.cells[place], bool(profile.misfits(line))
    odd = misplaced or profile.has_wrong_width(line)
    if stated_count(line) == records:
        return Verdict.LEFT_OUT
    if line.shapes[place] is not Shape.TEXT or (profile.lone_rows_are_usual and not odd and not set_apart):
        return Verdict.RECORD
    values = profile.values(place, line)
    if _REMARK.match(text) and (place == 0 or set_apart) and (odd or not any(map(_REMARK.match, values))):
        return Verdict.LEFT_OUT
    if (named := _NAMED_VALUE.fullmatch(text)) and not any(":" in value or "=" in value for value in values if not odd):
        if set_apart or misplaced or len(re.findall("[0-9]", named[1])) >= 6 or named[1] == str(records):
            return Verdict.LEFT_OUT
        if not _MOMENT.search(text):
            return Verdict.UNCLEAR if place == 0 else Verdict.RECORD
    prose = _is_strange_prose(line, place, profile)
    if set_apart:
        if prose and not odd and records < _FEW_RECORDS and profile.shapes == [Shape.TEXT] * 2:
            return Verdict.UNCLEAR
        if prose or (odd and re.search(r"[^\W\d]{3}\W* \S|^\D{6,}$", text)):
            return Verdict.LEFT_OUT
        if any(sign.search(text) and not any(map(sign.search, values)) for sign in _SIGNS_OF_A_NOTE):
            return Verdict.UNCLEAR if profile.lone_rows_are_usual else Verdict.LEFT_OUT
        wordy = _LOWER_CASE_WORD.search(text) and not any(map(_LOWER_CASE_WORD.search, values))
        if wordy or len(text.split()) > 2 * _most_words(values) + 2:
            return Verdict.UNCLEAR
    if place == 0 and (moment := _MOMENT.search(text)) and moment.start() > 3 and not any(map(_MOMENT.search, values)):
        return Verdict.LEFT_OUT if moment[2] or set_apart or _is_prose(text) else Verdict.UNCLEAR
    if prose and misplaced:
        return Verdict.LEFT_OUT
    if prose and place == 0 and len(text.split()) > 2 * _most_words(values) + 2:
        return Verdict.UNCLEAR
    return Verdict.DOUBTFUL if set_apart and not profile.lone_rows_are_usual else Verdict.RECORD


def _has_values(line: Line, profile: Profile) -> bool:
    """Whether it has a number or a date where the records have one."""
    return any(
        place < profile.count and line.shapes[place] is profile.shapes[place] is not Shape.TEXT for place in line.filled
    )


def _is_prose(text: str) -> bool:
    """Whether it reads like a sentence, and not like a name."""
    words = text.split(maxsplit=12)
    return len(words) >= 10 or (len(words) >= 4 and 2 * sum(word[0].islower() for word in words) >= len(words))


def _is_strange_prose(line: Line, place: int, profile: Profile) -> bool:
    """Whether the cell is a sentence, in a column whose records have nothing like it."""
    text, values = line.cells[place], profile.values(place, line)
    if not _is_prose(text) or any(map(_is_prose, values)):
        return place in profile.misfits(line) and _is_prose(text)
    return bool(values or place == 0) and (text[-1] in ".!" or len(text.split()) > _most_words(values) + 2)


def _most_words(values: list[str]) -> int:
    return max((len(value.split()) for value in values), default=0)
