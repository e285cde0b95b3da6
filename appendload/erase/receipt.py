"""The receipt of an erasure. It names files, rows and objects, and never a value."""

from collections.abc import Iterator

from appendload.config import Config
from appendload.erase.sweep import Search, Swept
from appendload.redact.search import name_has_value
from appendload.results import ErasedFile, Erasure, Mention, UnreadableFile
from appendload.sources.server.kept import places_to_keep
from appendload.text import counted, some


def receipt(
    config: Config, search: Search, done: Swept, requests: int, unmatched: list[int], keys: int, dry_run: bool
) -> Erasure:
    erased = sorted(done.erased, key=lambda erased: (erased.of.lineage.file, erased.of.lineage.delivery))
    mentions = {
        (record.of.lineage.file, *place): record for record in erased if record.of.entries for place in record.mentions
    }
    return Erasure(
        feed=search.ledger.feed_name,
        dry_run=dry_run,
        finished=not (dry_run or done.unreadable or done.removal.refused),
        requests=requests,
        unmatched=unmatched,
        keys=keys,
        rewritten=[
            ErasedFile(
                file=record.of.lineage.file,
                delivery=record.of.lineage.delivery,
                supplier=record.of.lineage.supplier,
                parts=sorted(record.parts if record.of.entries else {"leftover"}),
                rows=record.rows,
                rejected_rows=record.rejected_rows,
                raw_records=record.raw_records,
            )
            for record in erased
            if record.parts
        ],
        removed_objects=done.removal.objects,
        mentions=[
            Mention(file=file, delivery=erased.of.lineage.delivery, row=row, line=line)
            for (file, row, line), erased in sorted(mentions.items(), key=lambda pair: pair[0])
        ],
        unreadable=[
            UnreadableFile(file=erased.of.lineage.file, delivery=delivery, reason=erased.unreadable or "")
            for delivery, erased in sorted(done.unreadable.items())
        ],
        not_removed={search.lake.store.url + key: why for key, why in sorted(done.removal.refused.items())},
        beyond_reach=list(_beyond_reach(config, search, done)),
    )


def _beyond_reach(config: Config, search: Search, done: Swept) -> Iterator[str]:
    name, feed = search.ledger.feed_name, search.feed
    originals = "table" if feed.source.is_database else "files, in its bucket or folder"
    yield f"The supplier's own {originals}. Ask the supplier."
    for folder in (folder for folder in places_to_keep(config.folder) if any(folder.glob("kept-*/*.json"))):
        yield f"Files in {folder} that a server gave only once. Run their feed to clear them."
    yield "Backups and replicas of the lake, and any exported file or log."
    yield "Copies that jobs keep from `changes`. Their next call exits 1, and tells them to start again."
    if config.publish:
        yield f"The publish targets ({some(config.publish)}), until you run: appendload publish"
    if any(publication.database for publication in config.publish.values()):
        yield "A target database's free space, logs and backups, even after that."
    if others := [other for other in config.feeds if other != name]:
        yield f"The other feeds ({some(others)}). Erase from each that has the person."
    if search.lake.store.root is None:
        yield "Other machines' caches of the lake, until they next connect."
    if done.versions_unknown:
        yield "Old versions, if the bucket keeps any. Get s3:ListBucketVersions, then run again with --resume."
    matcher = search.erasures.matcher(None)
    paths = (copy["source_key"].split("/") for copy in search.ledger.of_kind("delivery") if matcher.phrases)
    if named := sum(any(name_has_value(part, matcher) for part in path) for path in paths):
        yield f"The names of {counted(named, 'file')}, which have an erased value in them."
    kept = {column for supplier in (None, *feed.suppliers) for column in search.erasures.kept_columns(supplier)}
    if kept:
        yield f"The erased rows' values of {some(sorted(kept))}, which say what their batches cover."
