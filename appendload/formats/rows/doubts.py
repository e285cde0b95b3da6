"""The real signs that a line which could be a record is none. They fail the file, and never leave a line out.

Words are among these signs, and are no part of any proof.
"""

import re

from appendload.formats.rows.lines import Contrast, Line, Shape
from appendload.formats.rows.sums import Agreement, Sums

TOTAL_STEMS = ("otal", "OTAL", "umme")  # For a quick search of a whole column.
_TOTAL = (
    r"(?:(?:sub|grand|sous|zwischen|gesamt)[-_ ]?)?(?:total\w{0,2}|totaal|sum|summ?[ae]|somme|(?:ins)?gesamt"
    r"|\w*ergebnis|average|razem|celkem|итого|[合小総总][計计]|합계)"
)
_BARE_TOTAL = re.compile(rf"\W*{_TOTAL}\W*(?::.*)?", re.I)
TOTAL_OF = re.compile(
    rf"(?:.*[\W_])?(?:{_TOTAL}(?:[\W_].*)?|balance|(?:saldo|solde)\b.*|(?:carried|brought) forward)|all|overall", re.I
)
_TRAILER = re.compile(r"T|TRL|TRAILER|FOOTER|EOF|END|Z|9{2,}")
_REMARK = re.compile(r"\W*(?:source|quelle|notes?|generated|created|printed|exported|copyright|end of)\b|©|\*", re.I)
_COUNTED = r"(?:rows?|records?|lines?|count|zeilen|lignes)(?:\(s\))?"
_FIGURE = "([0-9][0-9,. ]*)"
_COUNT = re.compile(
    rf"\W*(?:[^\W\d]+[ _]){{0,4}}{_COUNTED}\W+{_FIGURE}\W*"
    rf"|\W*{_FIGURE} {_COUNTED}(?: \w+ed| in set.*)?\W*|\(\D*{_FIGURE}\D+\)",
    re.I,
)
_COUNT_IN_ANY_WORDS = re.compile(r"\W*([0-9]+)(?: [^\W\d]+){1,4}\W*|\D{3,40}[:=：] ?([0-9]+)\W*")
# A time, a caption with a number, a page of so many, or the full stop of Chinese and Japanese.
_CAPTION = re.compile(
    r"[^\W\d]{3}.*[ :](?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]+:[0-9]{2}|[0-9]{8})"
    r"|[^\W\d][:：] ?[0-9]+$|^[^\W\d]+ [0-9]+ (?:[^\W\d]{2,3}|/) [0-9]+$|。$"
)

# Odds against chance, past which figures that agree raise a doubt.
_WITH_ANOTHER_SIGN, ALONE, _DESPITE_ITS_OWN_VALUES = 50, 1_000, 100_000


def stated_count(line: Line) -> int | None:
    """The number in a line such as "(2 rows affected)"."""
    found = _COUNT.fullmatch(line.text) if len(line.text) < 100 else None
    return int(re.sub("[^0-9]", "", "".join(filter(None, found.groups())))) if found else None


def may_count_more_rows(line: Line, records: int) -> bool:
    """Whether a remark has just one number, which could be how many rows the file had before it was cut."""
    found = _COUNT_IN_ANY_WORDS.fullmatch(line.text) if len(line.text) < 100 and len(line.filled) == 1 else None
    number = int(found[1] or found[2]) if found else 0
    return records < number <= 20 * records and not 1900 <= number <= 2100


def _labels(seen: Contrast, pattern: re.Pattern[str]) -> list[int]:
    cells = seen.line.cells
    return [place for place in seen.own if len(cells[place]) < 100 and pattern.fullmatch(cells[place])]


def label_of(seen: Contrast) -> int | None:
    """The place of the cell by which a pattern can tell the line."""
    return next(iter(_labels(seen, TOTAL_OF) or seen.own), None)


def is_shaped_like_a_total(seen: Contrast) -> bool:
    """Whether it has figures, and nothing else of its own but a label."""
    labels = {seen.line.cells[place] for place in seen.own}
    has_date = any(seen.line.shapes[place] is Shape.DATE for place in seen.own)
    fits = (
        bool(seen.figures)
        and not has_date
        and not seen.has_code_of_a_record
        and not any(seen.line.cells[seen.line.columns.count :])
    )
    return fits and (len(labels) < 2 or _labels(seen, TOTAL_OF) == seen.own)


