"""Files behind a URL. A web server cannot be listed, so each file is asked for, and compared by its bytes."""

import shutil
import tempfile
import threading
import uuid
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from appendload import hashes, times
from appendload.config import Feed, web_url
from appendload.errors import StoreError
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import AnswersEntry
from appendload.parallel import each
from appendload.scratch import scratch_folder
from appendload.sources.base import Fetched, NotCopied, Plan, Source, SourceContext, SourceFile
from appendload.sources.versions import SEQUENCE_STEP
from appendload.sources.web.client import Body, Forbidden, Validators, WebClient
from appendload.sources.web.history import History, is_final
from appendload.sources.web.pages import Page, address_of, pages
from appendload.store.base import Missing
from appendload.store.folder import disk_errors
from appendload.text import counted, of_supplier, some

_KEPT_BYTES = 1 << 30  # New files wait in scratch space up to this size in all. The others are downloaded twice.
_GIVE_UP_AFTER = 5
_MOST_ERRORS = 10
_SAMPLED_DAYS = 60


@dataclass(frozen=True)
class _Answer:
    """With no `body` and no `error`, the server said that the file is the one that we have."""

    page: Page
    body: Body | None = None
    kept: Path | None = None
    error: StoreError | None = None

    @property
    def is_absent_day(self) -> bool:
        return isinstance(self.error, Missing) and bool(self.page.final_at)


