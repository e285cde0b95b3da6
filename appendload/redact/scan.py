"""Converts a whole file as a load does, but reads on past any failure, and notes which records are erased."""

from array import array
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import IntEnum
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.formats import Cells, Headers
from appendload.formats.cells import as_array
from appendload.formats.faults import BadFile, Fault, Notes
from appendload.formats.file_reader import FileReader
from appendload.formats.rows.grid_rows import Grid
from appendload.load import Lineage, Pipeline
from appendload.load.member_stages import MemberStages
from appendload.load.values import BatchConverter
from appendload.redact.copy_conversion import CopyMember, RawCopy
from appendload.redact.erased_copy import Identity
from appendload.redact.erased_records import ErasedRecords, with_optional
from appendload.redact.matcher import Matcher
from appendload.redact.search import occurrences
from appendload.redact.shifted import matching_by_place, settled, with_expressions
from appendload.redact.whole_records import mentioning, mentioning_among, text_of

_MENTIONS = 20
ANY_BYTES = ("cp1252", "iso8859-1")  # Whatever the letters mean, the lines that stay are written back as they were.


class Leniency(IntEnum):
    NONE = 0
    COLUMNS = 1
    """Any column may be missing or extra, and the file may be in any format or encoding."""
    ROWS = 2
    """Also, whatever is in doubt is read as records."""


@dataclass
class ErasedBatch:
    """Erased records of one batch."""

    rows: pa.Table
    indexes: list[int]
    """Among the records that the member still has."""
    sheet: str
    is_good: list[bool]
    cells: dict[str, pa.Array]
    native: dict[str, pa.Array]
    unreadable: list[set[str | None]]
    """The columns that did not convert. None stands for all."""


@dataclass
class ScannedMember:
    identity: Identity
    rows_before: int
    erased: ErasedRecords | None
    notes: Notes = field(default_factory=Notes)
    reader: FileReader | None = None
    headers: Headers | None = None
    converter: BatchConverter | None = None
    error: str | None = None
    """Why it could not be read to its end."""
    lacks_columns: bool = False
    is_guessed: bool = False
    """Whether its values were converted under a guessed convention, or could not be checked."""
    found: list[ErasedBatch] = field(default_factory=list)
    runs: dict[str, "array[int]"] = field(default_factory=dict)
    """By sheet, the first and the last of each run of lines on which records start."""
    count: int = 0
    values_in_records: int = 0
    """In a document, how often distinctive values stand in its records."""

    @property
    def format(self) -> str:
        return str(self.notes.detected.get("format") or (self.reader.format.names[0] if self.reader else ""))

    def add_lines(self, sheet: str, lines: pa.Array) -> None:
        runs = self.runs.setdefault(sheet, array("q"))
        ends = pc.indices_nonzero(pc.not_equal(pc.subtract(lines[1:], lines[:-1]), 1)).to_pylist()
        for first, last in zip([0, *(end + 1 for end in ends)], [*ends, len(lines) - 1], strict=True):
            runs.extend((lines[first].as_py(), lines[last].as_py()))


