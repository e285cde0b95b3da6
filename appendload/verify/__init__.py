"""Checks a lake against its ledger, repairs it, and proves that it can be rebuilt."""

from typing import Any

from appendload.config import Config
from appendload.errors import DataError
from appendload.store import Lake
from appendload.verify.inspection import Damage, Inspection
from appendload.verify.rebuild import rebuilt_fingerprints
from appendload.verify.repair import Repair

__all__ = ["verify"]


def verify(config: Config, lake: Lake, names: list[str], deep: bool, repair: bool, rebuild: bool) -> dict[str, Any]:
    found = [_verify_feed(config, lake, name, deep, repair, rebuild) for name in names]
    return {"ok": all(feed["ok"] for feed in found), "feeds": found}


def _verify_feed(config: Config, lake: Lake, name: str, deep: bool, repair: bool, rebuild: bool) -> dict[str, Any]:
    sound: set[str] = set()
    found = Inspection(config, lake, name, deep, sound)
    tried: dict[str, tuple[Damage, str | None]] = {}
    # Mending one thing can bring another to light: an entry names objects, and a checkpoint is judged by them.
    while repair and (todo := [one for one in found.damage if one.key not in tried]):
        mender = Repair(config, found)
        tried |= {one.key: (one, mender.mend(one)) for one in todo}
        found = Inspection(config, lake, name, deep, sound)

    left = {one.key: one for one in found.damage}
    damage = [
        {"object": lake.store.url + key, "fault": one.fault, "repaired": key not in left, "advice": advice}
        for key, (one, advice) in ({key: (one, None) for key, one in left.items()} | tried).items()
    ]
    result = {"feed": name, "objects": found.checked, "damage": damage, "leftovers": found.leftovers, "rebuild": None}
    if not rebuild or left:
        return result | {"ok": not left}
    try:
        views = rebuilt_fingerprints(config, found.ledger)
    except DataError as error:
        return result | {"ok": False, "rebuild": {"error": str(error), "views": []}}
    same = all(view["lake"] == view["rebuilt"] for view in views)
    return result | {"ok": same, "rebuild": {"error": None, "views": views}}
