"""Where a server is, and how to log in to it."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from appendload.config import Location
from appendload.errors import UsageError
from appendload.sources.base import SourceContext

TIMEOUT = 60


@dataclass(frozen=True)
class Login:
    scheme: str
    host: str
    port: int | None
    user: str | None
    password: str | None = field(repr=False)
    passphrase: str | None = field(repr=False)
    key_file: Path | None
    known_hosts: Path | None
    ca_file: Path | None

    @staticmethod
    def of(location: Location, context: SourceContext) -> "Login":
        try:
            address = urlsplit(location.scheme + location.bucket)
            host, port = address.hostname, address.port
        except ValueError:
            host = port = None
        if not host:
            raise UsageError(
                f"A source must be {location.scheme}user@host/path or {location.scheme}user@host:port/path."
            )
        user = unquote(address.username) if address.username else None
        files = map(context.local_path, (location.key_file, location.known_hosts, location.ca_file))
        return Login(location.scheme, host, port, user, location.password or None, location.passphrase or None, *files)

    def url(self, path: str = "") -> str:
        """For messages."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        below = path if path.startswith("/") else f"/~/{path}" if path else ""
        return f"{self.scheme}{host}{f':{self.port}' if self.port else ''}{below}"
