"""Checks a ledger's commits against their copies and the packs, each of which can mend the others."""

from contextlib import suppress
from dataclasses import dataclass

from appendload.ledger import commits
from appendload.ledger.commits import Entries
from appendload.ledger.log import Log
from appendload.ledger.packs import read_pack
from appendload.parallel import each
from appendload.store import Missing
from appendload.store.lake_cache import LakeCache


@dataclass(frozen=True)
class DamagedCommit:
    key: str
    fault: str
    number: int
    entries: Entries | None
    """What it should have, if anything that is left says so."""


def damaged_commits(log: Log) -> list[DamagedCommit]:
    store = log.lake.store
    copies = {commits.number_in(name): name for name in store.names(log.folder, after=commits.START) if "copy" in name}
    packed: dict[int, Entries] = {}
    for pack in log.packs:
        packed |= read_pack(LakeCache(log.lake, log.feed_folder), pack)

    def read(name: str, number: int) -> tuple[Entries | None, str]:
        with suppress(Missing):
            return commits.decode(number, store.read(log.folder + name)), "does not have the bytes that were written"
        return None, "is missing"

    def check(number: int) -> DamagedCommit | None:
        name = commits.name_of_commit(number)
        entries, fault = read(name, number)
        copy, fault_of_copy = read(copies[number], number) if number in copies else (None, "is missing")
        if entries is None:
            return DamagedCommit(log.folder + name, fault, number, packed.get(number) if copy is None else copy)
        # Outside the packs, its writer may still be at work or have died. The next run writes that copy.
        if copy is None and (number in copies or number <= log.packed):
            key = log.folder + copies.get(number, commits.name_of_copy(number, entries))
            return DamagedCommit(key, fault_of_copy, number, entries)
        return None

    found = each(check, range(1, max(log.number, log.packed) + 1), 8)
    return sorted(filter(None, found), key=lambda damaged: damaged.number)
