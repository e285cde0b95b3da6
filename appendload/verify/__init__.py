"""Checks a lake against its ledger, repairs it, and proves that it can be rebuilt."""

from contextlib import closing

from appendload.config import Config
from appendload.errors import DataError
from appendload.ledger import Ledger
from appendload.results import DamagedObject, FeedVerification, Rebuild, Verification
from appendload.store import Lake
from appendload.verify.inspection import Damage, Inspection
from appendload.verify.rebuild import rebuild as rebuild_feed
from appendload.verify.repair import Repair

__all__ = ["verify"]


def verify(config: Config, lake: Lake, names: list[str], deep: bool, repair: bool, rebuild: bool) -> Verification:
    found = [_verify_feed(config, lake, name, deep, repair, rebuild) for name in names]
    return Verification(ok=all(feed["ok"] for feed in found), feeds=found)


def _verify_feed(config: Config, lake: Lake, name: str, deep: bool, repair: bool, rebuild: bool) -> FeedVerification:
    sound: set[str] = set()
    found = Inspection(config, lake, name, deep, sound)
    tried: dict[str, tuple[Damage, str | None]] = {}
    # Mending one thing can bring another to light: an entry names objects, and a checkpoint is judged by them.
    while repair and (untried := [damage for damage in found.damage if damage.key not in tried]):
        with closing(Repair(config, found)) as mender:
            tried |= {damage.key: (damage, mender.mend(damage)) for damage in untried}
        lake.remove_view_files(name)  # They cannot tell that an entry has been made again.
        found = Inspection(config, lake, name, deep, sound)

    remaining: dict[str, tuple[Damage, str | None]] = {damage.key: (damage, None) for damage in found.damage}
    damage = [
        DamagedObject(object=lake.store.url + key, fault=damage.fault, repaired=key not in remaining, advice=advice)
        for key, (damage, advice) in (remaining | tried).items()
    ]
    rebuilt = _rebuild(config, found.ledger) if rebuild and not remaining else None
    differs = rebuilt and (
        rebuilt["error"]
        or rebuilt["read_differently"]
        or any(view["lake"] != view["rebuilt"] for view in rebuilt["views"])
    )
    unfinished = found.unfinished_erasure(config.feed(name))
    return FeedVerification(
        feed=name,
        objects=found.checked,
        damage=damage,
        leftovers=found.leftovers,
        archived=sorted(found.archived),
        rebuild=rebuilt,
        unfinished_erasure=unfinished,
        ok=not remaining and not differs and not unfinished,
    )


def _rebuild(config: Config, ledger: Ledger) -> Rebuild:
    try:
        return rebuild_feed(config, ledger)
    except DataError as error:
        return Rebuild(error=str(error), views=[], read_differently=[])
