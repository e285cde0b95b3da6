"""What a target is asked to do."""

from dataclasses import dataclass

from appendload.config import Config, Feed, Publication
from appendload.errors import DataError, UsageError
from appendload.ledger import Ledgers
from appendload.query import FindingsView, Session
from appendload.rule import name, names
from appendload.run.recording import refuse_if_outdated
from appendload.store import Lake
from appendload.text import counted


@dataclass(frozen=True)
class Request:
    config: Config
    lake: Lake
    name: str
    findings: FindingsView
    ledgers: Ledgers
    allow_empty: bool = False
    take_over: bool = False

    @property
    def wanted(self) -> Publication:
        return self.config.publish[self.name]

    @property
    def feed(self) -> Feed | None:
        """None if the view is not a feed's current rows."""
        return self.config.feeds.get(self.wanted.view)

    @property
    def key(self) -> list[str]:
        """Empty if neither the target nor its feed has one."""
        return list(self.wanted.key or (self.feed.row_key if self.feed and self.feed.key else ()))

    @property
    def query(self) -> str:
        """The rows to publish."""
        columns = names([*self.feed.columns, *self.feed.supplier_column]) if self.feed else "*"
        return f"select {columns} from {name(self.wanted.view)}"

    def open_session(self) -> Session:
        """Open it only after locking the target or reading its version, so that a later commit has later rows."""
        return Session(self.config, self.lake, findings=self.findings, ledger_of=self.ledgers.fresh)

    def command(self, option: str) -> str:
        """This publish again, with one more option."""
        given = {"--allow-empty": self.allow_empty, "--take-over": self.take_over}
        options = [known for known, is_given in given.items() if is_given or known == option]
        return self.config.command(" ".join(["publish", self.name, *options]))

    def refuse_if_outdated(self) -> None:
        """Call it just before the commit. Another host may have recorded a newer config since this publish began."""
        refuse_if_outdated(self.config, self.lake)

    def refuse_if_never_loaded(self, session: Session) -> None:
        """A renamed feed or a wrong lake gives no rows, and that must not read as a delete."""
        lake = self.lake.store.url
        if not self.lake.exists():
            raise UsageError(
                f"There is no lake at {lake} yet, so the target is left as it is. "
                "Check `lake` in the config, or run `appendload run` first."
            )
        if self.allow_empty:
            return
        for feed in session.own.feeds_read_by(self.query):
            if not any(delivery.status in ("loaded", "retracted") for delivery in session.feed(feed).deliveries):
                reader = "" if feed == self.wanted.view else f", which {self.wanted.view} reads,"
                raise DataError(
                    f"Feed {feed}{reader} has never loaded into {lake}, so the target is left as it is. "
                    f"Check the feed's name and `lake` in the config, or run `appendload run {feed}` first. "
                    f"To publish without its rows: {self.command('--allow-empty')}"
                )

    def refuse_to_empty(self, rows_there: int, rows_now: int) -> None:
        if rows_there and not rows_now and not self.allow_empty:
            raise DataError(
                f"{self.wanted.view} has no rows, so the target keeps its {counted(rows_there, 'row')}. "
                f"`appendload status` may show why. To empty the target: {self.command('--allow-empty')}"
            )
