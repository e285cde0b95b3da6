"""A database's URL, which may hold a password."""

import re
from pathlib import Path
from urllib.parse import unquote

from appendload.config.variables import expand
from appendload.errors import StoreError, UsageError
from appendload.text import printable

_OTHER_NAMES = {"postgres": "postgresql", "mariadb": "mysql"}
_PRODUCTS = {"postgresql": "PostgreSQL", "mysql": "MySQL"}


class DatabaseAddress:
    def __init__(self, setting: str, folder: Path, forms: list[str]) -> None:
        """`forms` show how each kind of URL that is allowed here is written. One with `:///` is a file."""
        scheme, _, rest = expand(setting).partition("://")
        self.kind = _OTHER_NAMES.get(kind := scheme.partition("+")[0], kind)
        form = next((form for form in forms if form.startswith(f"{self.kind}://")), None)
        if not form or (":///" in form and not re.match("/.", rest)):
            raise UsageError(f"database must be {' or '.join(forms)}.")
        self.url = f"{self.kind}://{rest}"
        self.folder, self.path = folder, folder / rest[1:]
        passwords = [rest.rpartition("@")[0].partition(":")[2], *re.findall("password=([^&]*)", rest)]
        # A password with an unescaped @ or / is cut up by the driver, which then quotes a piece as the host or port.
        whole = {*passwords, *map(unquote, passwords)}
        self._secrets = {*whole, *(piece for text in whole for piece in re.split("[@/:?#&=,]", text))} - {""}
        self.name = str(self.path) if ":///" in form else _PRODUCTS.get(self.kind, self.kind)

    def mistake(self, error: BaseException) -> UsageError:
        return UsageError(f"{self.safe_message(error)} Correct the config, or the table.")

    def outage(self, error: BaseException) -> StoreError:
        return StoreError(f"{self.safe_message(error)} Nothing was changed: run again once that is mended.")

    def safe_message(self, error: BaseException) -> str:
        """A driver's message on one line, safe to print."""
        text = " ".join(re.split(r"\n+(?:LINE \d|Query was)", str(error))[0].split())
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = re.sub(re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return printable(f"{self.name}: {re.sub(r'^[A-Z_]+: (.libpq. )?', '', text).rstrip('.')}.")
