"""Finds the best checkpoint that is still valid, and what has happened since it was built."""

import logging
from dataclasses import dataclass

from appendload.ledger import Delivery
from appendload.query.checkpoints.manifest import Checkpoint, Manifest, PastManifest, stored_checkpoints
from appendload.query.group import Group, once_per_group
from appendload.rule import Step, Steps
from appendload.rule.engine import text_list

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SinceCheckpoint:
    """The row of `since_checkpoint.sql`. Batches are given by their positions."""

    new_loads: list[Delivery]
    new_covers: list[int]
    all_covers: list[int]
    in_order: bool


def with_manifest(steps: Steps, manifest: Manifest | PastManifest | None) -> Steps:
    loads, covers = (manifest.loads, manifest.covers) if manifest else ([], {})
    batches, hashes = text_list(list(covers)), text_list(list(covers.values()))
    return steps.bind(
        checkpoint_loads=f"select unnest({text_list(loads)}) as data, unnest(range({len(loads)})) as place",
        manifest_loads=Step("select '' as manifest, * from checkpoint_loads", ("checkpoint_loads",)),
        checkpoint_covers=f"select unnest({batches}) as batch, unnest({hashes}) as loads_hash",
    )


def _select(steps: Steps, step: str) -> str:
    return steps.materializing("candidates", "candidate_covers", "checkpoint_loads").select(step)


def is_valid(group: Group, steps: Steps, manifest: Manifest | PastManifest) -> bool:
    return bool(group.db.execute(_select(with_manifest(steps, manifest), "checkpoint_is_valid")).fetchall()[0][0])


def since_manifest(group: Group, steps: Steps, manifest: Manifest | PastManifest | None) -> SinceCheckpoint:
    query = _select(with_manifest(steps, manifest), "since_checkpoint")
    [(loads, new_covers, all_covers, in_order)] = group.db.execute(query).fetchall()
    return SinceCheckpoint(group.at(loads or []), new_covers or [], all_covers or [], in_order)


def candidate_covers(group: Group, steps: Steps) -> dict[str, str]:
    """What a manifest records of the batches that can cover its rows."""
    return dict(group.db.execute(f"select batch, loads_hash from ({_select(steps, 'candidate_covers')})").fetchall())


@once_per_group
def candidates(group: Group) -> list[Delivery]:
    """The loads that can have a current row."""
    if not group.loaded:
        return []
    query = f"select position from ({_select(group.steps, 'candidates')}) order by position"
    return group.at(position for (position,) in group.db.execute(query).fetchall())


@once_per_group
def best_checkpoint(group: Group) -> Checkpoint | None:
    """Its objects are opened, so they can be read even if they are swept."""
    if not group.loaded or not group.ledger.cache.newest_first("checkpoint-"):
        return None
    for found in stored_checkpoints(group.ledger.cache, group.steps, len(candidates(group))):
        if is_valid(group, group.steps, found.manifest) and all(group.open_cached(key) for key in found.objects):
            log.debug("%s: using %s", group.name, found.key)
            return found
    return None


def best_manifest(group: Group) -> Manifest | None:
    checkpoint = best_checkpoint(group)
    return checkpoint.manifest if checkpoint else None


@once_per_group
def since_checkpoint(group: Group) -> SinceCheckpoint:
    if not group.loaded:
        return SinceCheckpoint([], [], [], in_order=True)
    return since_manifest(group, group.steps, best_manifest(group))
