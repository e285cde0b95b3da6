"""One folder of a mailbox, over IMAP with TLS. It is opened read-only, so not even a flag changes."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import Message
from email.utils import collapse_rfc2231_value, decode_params, unquote
from typing import Any, TypeVar

from appendload.errors import StoreError, extra
from appendload.parallel import stop_if_asked
from appendload.sources.login import TIMEOUT, Login
from appendload.sources.tls import not_trusted, verifying_context
from appendload.store.base import Denied, Missing, Transient
from appendload.store.retrying import retried
from appendload.text import shown, some

with extra("mail"):
    from imapclient import IMAPClient
    from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

Result = TypeVar("Result")
_HEADERS = "BODY.PEEK[HEADER.FIELDS (FROM DATE MESSAGE-ID AUTHENTICATION-RESULTS)]"
_MESSAGES_AT_ONCE = 500


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    """As it is encoded."""
    encoding: str
    part: str
    uid: int
    numbering: int
    """The folder's UIDVALIDITY. Under another, `uid` means another message."""


@dataclass(frozen=True)
class Mail:
    headers: Message
    received: datetime
    attachments: list[Attachment]


def _file_name(parameters: Any, wanted: str) -> str | None:
    """It may be split and encoded as RFC 2231 says, or encoded as a header is. It stays one name, with no folder."""
    texts = [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in parameters or ()]
    pairs = [(name.lower(), value) for name, value in zip(texts[::2], texts[1::2], strict=False)]
    pairs = [(name, value) for name, value in pairs if name.partition("*")[0] == wanted]
    if not (found := dict(decode_params([("", ""), *pairs])).get(wanted)):
        return None
    try:
        name = unquote(collapse_rfc2231_value(found))
    except ValueError:  # Anyone can send a name that is not in the encoding that it states.
        name = unquote(found[2])
    return str(policy.default.header_factory("subject", name)).rpartition("\\")[2].replace("/", "_").strip()


def _named_parts(body: Any, number: str = "") -> Iterator[tuple[str, int, str, str]]:
    """From a BODYSTRUCTURE. An attached message is not looked into, as nobody vouches for its sender."""
    if body.is_multipart:
        for place, part in enumerate(body[0], 1):
            yield from _named_parts(part, f"{number}.{place}".lstrip("."))
    elif body[0].lower() != b"message":
        disposition = next((field[1] for field in body[7:] if isinstance(field, tuple) and len(field) == 2), None)
        from_disposition = _file_name(disposition, "filename") if isinstance(disposition, tuple) else None
        if name := from_disposition or _file_name(body[2], "name"):
            yield name, body[6], (body[5] or b"7bit").decode("ascii", "replace"), number or "1"


class Mailbox:
    def __init__(self, login: Login, token: str | None, folder: str) -> None:
        self._login, self._token, self._folder = login, token, folder
        self.url = login.url(f"/{folder}")
        self._client: IMAPClient | None = None
        self._lock, self._numbering = threading.Lock(), 0

    def _connect(self) -> IMAPClient:
        login = self._login
        context = verifying_context(login.ca_file)
        client = self._client = IMAPClient(login.host, login.port, ssl_context=context, timeout=TIMEOUT)
        client.normalise_times = False
        if self._token:
            client.oauth2_login(login.user, self._token)
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN takes only ASCII.
            client.plain_login(login.user, login.password)
        else:
            client.login(login.user, login.password)
        folders = {name.replace(mark.decode() if mark else "/", "/"): name for _, mark, name in client.list_folders()}
        if not (name := "INBOX" if self._folder.upper() == "INBOX" else folders.get(self._folder)):
            raise Missing(f"{self.url} does not exist. The mailbox has {some(map(shown, folders), 20)}.")
        self._numbering = client.select_folder(name, readonly=True)[b"UIDVALIDITY"]
        return client

    def _using(self, work: Callable[[IMAPClient], Result]) -> Result:
        def attempt() -> Result:
            with self._lock:
                try:
                    return work(self._client or self._connect())
                except (OSError, IMAPClientError, StoreError) as error:
                    self.close()
                    raise self._in_our_words(error) from None

        return retried(attempt)

    def _in_our_words(self, error: Exception) -> StoreError:
        if isinstance(error, StoreError):
            return error
        if isinstance(error, ssl.SSLCertVerificationError):
            return not_trusted(self.url, error)
        if isinstance(error, LoginError):
            return Denied(f"{self.url}: the login was refused. Check the user, and the password or token.")
        if isinstance(error, OSError | IMAPClientAbortError):
            return Transient(f"{self.url}: the server could not be reached, or broke off ({type(error).__name__}).")
        return StoreError(f"{self.url}: the server says {shown(str(error), 300)}.")

    def list(self) -> list[Mail]:
        """The messages that have an attachment, oldest first. No body is fetched."""
        return sorted(self._using(lambda client: [*self._mails(client)]), key=lambda mail: mail.received)

    def _mails(self, client: IMAPClient) -> Iterator[Mail]:
        uids = sorted(client.search("UNDELETED"))
        for start in range(0, len(uids), _MESSAGES_AT_ONCE):
            stop_if_asked()
            found = client.fetch(uids[start : start + _MESSAGES_AT_ONCE], ["INTERNALDATE", "BODYSTRUCTURE", _HEADERS])
            for uid, fields in sorted(found.items()):
                if parts := list(_named_parts(fields[b"BODYSTRUCTURE"])):
                    headers = next(value for name, value in fields.items() if name.startswith(b"BODY[HEADER"))
                    attachments = [Attachment(*part, uid, self._numbering) for part in parts]
                    yield Mail(message_from_bytes(headers or b""), fields[b"INTERNALDATE"].astimezone(UTC), attachments)

    def read(self, attachment: Attachment) -> bytes | None:
        """None if the message has gone, or the folder has been renumbered."""

        def encoded(client: IMAPClient) -> Any:
            if attachment.numbering != self._numbering:
                return None
            fields = client.fetch([attachment.uid], [f"BODY.PEEK[{attachment.part}]"]).get(attachment.uid, {})
            return fields.get(f"BODY[{attachment.part}]".encode())

        if (content := self._using(encoded)) is None:
            return None
        part = Message()
        part["Content-Transfer-Encoding"] = attachment.encoding
        part.set_payload(content)
        decoded = part.get_payload(decode=True)
        assert isinstance(decoded, bytes)
        return decoded

    def close(self) -> None:
        if client := self._client:
            self._client = None
            with suppress(OSError, IMAPClientError):
                client.shutdown()
