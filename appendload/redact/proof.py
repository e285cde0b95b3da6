"""Checks that a replacement gives what the original gave, less the erased records."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.redact.examine import Examined
from appendload.redact.scan import Scan


def _batches(path: Path, columns: list[str], without: pa.Array) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(columns=columns, use_threads=False):
            if "reason" in columns:  # Only the first repeats of a key are listed, and their rows are in the data.
                is_repeat = pc.starts_with(batch["reason"], "is also the key of line")
                batch = batch.filter(pc.invert(is_repeat)).drop_columns(["reason"])
            if len(without):
                batch = batch.filter(pc.invert(pc.is_in(batch["_row"], without)))
            if len(batch):
                yield batch


def _are_equal(batch: pa.RecordBatch, other: pa.RecordBatch) -> bool:
    """NaN differs from itself, but its text does not."""
    pairs = zip(batch.columns, other.columns, strict=True)
    return all(left.equals(right) or left.cast(pa.string()).equals(right.cast(pa.string())) for left, right in pairs)


def _have_same_rows(old: Path, new: Path, columns: list[str], erased: pa.Array) -> bool:
    lefts, rights = _batches(old, columns, erased), _batches(new, columns, erased[:0])
    left, right = next(lefts, None), next(rights, None)
    while left is not None and right is not None:
        size = min(len(left), len(right))
        if not _are_equal(left[:size], right[:size]):
            return False
        left = left[size:] if len(left) > size else next(lefts, None)
        right = right[size:] if len(right) > size else next(rights, None)
    return left is None and right is None


def _is_exact(scan: Scan) -> bool:
    return scan.is_read and not any(member.is_guessed for member in scan.members.values())


def keeps_the_others(before: Examined, after: Examined) -> bool:
    """Whether nothing is left to erase, and every other record is as it was. It does not compare the verdicts."""
    old, new = before.scan, after.scan
    if after.is_touched or len(before.files) != len(after.files) or len(old.members) != len(new.members):
        return False
    for was, now in zip(old.members.values(), new.members.values(), strict=True):
        if not was.error and now.count != was.count - sum(len(found.rows) for found in was.found):
            return False
    if not _is_exact(old):  # It has no rows to compare: only guesses at them.
        return True
    erased = before.records["_row"].combine_chunks()
    data, rejects = [*old.contract.columns, "_row", "_line"], ["_row", "_line", "column_name", "_record", "reason"]
    return (
        old.conversion.rows_read == new.conversion.rows_read
        and _have_same_rows(old.folder / "data.parquet", new.folder / "data.parquet", data, erased)
        and _have_same_rows(old.folder / "rejects.parquet", new.folder / "rejects.parquet", rejects, erased)
        and (old.fails or old.conversion.accepted == new.conversion.accepted)
    )
