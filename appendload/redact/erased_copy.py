"""The zip that replaces a raw copy after an erasure. docs/erased-copies.md describes it."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from appendload import hashes
from appendload.config import Contract, Reading
from appendload.formats.archive.archives import UNPACK_ERRORS
from appendload.formats.archive.unpack import Unpacker
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes

MANIFEST, FILE = "appendload-erased.json", "file"
_MANIFEST_BYTES = 256 << 20

Identity = tuple[str, int]  # A member's name, and how many members before it have that name too.


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class KeptValue(_Record):
    text: str | None = None
    """None for a value that could not be read."""
    form: Literal["text", "native", "typed"] = "text"
    """As the file wrote it, as a number or date that follows no local convention, or as it was converted."""


class ErasedRecord(_Record):
    number: int = Field(ge=1, lt=1 << 48)
    """Among the member's records."""
    line: int = Field(ge=0, lt=1 << 48)
    sheet: str = ""
    was: Literal["good", "rejected", "repeated"] = "good"
    key: list[str] = []
    """The columns in which it repeated an earlier record."""
    values: dict[str, KeptValue] = {}
    covers: bool = False
    """Whether its values tell what the file covers."""

    def repeats(self, contract: Contract) -> bool:
        return self.was == "repeated" and {*contract.key, *contract.order_by} <= set(self.key)


class ErasedMember(_Record):
    name: str = ""
    repeat: int = 0
    stored_as: Literal["lines", "table", "records"] = "lines"
    erased: list[ErasedRecord] = []
    sheets: list[str] = []
    sheet_setting: str | int | None = None
    columns: list[str] = []
    """The declared columns that some record had."""
    conventions: dict[str, str] = {}
    read: Reading = Reading()
    """Detected settings. Each applies unless the contract has its own."""
    not_records: dict[str, list[int]] = {}
    footer_setting: str | None = None
    trailer: dict[str, list[tuple[int, str]]] = {}
    """The figures that each pattern of `control` found, with their lines. Stored records have no trailer."""


class CopyManifest(_Record):
    version: Literal[1]
    members: list[ErasedMember] = []
    fails_under: list[str] = []
    """Where only the erased text made the file fail: the `reading_hash` of each such contract."""

    def of(self, identity: Identity) -> ErasedMember | None:
        return next((member for member in self.members if (member.name, member.repeat) == identity), None)

    def check_failure(self, contract: Contract) -> None:
        if reading_hash(contract) in self.fails_under:
            raise BadFile(
                f"it failed because of text that has since been erased. {ASK_SUPPLIER}; "
                "or, if a setting of read was at fault, change that."
            )


def reading_hash(contract: Contract) -> str:
    names = ("read", "extra_columns", "own_schema", "duplicate_keys", "control")
    return hashes.of_value({name: contract.settings.get(name) for name in names}, 12)


@dataclass(frozen=True)
class ErasedCopy:
    manifest: CopyManifest
    file: Path


def _malformed() -> BadFile:
    return BadFile(
        f"it starts with a member named {MANIFEST}, as the copy that an erasure leaves does, but is no such copy, "
        f"or is damaged, or is from a newer appendload. If the supplier made it, {ASK_SUPPLIER.lower()}."
    )


def is_erased_copy(raw: Path) -> bool:
    with raw.open("rb") as file:
        start = file.read(30 + len(MANIFEST))
    return start.startswith(b"PK\x03\x04") and start[30:] == MANIFEST.encode() and start[26] == len(MANIFEST)


def open_copy(raw: Path, read: Reading, scratch: Path) -> ErasedCopy | None:
    """None for any other file. Raises `BadFile` if it only looks like an erased copy."""
    if not is_erased_copy(raw):
        return None
    target = scratch / "erased-file"
    try:
        archive = zipfile.ZipFile(raw)
    except UNPACK_ERRORS:
        raise _malformed() from None
    with archive, target.open("wb") as out:
        if archive.namelist() != [MANIFEST, FILE] or archive.getinfo(MANIFEST).file_size > _MANIFEST_BYTES:
            raise _malformed()
        Unpacker(raw.stat().st_size, read, scratch, Notes()).check_unpacked(archive.getinfo(FILE).file_size)
        try:
            manifest = CopyManifest.model_validate_json(archive.read(MANIFEST))
            with archive.open(FILE) as source:
                shutil.copyfileobj(source, out, 1 << 20)
        except (*UNPACK_ERRORS, ValidationError) as error:
            if isinstance(error, OSError) and error.errno:  # A full disk is no fault of the file.
                raise
            raise _malformed() from None
    return ErasedCopy(manifest, target)


def add_file(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    """A member that is opened by name gets no time, so the zip's bytes depend only on its content."""
    with path.open("rb") as source, archive.open(name, "w", force_zip64=path.stat().st_size > 1 << 30) as out:
        shutil.copyfileobj(source, out, 1 << 20)


def write_copy(manifest: CopyManifest, file: Path, target: Path) -> Path:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(MANIFEST, "w") as out:
            out.write(manifest.model_dump_json(exclude_defaults=True).encode())
        add_file(archive, FILE, file)
    return target
