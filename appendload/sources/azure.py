"""Blobs in an Azure container."""

import logging
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from appendload.config import Location
from appendload.errors import StoreError, UsageError, extra
from appendload.lazy import lazy
from appendload.parallel import stop_if_asked
from appendload.sources.download import Download
from appendload.sources.files import FileSource, FileStore
from appendload.store.base import Archived, Changed, Denied, Listing, Missing, StoredObject, Throttled, Transient
from appendload.store.retrying import retried
from appendload.text import printable

with extra("azure"):
    from azure.core import MatchConditions, exceptions
    from azure.identity import DefaultAzureCredential
    from azure.storage.blob import ContainerClient

logging.getLogger("azure").setLevel(logging.ERROR)  # It logs every request.
_CREDENTIALS = "Set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or run `az login`."


def _client(location: Location, environment: Mapping[str, str]) -> ContainerClient:
    """What the config says goes before what the environment does, since each feed may have another account."""

    def variable(*names: str) -> str | None:
        return next(filter(None, (environment.get(f"AZURE_STORAGE_{name}") for name in names)), None)

    container, url = location.bucket, location.endpoint_url
    if (text := variable("CONNECTION_STRING")) and not location.anonymous:
        client = ContainerClient.from_connection_string(text, container, retry_total=0, read_timeout=60)
        if location.account in (None, client.account_name) and client.url.startswith(url or ""):
            return client
    usual_account = variable("ACCOUNT", "ACCOUNT_NAME")
    if not (account := location.account or usual_account) and not url:
        raise UsageError(f'az://{container} needs account = "NAME" beside url, or AZURE_STORAGE_ACCOUNT.')
    credential: str | dict[str, str] | DefaultAzureCredential | None = None
    if not location.anonymous:
        is_ours = usual_account in (None, account)
        key, token = (variable("KEY", "ACCOUNT_KEY"), variable("SAS_TOKEN")) if is_ours else (None, None)
        credential = {"account_name": account, "account_key": key} if key and account else key or token
        credential = credential or DefaultAzureCredential()
    url = url or f"https://{account}.blob.core.windows.net"
    return ContainerClient(url, container, credential, retry_total=0, read_timeout=60)


@contextmanager
def _errors(url: str) -> Iterator[None]:
    """The library's own messages are left out, since they can quote a signed URL."""
    url = printable(url)
    try:
        yield
    except (exceptions.ServiceRequestError, exceptions.ServiceResponseError, exceptions.IncompleteReadError) as error:
        raise Transient(f"{url}: the store could not be reached, or broke off ({type(error).__name__}).") from None
    except exceptions.HttpResponseError as error:
        status, code = error.status_code or 0, getattr(error, "error_code", None)
        code = printable(str(getattr(code, "value", code) or ""))
        if code == "ContainerNotFound":
            raise StoreError(f"{url}: the container does not exist. Correct its name or account.") from None
        if code in ("BlobArchived", "BlobBeingRehydrated"):
            raise Archived(f"{url}: it is archived.") from None
        if status == 404:
            raise Missing(f"{url} does not exist.") from None
        if status == 412:
            raise Changed(f"{url} changed while it was copied.") from None
        if isinstance(error, exceptions.ClientAuthenticationError) and not status:
            raise StoreError(f"{url}: no credentials for Azure were found. {_CREDENTIALS}") from None
        if status in (401, 403):
            raise Denied(f"{url}: access was refused ({code}). Grant Storage Blob Data Reader on it.") from None
        if status in (429, 503):
            raise Throttled(f"{url}: the store answered {status} {code}.") from None
        if status < 400 or status >= 500 or status == 408:
            raise Transient(f"{url}: the store answered {status} {code}, or broke off.") from None
        raise StoreError(f"{url}: the store answered {status} {code}. Check the account and endpoint.") from None
    except exceptions.AzureError as error:
        raise StoreError(f"{url}: Azure's client failed ({type(error).__name__}). {_CREDENTIALS}") from None


class _Container:
    def __init__(self, client: ContainerClient, prefix: str) -> None:
        self._client, self._prefix, self.url = client, prefix, f"az://{client.container_name}/{prefix}"

    def _blobs(self, prefix: str) -> Iterator[StoredObject]:
        with _errors(self.url + prefix):
            for blob in self._client.list_blobs(self._prefix + prefix or None, include=["metadata"]):
                stop_if_asked()
                if (blob.metadata or {}).get("hdi_isfolder") != "true":  # How Data Lake Storage lists a folder.
                    yield StoredObject(
                        blob.name[len(self._prefix) :], blob.size, blob.last_modified, blob.etag.strip('"')
                    )

    def peek(self) -> list[str]:
        return [blob.key for blob in islice(self._blobs(""), 100)]

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        return retried(lambda: sorted(self._blobs(prefix), key=lambda blob: blob.key))

    def download(self, what: str | StoredObject, target: Path) -> str:
        key, etag = (what, None) if isinstance(what, str) else (what.key, what.etag)
        try:
            return retried(lambda: self._download(key, etag, target))
        except Archived as error:
            place = [f"--account-name={self._client.account_name}", f"--container-name={self._client.container_name}"]
            command = ["az", "storage", "blob", "set-tier", *place, f"--name={self._prefix}{key}", "--tier=Cool"]
            raise Archived(str(error), shlex.join(command)) from None

    def _download(self, key: str, etag: str | None, target: Path) -> str:
        blob = self._client.get_blob_client(self._prefix + key)
        with _errors(self.url + key), Download(target) as copy:
            if etag:
                reply = blob.download_blob(
                    etag=f'"{etag}"', match_condition=MatchConditions.IfNotModified, decompress=False
                )
            else:
                reply = blob.download_blob(decompress=False)
            for block in reply.chunks():
                copy.write(block)
        copy.check_size(reply.size, self.url + key)
        return copy.sha256


class AzureSource(FileSource):
    @lazy
    def _client(self) -> ContainerClient:
        try:
            return _client(self.location, self.context.environment)
        except (ValueError, TypeError):  # The message can quote the connection string.
            raise UsageError(
                f"az://{self.location.bucket}: its container, account or credentials are not in a form that Azure "
                f"takes. {_CREDENTIALS}"
            ) from None

    def open_folder(self, folder: str) -> FileStore:
        return _Container(self._client, folder)

    def close(self) -> None:
        self._client.close()
