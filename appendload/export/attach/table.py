"""A published table, as the engines need to know it."""

from dataclasses import dataclass

from appendload.config import Location
from appendload.text import printable


@dataclass(frozen=True)
class PublishedTable:
    name: str
    format: str
    """Either iceberg or delta."""
    location: Location
    url: str
    """With no final `/`. A folder's starts with `file://`."""
    metadata_file: str | None
    """The name of Iceberg's current one, in `metadata/`."""
    catalog_type: str | None
    catalog_table: tuple[str, str] | None
    """Its namespace and name in that catalog."""

    @property
    def path_in_bucket(self) -> str:
        return "/".join(self.url.split("/")[3:])


class CannotAttach(Exception):
    """This engine cannot attach this table. The text says what to do."""


def comment(text: str) -> str:
    return f"-- {printable(text)}"


def backslashed(text: str, quote: str = "'") -> str:
    """Quoted for an engine in which a backslash escapes."""
    for character, escape in (("\\", "\\\\"), (quote, f"\\{quote}"), ("\n", "\\n"), ("\r", "\\r")):
        text = text.replace(character, escape)
    return f"{quote}{text}{quote}"
