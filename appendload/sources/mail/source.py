"""Each matching attachment from a trusted sender is a file."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from appendload import hashes, times
from appendload.config import DEFAULT_SUPPLIER, Feed
from appendload.config.patterns import SUPPLIER, glob_regex
from appendload.errors import UsageError
from appendload.ledger import Ledger, Selection
from appendload.ledger.suppliers import copies_by_supplier
from appendload.sources.base import Fetched, NotCopied, Plan, Source, SourceContext, SourceFile
from appendload.sources.download import Download
from appendload.sources.login import Login
from appendload.sources.mail.mailbox import Attachment, Mail, Mailbox
from appendload.sources.mail.senders import is_authentic, sender_of, supplier_of
from appendload.sources.versions import unseen_versions
from appendload.text import counted, shown, some


@dataclass(frozen=True)
class _Listed:
    attachment: Attachment
    sent_as: str
    """A hash of what the sender wrote. Two copies of one message share it. It is "" without a Message-ID."""


def _sent_as(mail: Mail, sender: str, attachment: Attachment) -> str:
    """It outlasts a renumbering, and a move to another server."""
    named = [" ".join(str(mail.headers.get(name, "")).split()) for name in ("Message-ID", "Date")]
    return hashes.of_value([sender, *named, attachment.part, attachment.name, attachment.size], 20)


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
        self._folder = folder.removesuffix("/{supplier}")
        self._matches = re.compile(glob_regex(glob or "*"), re.IGNORECASE).fullmatch
        self._mailbox = Mailbox(Login.of(self.location, context), self.location.token, self._folder)

    def list_files(self) -> list[SourceFile]:
        return self._files(with_folders=True)

    def list_without_ledger(self, sample: bool = False) -> list[SourceFile]:
        return self._files(with_folders=not sample)

    def _trusted(self) -> Iterator[tuple[Mail, str, str]]:
        """The messages that have a matching attachment, each with its sender and that sender's name as a supplier."""
        strangers, doubted = list[str](), list[str]()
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
        for refused, why in (
            (strangers, "source.senders does not list them"),
            (doubted, "the mail server does not vouch for them in Authentication-Results, so they may be forged"),
        ):
            if refused:
                newest = some(map(shown, dict.fromkeys(reversed(refused))))
                self.context.warn(f"{counted(len(refused), 'message')} left out, from {newest}: {why}.")

    def _files(self, with_folders: bool) -> list[SourceFile]:
        found, same_path, same_message = list[SourceFile](), Counter[object](), Counter[object]()
        for mail, sender, name in self._trusted():
            supplier = self._supplier(name)
            own = self.feed.of(supplier)
            for attachment in mail.attachments if self.context.owner or not own.has_own_source else ():
                earlier = same_path[supplier, mail.received, attachment.name]
                same_path[supplier, mail.received, attachment.name] += 1
                # A name with no time in it comes every day. In a folder of its own, it replaces no earlier file.
                moment = f"{mail.received:%Y-%m-%dT%H%M%SZ}{f'-{earlier + 1}' if earlier else ''}/"
                is_timed = own.contract.timed_by_path and own.contract.path_time(attachment.name, attachment.name)
                file = f"{name}/" if self._names_suppliers else ""
                file += (moment if with_folders and not is_timed else "") + attachment.name
                if own.source.excludes(file):
                    continue
                sent_as, key = _sent_as(mail, sender, attachment), f"{self._folder}/{file}"
                came = sent_as, times.iso(mail.received)
                delivery = hashes.of_value([*came, same_message[came], self.context.owner], 20)
                same_message[came] += 1
                listed = _Listed(attachment, sent_as if "Message-ID" in mail.headers else "")
                found.append(SourceFile(delivery, file, key, mail.received, attachment.size, earlier, listed, supplier))
        if not found:
            self.context.warn(f"source {shown(self.location.url, 200)} matches no attachment from a trusted sender.")
        return found

    def _supplier(self, name: str) -> str | None:
        if self.context.owner or not self.feed.has_suppliers:
            return self.context.owner
        return self.feed.name_today(name if self._names_suppliers else DEFAULT_SUPPLIER)

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        copied, unseen = copies_by_supplier(ledger, self.feed), []
        known = {entry["delivery"] for entry in ledger.of_kind("delivery")}
        again = set(self._came_again([file for file in listed if file.delivery not in known], ledger))
        for supplier in dict.fromkeys(file.supplier for file in listed):
            own = [file for file in listed if file.supplier == supplier and file.delivery not in again]
            versions = unseen_versions(own, copied.get(supplier, []), self.context.warn)
            unseen += [file for file in versions if file.delivery not in known]
        to_fetch = [file for file in unseen if asked.has(self.feed, file.supplier, file.file, self.received_at(file))]
        return Plan(unseen, to_fetch, asked, suppliers={file.supplier for file in listed if file.supplier})

    def _came_again(self, unseen: list[SourceFile], ledger: Ledger) -> Iterator[str]:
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