class WebSource(Source):
    fetches_on_workers = False

    def __init__(self, feed: Feed, context: SourceContext) -> None:
        super().__init__(feed, context)
        self._began = times.now()
        every_page = pages(feed, context.owner, context.environment)
        self._pages = [page for page in every_page if not feed.of(page.supplier).source.excludes(page.file)]
        ca_file = context.local_path(self.location.ca_file)
        self._client = WebClient(self.location.headers, ca_file, self.location.connections)
        self._cleanup, self._lock, self._kept_bytes = ExitStack(), threading.Lock(), 0
        self._failures: dict[str | None, int] = defaultdict(int)
        self._cleanup.callback(self._client.close)
        with disk_errors(temporary := Path(tempfile.gettempdir())):
            self._scratch = self._cleanup.enter_context(scratch_folder(temporary))

    def close(self) -> None:
        self._cleanup.close()

    def list_files(self) -> list[SourceFile]:
        return []  # What to ask for depends on the ledger, so `plan` decides it.

    def list_without_ledger(self, sample: bool = False) -> list[SourceFile]:
        plan = self._plan(self._pages[-_SAMPLED_DAYS:] if sample else self._pages, History(None, self.feed), False)
        if plan.errors:
            raise StoreError(plan.errors[0])
        return plan.unseen

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        """`full` asks for every file again, with no condition."""
        history = History(ledger, self.feed)
        wanted = [page for page in self._pages if self._may_be_in(asked, page) and (full or not history.is_final(page))]
        plan = self._plan(wanted, history, full)
        to_fetch = [
            file for file in plan.unseen if asked.has(self.feed, file.supplier, file.file, self.received_at(file))
        ]
        suppliers = {page.supplier for page in self._pages if page.supplier}
        return replace(plan, to_fetch=to_fetch, to_load=asked, suppliers=suppliers)

    def _may_be_in(self, asked: Selection, page: Page) -> bool:
        contract = self.feed.of(page.supplier).contract
        if contract.timed_by_path and (moment := contract.path_time(page.file, page.file)):
            return asked.has(self.feed, page.supplier, page.file, moment)
        return replace(asked, since=None, until=None).has(self.feed, page.supplier, page.file, self._began)

    def _plan(self, wanted: list[Page], history: History, full: bool) -> Plan:
        def ask(page: Page) -> _Answer | None:
            return self._ask(page, Validators() if full else history.validators(page), history)

        # From both ends in turn, so that days at one end that always fail cannot make a run give up on the others.
        in_turn = sorted(range(len(wanted)), key=lambda place: min(place, len(wanted) - 1 - place))
        found = filter(None, each(ask, [wanted[place] for place in in_turn], self.location.connections))
        answers = sorted(found, key=lambda answer: (answer.page.final_at or self._began, answer.page.file))
        answers = self._with_absent_days(answers, history)
        absent = [answer for answer in answers if answer.is_absent_day]
        errors = [
            f"{'' if self.context.owner else of_supplier(answer.page.supplier)}{answer.error}"
            for answer in answers
            if answer.error and not answer.is_absent_day
        ]
        if len(errors) > _MOST_ERRORS:
            errors[_MOST_ERRORS:] = [f"{counted(len(errors) - _MOST_ERRORS, 'more file')} could not be fetched."]
        if left := len(wanted) - len(answers):
            errors.append(f"{counted(left, 'more file')} will be asked for by the next run.")
        self._warn_of(absent, history, is_all=len(absent) == len(wanted))
        unseen = [
            self._as_file(answer, answer.body, history)
            for answer in answers
            if answer.body and self._is_new(answer, history)
        ]
        return Plan(unseen, unseen, None, answers=self._to_remember(answers, absent, history), errors=errors)

    def _with_absent_days(self, answers: list[_Answer], history: History) -> list[_Answer]:
        """A day that is forbidden counts as absent, if the server still gives that supplier's file of another day."""
        forbidden = [answer.page for answer in answers if isinstance(answer.error, Forbidden) and answer.page.final_at]
        suppliers = {page.supplier for page in forbidden}
        served = {supplier for supplier in suppliers if self._is_still_let_in(supplier, answers, history)}
        absent = {page.file for page in forbidden if page.supplier in served}
        if last := [page.file for page in forbidden if page.file in absent and is_final(page, self._began)]:
            self.context.warn(
                f"the server answers 403 for {some(last)}, which is taken for no file. `run --full` asks again."
            )
        return [
            replace(answer, error=Missing(str(answer.error))) if answer.page.file in absent else answer
            for answer in answers
        ]

    def _is_still_let_in(self, supplier: str | None, answers: list[_Answer], history: History) -> bool:
        """It asks once more, since a quota may have run out or a token expired after the files that did come."""
        given = [answer.page for answer in answers if not answer.error]
        known = [page for page in (*filter(history.last, self._pages), *given) if page.supplier == supplier]
        probe = self._ask(known[-1], history.validators(known[-1]), history) if known else None
        return bool(probe and not probe.error)

    def _ask(self, page: Page, known: Validators, history: History) -> _Answer | None:
        """None if the server has failed too often to go on."""
        if self._failures[page.supplier] >= _GIVE_UP_AFTER:
            return None
        target = self._scratch / uuid.uuid4().hex
        try:
            answer = _Answer(page, self._client.get(page.address, known, target))
            self._failures[page.supplier] = 0
        except StoreError as error:
            answer = _Answer(page, error=error)
            self._failures[page.supplier] += not isinstance(error, Missing | Forbidden)
        with self._lock:
            if answer.body and self._is_new(answer, history) and self._kept_bytes < _KEPT_BYTES:
                self._kept_bytes += answer.body.size
                return replace(answer, kept=target)
        target.unlink(missing_ok=True)
        return answer

    def _is_new(self, answer: _Answer, history: History) -> bool:
        last = history.last(answer.page)
        return bool(answer.body and not (last and last["sha256"] == answer.body.sha256))

    def _warn_of(self, absent: list[_Answer], history: History, is_all: bool) -> None:
        if gone := [answer.page.file for answer in absent if history.last(answer.page)]:
            self.context.warn(f"the server no longer has {some(gone)}. The rows stay. To take them out, retract it.")
        elif is_all and (absent or not self._pages):
            asked = f"such as {absent[-1].page.address.shown}" if absent else "since first_date is in the future"
            self.context.warn(f"source has none of the files that were asked for, {asked}.")

    def _as_file(self, answer: _Answer, body: Body, history: History) -> SourceFile:
        """It ranks after the version before it, whatever the server's clock says. Racers give it the same id."""
        page, last = answer.page, history.last(answer.page)
        floor = datetime.fromisoformat(last["modified_at"]) if last else None
        is_believable = body.modified and body.modified <= body.answered and not (floor and body.modified <= floor)
        modified = body.modified if body.modified and is_believable else max(body.answered, floor or body.answered)
        sequence = (last["sequence"] if last and modified == floor else 0) + SEQUENCE_STEP
        delivery = hashes.of_value([page.file, body.sha256, last and last["delivery"], page.supplier], 20)
        source_key = last["source_key"] if last else page.file
        return SourceFile(delivery, page.file, source_key, modified, body.size, sequence, answer, page.supplier)

    def _to_remember(self, answers: list[_Answer], absent: list[_Answer], history: History) -> list[AnswersEntry]:
        """What spares later runs a request or a download. A wrong url or token can make every day look absent."""
        unchanged = [answer for answer in answers if not answer.error and not self._is_new(answer, history)]
        is_reached = {answer.page.supplier for answer in answers if not answer.error}
        final: dict[str, list[str]] = defaultdict(list)
        for page in (answer.page for answer in (*unchanged, *absent)):
            if page.supplier in is_reached and is_final(page, self._began) and not history.is_final(page):
                final[page.supplier or ""].append(page.file)
        validators = {}
        for answer in unchanged:
            last, new = history.last(answer.page), answer.body and answer.body.validators
            is_news = new and new.conditions and new != history.validators(answer.page)
            if last and new and is_news and self._client.confirms(answer.page.address, new):
                validators[last["delivery"]] = list(new)
        entry = AnswersEntry(kind="answers", asked_at=times.iso(self._began), validators=validators, final=dict(final))
        return [entry] if validators or final else []

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        answer: _Answer = wanted.handle
        assert answer.body
        if answer.kept and answer.kept.exists():
            with disk_errors(target):
                shutil.move(answer.kept, target)
        elif not self._is_still_served(answer.page, answer.body, target):
            raise NotCopied("it changed or vanished after it was first asked for, so it is left for the next run.")
        facts = wanted.facts(answer.body.validators.etag)
        facts["last_modified"], facts["asked_at"] = answer.body.validators.last_modified, times.iso(self._began)
        return Fetched(target, answer.body.sha256, wanted.modified, facts)

    def _is_still_served(self, page: Page, body: Body, target: Path) -> bool:
        try:
            again = self._client.get(page.address, Validators(), target)
        except Missing:
            return False
        return bool(again and again.sha256 == body.sha256)

    def download_url(self, target: Path) -> None:
        url = self.location.url
        self._client.get(address_of(url, web_url.file_template(url)), Validators(), target)
