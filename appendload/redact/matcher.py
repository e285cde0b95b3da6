"""Tells erased records from others, given only salted hashes of their values."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import as_array

_WORD = re.compile(r"\w(?:[\w@.+-]*\w)?")
_NULL, _BETWEEN = "\x00", "\x1f"


def salted(salt: str, text: str) -> str:
    return hashlib.sha256((salt + text).encode(errors="replace")).hexdigest()[:32]


def words_of(text: str) -> list[str]:
    """An email address is one word, so that ann@example.org is not found in jo.ann@example.org."""
    return _WORD.findall(text.lower())


def as_texts(values: pa.Array) -> pa.Array:
    """One text for each value, which stays the same when a column's type is widened. Emails lose their case."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(values.cast(pa.timestamp("us")).cast(pa.string()), r" 00:00:00\.0+$", "")
    elif pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        texts = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$|(\.[0-9]*[1-9])0+$", r"\1")
    else:
        texts = values.cast(pa.string())
        texts = pc.if_else(pc.match_substring(texts, "@"), pc.utf8_lower(texts), texts)
    return texts.fill_null(_NULL)


def joined_texts(table: pa.Table, columns: Sequence[str]) -> pa.Array:
    """What is hashed for each row."""
    return pc.binary_join_element_wise(*(as_texts(as_array(table[column])) for column in columns), _BETWEEN)


def _none(count: int) -> pa.Array:
    return pa.repeat(False, count)


@dataclass(frozen=True)
class Values:
    """Combinations of values of some columns. `texts` has them all in the clear, if this process knows them."""

    columns: tuple[str, ...]
    hashes: frozenset[str]
    is_key: bool = False
    texts: frozenset[str] | None = None

    def match(self, table: pa.Table, salt: str) -> pa.Array:
        if not len(table) or not set(self.columns) <= set(table.column_names):
            return _none(len(table))
        maybe = self._may_match(table)
        if not maybe.true_count:
            return maybe
        encoded = joined_texts(table.select(list(self.columns)).filter(maybe), self.columns).dictionary_encode()
        hits = pa.array([salted(salt, text) in self.hashes for text in encoded.dictionary.to_pylist()])
        return pc.replace_with_mask(maybe, maybe, hits.take(encoded.indices))

    def _may_match(self, table: pa.Table) -> pa.Array:
        """Values in the clear spare most rows from being hashed."""
        maybe = pa.repeat(True, len(table))
        parts = [text.split(_BETWEEN) for text in self.texts or ()]
        if not parts or any(len(part) != len(self.columns) for part in parts):
            return maybe
        for column, wanted in zip(self.columns, zip(*parts, strict=True), strict=True):
            encoded = as_array(table[column]).dictionary_encode()
            hits = pc.is_in(as_texts(encoded.dictionary), pa.array(set(wanted), pa.string()))
            maybe = pc.and_(maybe, hits.take(encoded.indices).fill_null(_NULL in wanted))
            if not maybe.true_count:
                break
        return maybe


@dataclass(frozen=True)
class Matcher:
    """What has been erased from one supplier's files."""

    salt: str
    values: tuple[Values, ...] = ()
    phrases: frozenset[str] = frozenset()
    """The hashes of distinctive values, each as its words with a space between them."""
    phrase_lengths: frozenset[int] = frozenset()
    """In words."""
    all_distinctive: bool = False
    """Whether every request has such a value, so that text which has none of them is not the person's."""
    phrase_texts: frozenset[str] | None = field(default=None, repr=False)
    """All the phrases in the clear, if this process knows them."""
    shared_phrases: frozenset[str] = frozenset()
    """Those that stand in the scope of someone else's row."""
    window: str | None = None
    """The window's column, unless it is in the scope too."""

    def for_kept(self, column: str) -> "Matcher":
        """For what an erased row leaves of a column. A value has to stay there if it may cover someone else's row."""
        return replace(self, phrases=frozenset() if column == self.window else self.phrases - self.shared_phrases)

    @property
    def columns(self) -> set[str]:
        return {column for values in self.values for column in values.columns}

    def rows(self, table: pa.Table) -> pa.Array:
        """Which rows are erased, by their values or their key. Columns are typed, and null where that failed."""
        found = _none(len(table))
        for request in self.values:
            found = pc.or_(found, request.match(table, self.salt))
        return found

    def is_in(self, text: str) -> bool:
        """Whether a distinctive value stands in the text as whole words, in any case."""
        return any(self.phrases_in(text))

    def phrases_in(self, text: str) -> Iterator[str]:
        words = words_of(text)
        for length in self.phrase_lengths:
            runs = (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))
            yield from (run for run in runs if salted(self.salt, run) in self.phrases)

    def mentions(self, texts: pa.Array) -> pa.Array:
        """`is_in` for each of many texts. A null has none."""
        if not self.phrases or not len(texts):
            return _none(len(texts))
        maybe = self.may_mention(texts)
        encoded = texts.filter(maybe).dictionary_encode()
        hits = pa.array([self.is_in(text) for text in encoded.dictionary.to_pylist()], pa.bool_())
        return pc.replace_with_mask(maybe, maybe, hits.take(encoded.indices))

    def may_mention(self, texts: pa.Array) -> pa.Array:
        """False only where `is_in` is. It is quick enough for whole files, and tells nothing without `phrase_texts`."""
        if not self.phrases:
            return _none(len(texts))
        # Outside ASCII, the regex engine and Python do not agree on every letter's case.
        runs = [max(re.findall(r"[!-~]+", text), key=len, default="") for text in self.phrase_texts or [""]]
        if not all(runs):
            return texts.is_valid()
        pattern = "|".join(sorted({re.escape(run) for run in runs}))
        return pc.match_substring_regex(texts, pattern, ignore_case=True).fill_null(False)
