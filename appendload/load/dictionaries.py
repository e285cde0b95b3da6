"""Dictionary-encodes text that repeats. The checks, the key check and the Parquet writer then all do less."""

import pyarrow as pa
import pyarrow.compute as pc

from appendload.load.read.cells import whole

_SAMPLE = 5000


def constant(text: str, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), count), pa.array([text]), safe=False)


class Dictionaries:
    """A file's first batch decides which columns, since all its batches must have one schema."""

    def __init__(self) -> None:
        self._chosen: list[str] | None = None

    def encode(self, table: pa.Table) -> pa.Table:
        if self._chosen is None:
            texts = [field.name for field in table.schema if field.type == pa.string() and len(table) >= _SAMPLE]
            self._chosen = [name for name in texts if len(pc.unique(table[name][:_SAMPLE])) < _SAMPLE * 0.9]
        for name in self._chosen:
            table = table.set_column(table.column_names.index(name), name, whole(table[name]).dictionary_encode())
        return table
