"""Notices string columns in which a word such as NULL seems to stand for a missing value."""

import json
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.formats.cells import bytes_of
from appendload.text import some

# Each word, with its rarest byte. NA is not one of them: it is also Namibia and North America.
_WORDS = {"NULL": b"U", "null": b"u", "\\N": b"\\", "N/A": b"/", "n/a": b"/", "#N/A": b"#"}
_LONGEST = max(map(len, _WORDS))
_COMMON_SHARE = 0.05


class NullWords:
    """Counts the words over all the batches of a file."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._found: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count(self, name: str, column: Column, texts: pa.Array) -> None:
        self._rows[name] += len(texts)
        # Most columns are ruled out by their lengths, or by a search for single bytes. Both cost next to nothing.
        if texts.null_count == len(texts) or pc.min(pc.binary_length(texts)).as_py() > _LONGEST:
            return
        data = bytes(bytes_of(texts))
        for word, rare in _WORDS.items():
            if rare in data and word[0].encode() in data and word not in (column.isin or ()):
                self._found[name][word] += pc.equal(texts, word).true_count

    def warning(self) -> str | None:
        """One message for all the columns in which the words are common."""
        common = [
            name for name, rows in self._rows.items() if self._found[name].total() >= max(2, rows * _COMMON_SHARE)
        ]
        if not common:
            return None
        words = [word for word in _WORDS if any(self._found[name][word] for name in common)]
        return (
            f"{' or '.join(words)} is common in string column{'s' if len(common) > 1 else ''} {some(common, 30)}, "
            f"and was loaded as text. If it means no value, set nulls = {json.dumps(words)} on the column."
        )