class Scan:
    """It leaves `data.parquet` and `rejects.parquet` in its folder, with every record, erased or not."""

    def __init__(
        self, pipeline: Pipeline, lineage: Lineage, matcher: Matcher, folder: Path, earlier: "Scan | None" = None
    ) -> None:
        lineage = replace(lineage, received_at=lineage.received_at or datetime.fromtimestamp(0, UTC))
        self.conversion = pipeline.start(lineage, folder, keeps_all_rejects=True)
        self.pipeline, self.contract, self.matcher, self.folder = pipeline, pipeline.contract, matcher, folder
        self.leniency: Leniency = Leniency(earlier.leniency + 1) if earlier else Leniency.NONE
        self.fails = bool(earlier)
        self.is_unpacked = False
        self.copy: RawCopy | None = None
        self.members: dict[Identity, ScannedMember] = {}
        self.mentions: list[tuple[int, int]] = []
        self._lacking = {name for name, member in earlier.members.items() if member.lacks_columns} if earlier else set()

    def run(self, plain: Path) -> "Scan":
        with self.conversion:
            self.copy = RawCopy(self.conversion, plain)
            for member, _ in self.copy.members():
                self._scan_member(member)
            self.is_unpacked = True
            if not self.fails:
                self.copy.judge()
        self.fails |= self.conversion.result.error is not None
        return self

    @property
    def is_read(self) -> bool:
        return not any(member.error for member in self.members.values())

    def _lenient_contract(self) -> Contract:
        contract = self.contract
        if not self.leniency:
            return contract
        read: dict[str, object] = {"format": None, "require_final_newline": False}
        read["encoding"] = (*(contract.read.encoding or ["utf-8"]), *ANY_BYTES)
        contract = with_optional(contract, set(contract.columns)) if contract.read.header else contract
        return contract.changed(extra_columns="ignore", read=contract.read.model_copy(update=read))

    def _scan_member(self, source: CopyMember) -> None:
        member = self._member = ScannedMember(source.identity, source.rows_before, source.erased)
        member.lacks_columns = source.identity in self._lacking
        self.members[source.identity] = member
        try:
            stages = source.open(self._lenient_contract(), member.notes)
            stages.headers.wants_undeclared = True
            stages.headers.overlooks_doubts = self.leniency is Leniency.ROWS
            member.reader, member.headers = stages.reader, stages.headers
            for cells in stages.read():
                self._scan_batch(stages, cells, source.row_numbers(cells))
            source.count_gaps(stages)
        except BadFile as error:
            self.fails, member.error = True, str(error)
            member.lacks_columns |= error.code == "missing_column"
            return
        try:
            stages.finish()
        except BadFile:
            self.fails = True

    def _scan_batch(self, stages: MemberStages, cells: Cells, rows: pa.Array) -> None:
        member = self._member
        member.converter = stages.converter
        try:
            table, faults = stages.convert(cells, rows)
        except BadFile:
            self.fails = member.is_guessed = True
            settled(stages.converter, stages.converter)
            table, faults = stages.convert(cells, rows)
        try:
            good = stages.validate(table, faults)
        except BadFile:
            self.fails = member.is_guessed = True
            good = table.slice(0, 0)
        if len(rows):
            self._search(cells, table, good, faults, stages.converter)
            member.add_lines(cells.sheet or "", cells.lines)
        member.count += len(rows)
        self.conversion.write(good)

    def settled_converter(self, like: BatchConverter | None) -> BatchConverter:
        converter = BatchConverter(self.contract, list, Notes())
        return settled(converter, like or converter)

    def blank_rows(self, rows: pa.Array, lines: pa.Array) -> pa.Table:
        nulls = {name: pa.nulls(len(rows), self.pipeline.schema.field(name).type) for name in self.contract.columns}
        return self.conversion.with_lineage(nulls, rows, lines)

    def _search(self, cells: Cells, table: pa.Table, good: pa.Table, faults: list[Fault], like: BatchConverter) -> None:
        member, matcher, rows = self._member, self.matcher, as_array(table["_row"])
        hits = [good.filter(matcher.rows(good))]
        bad: list[int] = []
        if len(good) < len(table):
            bad = pc.indices_nonzero(pc.invert(pc.is_in(rows, as_array(good["_row"])))).to_pylist()
        # Without one of its columns, a record cannot be known to be someone else's.
        if doubtful := list(range(len(rows))) if member.lacks_columns else bad:
            converter = self.settled_converter(like)
            some = with_expressions(table.take(doubtful), converter)
            named = mentioning_among(cells, doubtful, matcher)
            is_hit = pc.or_(matcher.rows(some), pa.array([place in named for place in doubtful]))
            split = (
                sorted({fault.place for fault in faults if fault.column is None})
                if isinstance(cells.source, Grid)
                else []
            )
            if split:
                whole, seen = [cells.source.row(place) for place in split], member.notes.layout
                hits += matching_by_place(
                    whole, seen.places, len(seen.names), table.take(split), converter, matcher
                ).values()
            hits.append(some.filter(is_hit))
        places = self._keep(hits, cells, rows, set(bad), faults)
        if isinstance(cells.source, list) and member.format in ("json", "xml", "avro"):
            own = (getattr(record, "own", record) for record in cells.source)
            member.values_in_records += occurrences(text_of(list(own)), matcher)
        elif member.format == "html":
            member.values_in_records += occurrences(text_of(cells.source.rows(len(rows))), matcher)
        if matcher.phrase_texts and len(self.mentions) < _MENTIONS:
            staying = sorted(mentioning(cells, matcher) - set(places))[: _MENTIONS - len(self.mentions)]
            self.mentions += [(rows[place].as_py(), cells.lines[place].as_py()) for place in staying]

    def records_of(self, tables: list[pa.Table]) -> pa.Table:
        """The declared columns, `_row` and `_line`, in order. Of several rows with one `_row`, the first counts."""
        schema = pa.schema([self.pipeline.schema.field(name) for name in (*self.contract.columns, "_row", "_line")])
        table = pa.concat_tables([schema.empty_table(), *(table.select(schema.names).cast(schema) for table in tables)])
        rows = as_array(table["_row"])
        return table.take(pc.index_in(pc.unique(rows).sort(), rows))

    def _keep(
        self, hits: list[pa.Table], cells: Cells, rows: pa.Array, bad: set[int], faults: list[Fault]
    ) -> list[int]:
        if not any(map(len, hits)):
            return []
        member, records = self._member, self.records_of(hits)
        places: list[int] = pc.index_in(as_array(records["_row"]), rows).to_pylist()
        unreadable: dict[int, set[str | None]] = {place: set() for place in places}
        for fault in faults:
            unreadable.get(fault.place, set()).add(fault.column)
        # A contract that cannot read the file does not show that a record is bad.
        is_unfair = member.lacks_columns or member.is_guessed
        member.found.append(
            ErasedBatch(
                records,
                [member.count + place for place in places],
                cells.sheet or "",
                [place not in bad or (is_unfair and None not in unreadable[place]) for place in places],
                {name: values.take(places) for name, values in cells.values.items() if values.type == pa.string()},
                {name: marks.take(places) for name, marks in cells.native.items()},
                list(unreadable.values()),
            )
        )
        return places


def scan(pipeline: Pipeline, raw: Path, lineage: Lineage, matcher: Matcher, scratch: Path) -> Scan:
    """The strictest reading that gets through every member, or else the most lenient."""
    last = None
    for leniency in Leniency:
        (folder := scratch / f"scan{leniency.value}").mkdir()
        last = Scan(pipeline, lineage, matcher, folder, last).run(raw)
        if last.is_read:
            break
    assert last
    return last
