"""The vectorised search for the few rows that are worth judging one by one: those with a rare gap or a label."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, takewhile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.rows.grid_rows import Grid, may_contain
from appendload.formats.rows.shapes import Line, Profile, Shape
from appendload.formats.rows.totals import may_be_total

_SEARCHED_COLUMNS = 12
_LABEL_COLUMNS = 3
_STEMS = ("otal", "OTAL", "umme")  # They find a lone total that fills every column. Others have gaps, or recur.
_RARE = 10  # Once this many records have a gap or a label in a column, it is no longer searched for them.


class _Hit(NamedTuple):
    """A row that has a label or a gap in a column."""

    place: int
    column: int
    is_label: bool


class Search:
    """Searches one table, and learns from its records what is not rare in it."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.gaps: Counter[int] = Counter()
        """By column, how many of the records that were judged leave it empty."""
        self._labels: Counter[int] = Counter()
        texts = [place for place, shape in enumerate(profile.shapes) if shape is Shape.TEXT]
        self._label_columns = sorted({0, *texts[:_LABEL_COLUMNS]}) if profile.number_columns else []
        usual = (place for place in profile.usual if place < _SEARCHED_COLUMNS)
        self._gap_columns = [place for place in usual if not self._records_have_gaps(place)]

    def places(self, grid: Grid) -> Iterator[int]:
        """The places of the rows to judge, in order. A record that is noted meanwhile counts for the rows after it."""
        searches = [self._with_gap(grid, place) for place in self._gap_columns]
        searches += [self._with_label(grid, place) for place in self._label_columns]
        for place, hits in groupby(heapq.merge(*searches), key=lambda hit: hit.place):
            if any(map(self._is_rare, hits)):
                yield place

    def note_record(self, line: Line) -> None:
        self.gaps.update(place for place, cell in enumerate(line.cells[:_SEARCHED_COLUMNS]) if not cell)
        self._labels.update(place for place in self._label_columns if any(stem in line.cells[place] for stem in _STEMS))

    def rare_gaps(self, line: Line, records: int) -> list[int]:
        """Those of the line's gaps that the `records` above it hardly ever have."""
        return [at for at in self._profile.gaps(line) if self.gaps[at] < _RARE and 10 * self.gaps[at] <= records]

    def _records_have_gaps(self, place: int) -> bool:
        """Whether the first rows show that a gap in this column is ordinary."""
        with_gap = (line for line in self._profile.records if not line.cells[place] and len(line.filled) > 1)
        return len(list(islice((line for line in with_gap if not may_be_total(line, self._profile)), 2))) == 2

    def _is_rare(self, hit: _Hit) -> bool:
        return (self._labels if hit.is_label else self.gaps)[hit.column] < _RARE

    def _hits(self, mask: pa.Array, column: int, is_label: bool) -> Iterator[_Hit]:
        return takewhile(self._is_rare, (_Hit(place.as_py(), column, is_label) for place in pc.indices_nonzero(mask)))

    def _with_gap(self, grid: Grid, column: int) -> Iterable[_Hit]:
        texts = grid.columns[column]
        return self._hits(texts.is_null(), column, False) if texts.null_count and self.gaps[column] < _RARE else ()

    def _with_label(self, grid: Grid, column: int) -> Iterable[_Hit]:
        texts = grid.columns[column]
        if self._labels[column] >= _RARE or not may_contain(texts, _STEMS):
            return ()
        return self._hits(pc.match_substring_regex(texts, "|".join(_STEMS)), column, True)
