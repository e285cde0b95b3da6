"""Keeps track of a column's texts while they are converted in groups."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.faults import Fault

_SAMPLE = 16


class Remainder:
    """The texts that are still to convert, with their lines."""

    def __init__(self, texts: pa.Array, lines: pa.Array) -> None:
        self.texts, self.lines, self._count = texts, lines, len(texts)
        self._places = pa.arange(0, len(texts))
        self._done: list[tuple[pa.Array, pa.Array]] = []
        if texts.null_count:
            self._keep(texts.is_valid())

    def __len__(self) -> int:
        return len(self.texts)

    def _keep(self, mask: pa.Array) -> None:
        self.texts, self.lines, self._places = (part.filter(mask) for part in (self.texts, self.lines, self._places))

    def sample(self) -> tuple[pa.Array, pa.Array]:
        """The first few texts and some from all over, with their lines."""
        places = sorted({*range(min(_SAMPLE, len(self))), *range(0, len(self), len(self) // _SAMPLE + 1)})
        return self.texts.take(places), self.lines.take(places)

    def convert(self, pattern: str, convert: Callable[[pa.Array, pa.Array], pa.Array | None]) -> None:
        """Gives the texts that match, and their lines, to `convert`. Those for which it has no value stay."""
        fits = pc.match_substring_regex(self.texts, pattern)
        if not fits.true_count or (values := convert(self.texts.filter(fits), self.lines.filter(fits))) is None:
            return
        if values.null_count:
            fits, values = pc.replace_with_mask(fits, fits, values.is_valid()), values.drop_null()
        self._done.append((self._places.filter(fits), values))
        self._keep(pc.invert(fits))

    def finish(self, values: pa.Array, faults: list[Fault]) -> tuple[pa.Array, list[Fault]]:
        """All the values in their places, given the values and faults of the texts that are left."""
        places, parts = zip(*self._done, (self._places, values), strict=True)
        order = pc.inverse_permutation(pa.concat_arrays(places), max_index=self._count - 1)
        left = self._places.to_pylist() if faults else []
        return pa.concat_arrays(parts).take(order), [fault._replace(place=left[fault.place]) for fault in faults]
