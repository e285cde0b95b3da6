"""Each matching attachment from a trusted sender is a file."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from appendload import hashes, times
from appendload.config import DEFAULT_SUPPLIER, Contract, Feed
from appendload.config.patterns import SUPPLIER, glob_regex, name_regex
from appendload.errors import UsageError
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import RefusedEntry
from appendload.ledger.suppliers import copies_by_supplier
from appendload.sources.base import Fetched, NotCopied, Plan, Source, SourceContext, SourceFile
from appendload.sources.download import Download
from appendload.sources.login import Login
from appendload.sources.mail.mailbox import Attachment, Mail, Mailbox
from appendload.sources.mail.senders import domains_of_several_senders, is_authentic, sender_of, supplier_of
from appendload.sources.versions import unseen_versions
from appendload.text import counted, shown, some

_UNVOUCHED = (
    "the mail server's topmost Authentication-Results header does not vouch for the sender, so it may be forged. "
    "If it is true, have their domain set up SPF or DKIM, and have it sent again. Either way, accept this then."
)
_SEVERAL = (
    "its message has several attachments, and each would count as a whole snapshot. If they are parts of one, set "
    'received_at = "%Y-%m-%dT%H%M%S%z". Otherwise narrow the glob in source.'
)


@dataclass(frozen=True)
class _Listed:
    attachment: Attachment
    sent_as: str
    """A hash of what the sender wrote. Two copies of one message share it. It is "" without a Message-ID."""


def _sent_as(mail: Mail, sender: str, attachment: Attachment) -> str:
    """It outlasts a renumbering, and a move to another server."""
    named = [" ".join(str(mail.headers.get(name, "")).split()) for name in ("Message-ID", "Date")]
    return hashes.of_value([sender, *named, attachment.part, attachment.name, attachment.size], 20)


def _folders_of(attachment: Attachment, mail: Mail, contract: Contract, in_second: int, in_message: int) -> list[str]:
    """What keeps it from replacing other files. The counts are of earlier attachments with the same name."""
    if contract.timed_by_path and contract.path_time(attachment.name, attachment.name):
        return [str(in_message + 1)] if in_message else []  # A later message may replace it.
    # A name with no time in it comes every day.
    return [f"{mail.received:%Y-%m-%dT%H%M%SZ}{f'-{in_second + 1}' if in_second else ''}"]


def _refusal(supplier: str | None, received: datetime, attachment: Attachment, why: str) -> RefusedEntry:
    return RefusedEntry(
        kind="refused", of_supplier=supplier, modified_at=times.iso(received), file=attachment.name, reason=why
    )


class MailSource(Source):
    """A message that is deleted or moved withdraws nothing, since that is our own people's tidying."""

    fetches_on_workers = False
    plans_from_listing = True

    def __init__(self, feed: Feed, context: SourceContext) -> None:
        super().__init__(feed, context)
        if not self.location.senders:
            raise UsageError('A mailbox needs the senders that you trust: senders = ["ann@acme.com", "*@bolt.com"].')
        if (self.location.password is None) == (self.location.token is None):
            raise UsageError('A mailbox needs either password = "${NAME}" or token = "${NAME}" beside its url.')
        folder, slash, glob = self.location.path.rpartition("/")
        folder, glob = (folder, glob) if slash and glob != "{supplier}" else (self.location.path, "")
        self._names_suppliers = bool(SUPPLIER.search(folder))
        may_clash = feed.of(context.owner).contract.timed_by_path and not self._names_suppliers
        if may_clash and (domains := domains_of_several_senders(self.location.senders)):
            raise UsageError(
                f"Files of one name from {some(domains)} would replace each other. Put {{supplier}} in the url. "
                'Or, if they are one supplier, say so: senders = { acme = ["*@acme.com", "*@acme.org"] }.'
            )
        self._folder = folder.removesuffix("/{supplier}")
        self._glob = glob or "*"
        self._matches = re.compile(glob_regex(self._glob), re.IGNORECASE).fullmatch
        self._unvouched: list[RefusedEntry] = []
        """The messages of the last listing that claim to be from a trusted sender, and may not be."""
        self._mailbox = Mailbox(Login.of(self.location, context), self.location.token, self._folder)

    def list_files(self) -> list[SourceFile]:
        return self._files(with_folders=True)

    def list_without_ledger(self, sample: bool = False) -> list[SourceFile]:
        return self._files(with_folders=not sample)

    def _trusted(self) -> Iterator[tuple[Mail, str, str]]:
        """The messages that have a matching attachment, each with its sender and that sender's name as a supplier."""
        strangers, doubted, self._unvouched = list[str](), list[str](), []
        for mail in self._mailbox.list():
            mail = replace(mail, attachments=[part for part in mail.attachments if self._matches(part.name)])
            if not mail.attachments:
                continue
            if not (sender := sender_of(mail.headers)) or not (name := supplier_of(sender, self.location.senders)):
                strangers.append(sender or "no one address")
            elif self.location.trust_from_line or is_authentic(sender, mail.headers):
                yield mail, sender, name
            else:
                doubted.append(f"{sender} on {mail.received:%Y-%m-%d}")
                supplier = self._supplier(name)
                wanted = [part for part in mail.attachments if not self.feed.of(supplier).source.excludes(part.name)]
                self._unvouched += [_refusal(supplier, mail.received, part, _UNVOUCHED) for part in wanted[:1]]
        for refused, why in ((strangers, "source.senders does not list them."), (doubted, _UNVOUCHED)):
            if refused:
                newest = some(map(shown, dict.fromkeys(reversed(refused))))
                self.context.warn(f"{counted(len(refused), 'message')} left out, from {newest}: {why}")

    def _files(self, with_folders: bool) -> list[SourceFile]:
        found, same_path, same_message = list[SourceFile](), Counter[object](), Counter[object]()
        for mail, sender, name in self._trusted():
            supplier, in_message = self._supplier(name), Counter[str]()
            own = self.feed.of(supplier)
            for attachment in mail.attachments if self.context.owner or not own.has_own_source else ():
                earlier = same_path[supplier, mail.received, attachment.name]
                same_path[supplier, mail.received, attachment.name] += 1
                folders = [name] if self._names_suppliers else []
                if with_folders:
                    folders += _folders_of(attachment, mail, own.contract, earlier, in_message[attachment.name])
                in_message[attachment.name] += 1
                if own.source.excludes(file := "/".join([*folders, attachment.name])):
                    continue
                sent_as, key = _sent_as(mail, sender, attachment), f"{self._folder}/{file}"
                came = sent_as, times.iso(mail.received)
                delivery = hashes.of_value([*came, same_message[came], self.context.owner], 20)
                same_message[came] += 1
                listed = _Listed(attachment, sent_as if "Message-ID" in mail.headers else "")
                found.append(SourceFile(delivery, file, key, mail.received, attachment.size, earlier, listed, supplier))
        if not found:
            self.context.warn(
                f"the folder {shown(self._folder, 200)} has no attachment like {shown(self._glob, 200)} "
                "from a trusted sender."
            )
        return found

    def _supplier(self, name: str) -> str | None:
        if self.context.owner or not self.feed.has_suppliers:
            return self.context.owner
        return self.feed.name_today(name if self._names_suppliers else DEFAULT_SUPPLIER)

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        copied, unseen = copies_by_supplier(ledger, self.feed), []
        known = {entry["delivery"] for entry in ledger.of_kind("delivery")}
        again = set(self._duplicates([file for file in listed if file.delivery not in known], ledger))
        for supplier in dict.fromkeys(file.supplier for file in listed):
            own = [file for file in listed if file.supplier == supplier and file.delivery not in again]
            versions = unseen_versions(own, copied.get(supplier, []), self.context.warn)
            unseen += [file for file in versions if file.delivery not in known]
        parts = self._parts_of_snapshots(listed, unseen)
        unseen = [file for file in unseen if file not in parts]
        to_fetch = [file for file in unseen if asked.has(self.feed, file.supplier, file.file, self.received_at(file))]
        refused = [_refusal(part.supplier, part.modified, part.handle.attachment, _SEVERAL) for part in parts]
        if parts:
            self.context.warn(f"{some((part.file for part in parts), 3)} left out: {_SEVERAL}")
        suppliers = {file.supplier for file in listed if file.supplier}
        return Plan(unseen, to_fetch, asked, suppliers=suppliers, refused=[*self._unvouched, *refused])

    def _parts_of_snapshots(self, listed: list[SourceFile], unseen: list[SourceFile]) -> list[SourceFile]:
        """Those that came in one message, and would each delete the rows of the others."""
        snapshots = [file for file in listed if self._is_snapshot_by_itself(file)]
        in_message = Counter(file.handle.attachment.uid for file in snapshots)
        parts = {file.delivery for file in snapshots if in_message[file.handle.attachment.uid] > 1}
        return [file for file in unseen if file.delivery in parts]

    def _is_snapshot_by_itself(self, file: SourceFile) -> bool:
        own = self.feed.of(file.supplier)
        if own.contract.timed_by_path or own.rule.scope:
            return False
        glob = own.rule.snapshots
        return own.rule.mode == "snapshot" or bool(glob and re.fullmatch(name_regex(glob), file.file))

    def _duplicates(self, unseen: list[SourceFile], ledger: Ledger) -> Iterator[str]:
        """The ids of those whose message had come already.

        A program may give all its messages one id, so the bytes must also be those that were last sent under it.
        """
        sent: dict[str, set[tuple[str, str]]] = defaultdict(set)  # When each was received, and its SHA-256.
        for copy in ledger.of_kind("delivery"):
            sent[copy.get("etag", "")].add((copy["modified_at"], copy["sha256"]))
        among_unseen = Counter(file.handle.sent_as for file in unseen)
        for file in unseen:
            listed: _Listed = file.handle
            others = sent[listed.sent_as]
            may_have_come = listed.sent_as and (others or among_unseen[listed.sent_as] > 1)
            if not may_have_come or (content := self._mailbox.read(listed.attachment)) is None:
                continue
            received, sha256 = times.iso(file.modified), hashlib.sha256(content).hexdigest()
            moments = sorted(moment for moment, _ in others) or [received]
            last = max((moment for moment in moments if moment <= received), default=moments[0])
            if (last, sha256) in others:
                yield file.delivery
            else:
                others.add((received, sha256))

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        listed: _Listed = wanted.handle
        if (content := self._mailbox.read(listed.attachment)) is None:
            raise NotCopied("its message was moved after it was listed, so it is left for the next run.")
        with Download(target) as copy:
            copy.write(content)
        return Fetched(target, copy.sha256, wanted.modified, wanted.facts(etag=listed.sent_as))

    def close(self) -> None:
        self._mailbox.close()
