"""The user's own `views/*.sql`. A broken one is named, and takes down only those that use it."""

import re
from collections.abc import Callable
from pathlib import Path

import duckdb

from appendload.config import Config
from appendload.errors import UsageError
from appendload.rule import name, sql_error

_UNKNOWN_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')


def read_select(path: Path) -> str:
    """The one SELECT in a user's file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        statements = duckdb.extract_statements(text)
    except (OSError, UnicodeError, duckdb.Error) as error:
        raise UsageError(sql_error(error)) from None
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise UsageError("it must hold exactly one SELECT.")
    return re.sub(r";(\s|--[^\n']*)*\Z", "", statements[0].query.strip())


def sql_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.sql") if not path.name.startswith("."))


class OwnViews:
    """`prepare` makes the feeds' views that some SQL may use, and `built` gives a materialized table's SELECT.

    Names are kept in lower case, as SQL ignores case.
    """

    def __init__(
        self,
        config: Config,
        db: duckdb.DuckDBPyConnection,
        prepare: Callable[[str], None],
        built: Callable[[str], str | None],
    ) -> None:
        self._db, self._prepare, self._built = db, prepare, built
        self.paths: dict[str, Path] = {}
        self.problems: dict[str, str] = {}
        self.made: dict[str, str] = {}
        """Each working view's SELECT, in an order in which they can be created."""
        taken = {view.lower() for view in config.built_in_views}
        for path in sql_files(config.folder / "views"):
            if path.stem.lower() in taken:
                self.problems[path.name] = f"views/{path.name} is left out: another view has that name. Rename it."
            else:
                self.paths[path.stem.lower()] = path
                taken.add(path.stem.lower())
        for table in config.tables:
            if table.lower() not in self.paths:
                self.problems[table.lower()] = f"[tables.{table}] needs its SELECT in views/{table}.sql."

    def make(self, view: str, users: tuple[str, ...] = ()) -> None:
        """Create the view, and first those that it uses. `users` are the views that are waiting for it."""
        if view in self.made or view in self.problems:
            return
        try:
            select = self._built(view) or read_select(self.paths[view])
            self._prepare(select)
            self._create(view, select, (*users, view))
            self.made[view] = select
        except UsageError as error:
            self.problems[view] = f"views/{self.paths[view].name} is broken: {error}"

    def _create(self, view: str, select: str, chain: tuple[str, ...]) -> None:
        # DuckDB names each view that is missing, which is surer than any reading of the SQL by us.
        while True:
            try:
                self._db.execute(f"create view {name(self.paths[view].stem)} as\n{select}")
                return
            except duckdb.Error as error:
                unknown = _UNKNOWN_TABLE.search(str(error))
                needed = unknown[1].lower() if unknown else ""
                if needed not in self.paths or needed in self.made:
                    raise UsageError(sql_error(error)) from None
            if needed in chain:
                raise UsageError(f"it is in a cycle: {' -> '.join([*chain[chain.index(needed) :], needed])}.")
            self.make(needed, chain)
            if needed in self.problems:
                raise UsageError(f"it uses {needed}, and {self.problems[needed]}")