def claims_a_figure(seen: Contrast) -> bool:
    """Whether its words say that its figures are a count or a sum."""
    labels = _labels(seen, _BARE_TOTAL) or _labels(seen, _TRAILER)
    return bool(labels) and is_shaped_like_a_total(seen) and "average" not in seen.line.text.lower()


def may_be_a_total(seen: Contrast, agreement: Agreement, sums: Sums, at_edge: bool) -> bool:
    line, odds = seen.line, 0 if agreement.differing else agreement.odds
    if not is_shaped_like_a_total(seen):
        return at_edge and odds >= _DESPITE_ITS_OWN_VALUES and agreement.agreeing > 1 and not agreement.small
    is_unlike = bool(seen.gaps or seen.strays)
    if odds >= (_WITH_ANOTHER_SIGN if is_unlike or line.after_blank else ALONE * 50**agreement.small):
        return True
    if at_edge and (sums.exceeds_all_that_is_kept(seen) or agreement.odds >= _DESPITE_ITS_OWN_VALUES):
        return True
    lacks_date = 0 in seen.gaps and seen.usual_shape(0) is Shape.DATE
    if at_edge and lacks_date and seen.own and sums.is_largest(seen):  # As an opening or a closing balance does.
        return True
    if at_edge and agreement.differing and not agreement.small and agreement.odds >= _WITH_ANOTHER_SIGN:
        return True
    if at_edge and (marks := _labels(seen, _TRAILER)):
        return odds > 0 or (is_unlike and len(line.cells[marks[0]]) > 2)
    if _labels(seen, _BARE_TOTAL):
        stands_out = at_edge and line.index > 0 and not seen.repeats and sums.is_largest(seen)
        is_rarely_a_name = not re.fullmatch("total|sum|suma", line.cells[label_of(seen) or 0], re.I)
        return is_unlike or odds > 1 or stands_out or is_rarely_a_name
    is_likely = odds >= _WITH_ANOTHER_SIGN * 100**agreement.small
    is_odd = is_unlike or bool(agreement.differing) or len(line.filled) < line.columns.count
    return bool(_labels(seen, TOTAL_OF)) and (is_likely or (is_unlike and odds > 0) or (at_edge and is_odd))


def may_be_a_second_header(seen: Contrast) -> bool:
    """For the first row: it has words wherever the others have numbers or dates."""
    return not seen.has_values and (len(seen.strays) > 1 or (bool(seen.strays) and seen.is_bare))


def may_be_a_remark(seen: Contrast, is_set_apart: bool, at_end: bool) -> bool:
    line = seen.line
    if is_set_apart and at_end and (seen.is_bare or (seen.gaps and len(line.filled) < 3)):
        return True
    if at_end and seen.neighbours and len(line.filled) == 2 and stated_count(line) is not None:
        return True
    if len(line.filled) != 1 or 2 * sum(len(other.filled) == 1 for other in seen.neighbours) > len(seen.neighbours):
        return False
    [place] = line.filled
    text, others = line.cells[place], [other.cells[place] for other in seen.neighbours if place < len(other.cells)]
    if not at_end:
        return bool(seen.strays) or (is_set_apart and _is_sentence(text) and not any(map(_is_sentence, others)))
    if not seen.neighbours:  # As in "No records found", in any language.
        return not re.search("[0-9]", text) and bool(re.search(r"\w \w|[\u3000-\ud7af]", text))
    signs = (_is_sentence, _REMARK.match, _CAPTION.search, _BARE_TOTAL.fullmatch, _TRAILER.fullmatch)
    return (
        is_set_apart
        or bool(seen.strays)
        or stated_count(line) is not None
        or any(sign(text[:300]) and not any(sign(other[:300]) for other in others) for sign in signs)
    )


def _is_sentence(text: str) -> bool:
    words = text.split(maxsplit=12)
    if text.endswith((".", "!")):
        return len(words) >= 10 or (len(words) >= 4 and 2 * sum(word[0].islower() for word in words) >= len(words))
    return len(words) >= 8 and not re.search("[0-9]", text)  # The name of a product may be long too.
