"""Works out the little that an erased copy keeps of each erased record, and of how its member was read."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from appendload.config import Contract, Reading
from appendload.redact.changes import Change
from appendload.redact.erased_copy import ErasedMember, ErasedRecord, KeptValue
from appendload.redact.matcher import Matcher
from appendload.redact.scan import ErasedBatch, Leniency, Scan, ScannedMember
from appendload.redact.search import has_value


def without_values(record: ErasedRecord, matcher: Matcher) -> ErasedRecord:
    """A scope whose value is itself erased has no rows left to cover."""
    values = {
        name: value for name, value in record.values.items() if not has_value(value.text or "", matcher.for_kept(name))
    }
    return (
        record if len(values) == len(record.values) else record.model_copy(update={"values": values, "covers": False})
    )


def _kept(found: ErasedBatch, at: int, name: str, contract: Contract) -> KeptValue | None:
    is_unreadable = bool({None, name} & found.unreadable[at])
    if is_unreadable and not found.is_good[at]:
        return KeptValue()
    if name in found.cells and not contract.columns[name].expr:
        is_native = name in found.native and found.native[name][at].as_py()
        value = KeptValue(text=found.cells[name][at].as_py(), form="native" if is_native else "text")
    else:
        value = KeptValue(text=found.rows[name][at : at + 1].cast(pa.string())[0].as_py(), form="typed")
    return value if value.text else None


def _records(
    member: ScannedMember, contract: Contract, kept: Collection[str], keys: set[str]
) -> Iterator[ErasedRecord]:
    """`keys` has those of the file's erased records so far."""
    sums = list(contract.control.sums) if contract.control else []
    covering = [name for name in (*kept, contract.window) if name and name in contract.columns]
    key = list(dict.fromkeys(contract.key + contract.order_by)) if contract.key else []
    for found in member.found:
        for at, row in enumerate(found.rows.select([*key, "_row", "_line"]).to_pylist()):
            record = ErasedRecord(number=row["_row"] - member.rows_before, line=row["_line"], sheet=found.sheet)
            names = sorted({*covering, *sums} if found.is_good[at] else sums)
            record.values = {name: value for name in names if (value := _kept(found, at, name, contract))}
            record.covers = found.is_good[at] and bool(covering)
            if not found.is_good[at]:
                record.was = "rejected"
            elif key and not member.lacks_columns:
                if (text := repr([row[name] for name in key])) in keys:
                    record.was, record.key = "repeated", key
                keys.add(text)
            yield record


def remains_of(
    member: ScannedMember, change: Change, scan: Scan, kept: Collection[str], keys: set[str], pins_layout: bool
) -> ErasedMember:
    """With `pins_layout`, nothing about its lines is left to be detected again."""
    contract, detected = scan.contract, member.notes.detected
    remains = member.erased.member.model_copy(deep=True) if member.erased else ErasedMember()
    counted = {(record.sheet, record.line): record.number for record in member.erased.counted} if member.erased else {}
    if remains.stored_as == "lines" and change.stored_as != "lines":
        remains.erased = [record for record in remains.erased if (record.sheet, record.line) in counted]
        for record in remains.erased:
            record.number = counted[record.sheet, record.line]
    new = list(_records(member, contract, kept, keys))
    known = {record.line for record in new}
    for row in (table.select(["_row", "_line"]).to_pylist()[0] for table in change.unsplit):
        if row["_line"] not in known:
            new.append(ErasedRecord(number=row["_row"] - member.rows_before, line=row["_line"]))
    remains.erased += new
    remains.stored_as = change.stored_as
    remains.sheets, remains.sheet_setting = list(change.sheets), contract.read.sheet
    for name, reader in member.converter.readers.items() if member.converter and not member.is_guessed else ():
        if len(evidence := reader.convention.evidence) == 1:
            remains.conventions[name] = next(iter(evidence))
    if member.error:
        return remains
    if change.stored_as == "records" or member.format == "jsonl":
        present = scan.pipeline.headers.wanted.keys() - set(detected.get("absent_columns", ()))
        remains.columns = sorted({*remains.columns, *(present if member.count else ())})
    if change.stored_as == "records":
        remains.trailer = {setting: [*stated] for setting, stated in member.notes.trailer.figures.items()}
    if change.stored_as != "lines":
        remains.read, remains.not_records = Reading(), {}
        return remains
    read = remains.read.model_dump(exclude_defaults=True)
    if pins_layout and member.format == "csv":
        read |= {name: detected[name] for name in ("delimiter", "quote") if name in detected}
    remains.read = Reading.model_validate(read)
    # A total no longer adds up, and an emptied line sets others apart, so the verdicts are written down.
    judged = member.notes.layout.not_records
    if judged and scan.leniency is not Leniency.ROWS:
        earlier = remains.not_records if remains.footer_setting == contract.read.footer else {}
        remains.not_records, remains.footer_setting = earlier | judged, contract.read.footer
    return remains


def with_sheet_names(remains: ErasedMember, names: dict[str, str]) -> ErasedMember:
    for record in remains.erased:
        record.sheet = names.get(record.sheet, record.sheet)
    remains.sheets = [names.get(sheet, sheet) for sheet in remains.sheets]
    remains.not_records = {names.get(sheet, sheet): lines for sheet, lines in remains.not_records.items()}
    return remains
