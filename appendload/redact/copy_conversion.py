"""Takes a raw copy through a load's stages. If it is an erased copy, its gaps count where their records did."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.formats import Cells, Headers, Member
from appendload.formats.faults import BadFile, Notes
from appendload.formats.pgp.decryption import Opened
from appendload.load import Converted, Lineage, Pipeline
from appendload.load.conversion import Conversion
from appendload.load.duplicates import DUPLICATE_KEY_FIXES
from appendload.load.member_stages import MemberStages
from appendload.redact.erased_copy import CopyManifest, ErasedMember, Identity, is_erased_copy, open_copy
from appendload.redact.erased_records import ErasedRecords

_WAS_REJECTED = "an erased record was rejected"


def decrypted(pipeline: Pipeline, raw: Path, scratch: Path) -> Opened:
    """We sign an erased copy in the supplier's place. Raises `BadFile`."""
    opened = pipeline.decryption.open(raw, scratch)
    return (
        replace(opened, is_signed=True, refusal="")
        if opened.is_signed_by_us and is_erased_copy(opened.path)
        else opened
    )


def convert_raw_copy(pipeline: Pipeline, raw: Path, lineage: Lineage, scratch: Path) -> Converted:
    """As `Pipeline.convert`, for a file that may be an erased copy."""
    with pipeline.start(lineage, scratch) as conversion:
        opened = decrypted(pipeline, raw, scratch)
        if is_erased_copy(opened.path):
            _run(RawCopy(conversion, pipeline.decryption.to_load(opened, conversion.result.notes)), conversion)
        else:
            pipeline.run(conversion, opened)
    return conversion.result


def _run(copy: "RawCopy", conversion: Conversion) -> None:
    for member, notes in copy.members():
        stages = member.open(conversion.contract, notes)
        for cells in stages.read():
            conversion.rejects.check()
            table, faults = stages.convert(cells, member.row_numbers(cells))
            conversion.write(stages.validate(table, faults))
        member.count_gaps(stages)
        stages.finish()
    copy.judge()


class CopyMember:
    """One member of a raw copy. `erased` is None if it has lost no record."""

    def __init__(self, conversion: Conversion, member: Member, identity: Identity, known: ErasedMember | None) -> None:
        self._conversion, self._member, self.identity = conversion, member, identity
        self.erased = ErasedRecords(known, conversion.contract) if known else None
        self.rows_before = conversion.rows_read
        self.repeats: list[tuple[int, int]] = []
        """The row and line of each erased record that had the key of an earlier one."""

    def open(self, contract: Contract, notes: Notes) -> MemberStages:
        """`contract` says how it is read."""
        member = replace(self._member, settings=contract.read)
        if not self.erased:
            return MemberStages(self._conversion, member.open(notes), Headers(contract), notes)
        stages = MemberStages(self._conversion, *self.erased.open(member, contract, notes), notes)
        self.erased.restore_conventions(stages.converter)
        return stages

    def row_numbers(self, cells: Cells) -> pa.Array:
        if self.erased:
            return pc.add(self.erased.number(cells), self.rows_before)
        return self._conversion.next_row_numbers(cells)

    def count_gaps(self, stages: MemberStages) -> None:
        """Erased records count wherever they did, so that the file neither starts to pass nor to fail."""
        if not self.erased or not (records := self.erased.finish()):
            return
        conversion = self._conversion
        columns, faults = self.erased.kept_values(stages.converter)
        stages.count_read(len(records), columns, faults)
        for record in records:
            if record.was == "rejected":
                conversion.rejects.count_unwritten(self.rows_before + record.number, record.line, _WAS_REJECTED)
            elif conversion.duplicates and record.repeats(conversion.contract):
                self.repeats.append((self.rows_before + record.number, record.line))
        table = conversion.with_lineage(columns, pa.repeat(1, len(records)), pa.repeat(0, len(records)))
        conversion.count_good(table.filter([record.was != "rejected" for record in records]))
        conversion.write_spans(table.filter([record.covers for record in records]))


class RawCopy:
    """A decrypted raw copy, erased or not. Making it raises `BadFile` if it only looks like an erased copy."""

    def __init__(self, conversion: Conversion, plain: Path) -> None:
        copy = open_copy(plain, conversion.contract.read, conversion.scratch)
        self.manifest, self.file = (copy.manifest, copy.file) if copy else (CopyManifest(version=1), plain)
        self._conversion = conversion
        self._members: list[CopyMember] = []

    def members(self) -> Iterator[tuple[CopyMember, Notes]]:
        met: Counter[str] = Counter()
        for member, notes in self._conversion.unpack(self.file):
            identity = (member.name, met[member.name])
            met[member.name] += 1
            self._members.append(CopyMember(self._conversion, member, identity, self.manifest.of(identity)))
            yield self._members[-1], notes

    def judge(self) -> None:
        """Raises `BadFile` if the delivery fails, or did before it lost its erased records."""
        self._conversion.judge()
        if repeats := [place for member in self._members for place in member.repeats]:
            for row, line in repeats:
                self._conversion.rejects.count_unwritten(row, line, _WAS_REJECTED)
            raise BadFile(
                "an erased record had the key of an earlier one.", repeats[0][1], "duplicate_key", DUPLICATE_KEY_FIXES
            )
        self.manifest.check_failure(self._conversion.contract)
