"""The model's part for files that vanish from a folder, as `docs/resends.md` tells it. A folder keeps no versions."""

from typing import NamedTuple


class Gone(NamedTuple):
    rolled_back: bool
    beside_until: int | None = None  # The modified time of the newest file that is known to have stood beside it.


def _age(one):
    return one.file.modified, one.seen


def _is_rolled_back(one):
    return bool(one.gone and one.gone.rolled_back)


def _by_path(deliveries):
    """Each path's versions, oldest first, without those that were rolled back."""
    found = {}
    for one in sorted(deliveries, key=_age):
        if not _is_rolled_back(one):
            found.setdefault(one.file.name, []).append(one)
    return found


def notice_removals(supplier):
    """What a run records before it copies anything."""
    if not supplier.offered:
        return
    for name, versions in _by_path(supplier.deliveries).items():
        if name not in supplier.offered and not versions[-1].gone:
            batch = [one for one in supplier.deliveries if supplier.batch(one) == supplier.batch(versions[-1])]
            versions[-1].sightings.append(Gone(False, max(one.file.modified for one in batch)))
    for name, file in supplier.offered.items():
        versions = [one for one in supplier.deliveries if one.file.name == name]
        there = next((one for one in versions if one.file.identity == file.identity), None)
        if there and there.gone:
            there.sightings.append(None)
        for one in versions:
            is_newer = _age(one) > _age(there) if there else one.file.modified > file.modified
            if is_newer and not _is_rolled_back(one):
                one.sightings.append(Gone(True))


class _Rewrite:
    """The parts of a batch that came after some others had gone."""

    def __init__(self, supplier, batch, beside_until):
        self.supplier, self.batch = supplier, batch
        self.paths = _by_path(one for one in supplier.deliveries if supplier.batch(one) == batch)
        self.new = [one for versions in self.paths.values() for one in versions if one.file.modified > beside_until]
        self.began = min((one.file.modified for one in self.new), default=0)
        self.renewed = [versions for versions in self.paths.values() if versions[-1] in self.new]
        self.dropped = [versions for versions in self.paths.values() if versions[-1].gone == Gone(False, beside_until)]

    def is_touch(self, delivery):
        """It has the bytes that its path had just before."""
        versions = [other for other in self.supplier.deliveries if other.file.name == delivery.file.name]
        versions.sort(key=lambda other: (other.file.modified, other.seen))
        return delivery is not versions[0] and versions[versions.index(delivery) - 1].file.text == delivery.file.text

    def left_no_old_part(self):
        copied = {one.file.name for one in self.supplier.deliveries if self.supplier.batch(one) == self.batch}
        old = [versions[-1] for versions in self.paths.values() if versions not in self.renewed]
        have_gone = all(one.gone and one.gone.beside_until < self.began for one in old)
        return have_gone and copied == self.supplier.paths(self.batch)

    def has_loaded(self):
        clean = {
            (one.file.name, one.file.text)
            for one in self.supplier.deliveries
            if self.supplier.outcome(one) == "load" and not one.file.bad and not one.retracted
        }
        loaded = [one for one in self.new if (one.file.name, one.file.text) in clean]
        return all(any(one in loaded for one in versions) for versions in self.renewed) and any(
            versions[-1] in loaded and versions[-1].file.rows for versions in self.renewed
        )

    def shown(self):
        """The dropped paths for which something shows a rewrite rather than a late part."""
        overwrote = any(versions[0] not in self.new and not self.is_touch(versions[-1]) for versions in self.renewed)
        return [versions for versions in self.dropped if overwrote or versions[-1].restated]


def _whole_rewrites(supplier):
    """Those that left no old part and have loaded. One that never loaded is made good by a later one that has."""
    gone = {(supplier.batch(one), one.gone.beside_until) for one in supplier.deliveries if one.gone}
    rewrites = [_Rewrite(supplier, batch, until) for batch, until in gone if until is not None]
    rewrites = [one for one in rewrites if one.dropped and one.left_no_old_part()]
    rewrites = [one for one in rewrites if not all(map(one.is_touch, one.new))]
    certain = [one for one in rewrites if one.has_loaded() and one.shown()]
    return [
        one
        for one in rewrites
        if one.has_loaded() or any(later.batch == one.batch and later.began >= one.began for later in certain)
    ]


def withdrawals(supplier):
    """Delivery -> "rolled back" or "dropped"."""
    if not supplier.rule.withdraw:
        return {}
    found, staying = {}, _by_path(supplier.deliveries)
    for one in filter(_is_rolled_back, supplier.deliveries):
        older = [other for other in staying.get(one.file.name, []) if other.file.modified <= one.file.modified]
        if any(supplier.outcome(other) == "load" and not other.retracted for other in older):
            found[one] = "rolled back"
    for rewrite in _whole_rewrites(supplier):
        found |= {one: "dropped" for versions in rewrite.shown() for one in versions}
    return found


def compare_keys(supplier):
    """What a run records at its end: the parts that have gone, and whose keys the new parts have sent again."""
    if not supplier.rule.withdraw:
        return
    statuses, doubtful = supplier.statuses(), {}

    def keys(deliveries, *wanted):
        read = [one for one in deliveries if statuses[one] in wanted and supplier.outcome(one) == "load"]
        return {supplier.rule.key_of(row) or row for one in read for row in one.file.rows}

    for rewrite in _whole_rewrites(supplier):
        _, old = doubtful.setdefault((rewrite.batch, rewrite.began), (rewrite.new, []))
        old += [one for versions in rewrite.dropped if versions not in rewrite.shown() for one in versions]
    for new, old in doubtful.values():
        old_keys, new_keys = keys(old, "loaded"), keys(new, "loaded", "superseded")
        if 2 * len(old_keys & new_keys) > min(len(old_keys), len(new_keys)):
            for one in old:
                one.restated_at.add(len(one.sightings))
