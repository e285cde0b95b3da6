"""The user's own SQL files, and what each of them reads."""

from contextlib import suppress
from pathlib import Path

import duckdb

from appendload.config import Config
from appendload.config.file import VIEW_SUFFIXES
from appendload.errors import UsageError
from appendload.rule import sql_error
from appendload.rule.parsing import References, references, statements, without_final_semicolon


def read_select(path: Path) -> str:
    """The one SELECT in a user's file."""
    try:
        found = statements(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, duckdb.Error) as error:
        raise UsageError(sql_error(error)) from None
    if [statement.type for statement in found] != [duckdb.StatementType.SELECT]:
        raise UsageError("it must hold exactly one SELECT.")
    return without_final_semicolon(found[0].query)


def sql_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.sql") if not path.name.startswith("."))


class OwnViews:
    """The files in `views/` beside the config. Names are kept in lower case, as SQL ignores case."""

    def __init__(self, config: Config) -> None:
        self._feeds = list(config.feeds)
        self.paths: dict[str, Path] = {}
        self.problems: dict[str, str] = {}
        """What is wrong with the files' names."""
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

    def used_by(self, sql: str) -> dict[str, str]:
        """The SELECT of each view that this SQL reads, directly or through others."""
        found: dict[str, str] = {}
        waiting = [sql]
        while waiting:
            read = references(waiting.pop()).names
            for view, path in self.paths.items():
                if view in read and view not in found:
                    with suppress(UsageError):
                        found[view] = read_select(path)
                        waiting.append(found[view])
        return found

    def references_of(self, sql: str) -> References:
        """All that this SQL reads, directly or through these views."""
        found = references(sql)
        for select in self.used_by(sql).values():
            found |= references(select)
        return found

    def feeds_read_by(self, sql: str) -> list[str]:
        """Directly or through these views. SQL that works out a table's name as it runs may read any feed."""
        read = self.references_of(sql)
        return [
            feed
            for feed in self._feeds
            if read.anything or any((feed + suffix).lower() in read.names for suffix in VIEW_SUFFIXES)
        ]
