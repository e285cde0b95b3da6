"""Objects in a bucket of Google Cloud Storage, with their older versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from itertools import islice
from pathlib import Path

from appendload.errors import StoreError, extra
from appendload.lazy import lazy
from appendload.parallel import stop_if_asked
from appendload.sources.download import Download
from appendload.sources.files import FileSource, FileStore
from appendload.store.base import Changed, Denied, Listing, Missing, StoredObject, Throttled, Transient
from appendload.store.retrying import retried
from appendload.text import printable, shown

with extra("gcs"):
    import google.auth
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.cloud.storage import Client
    from google.cloud.storage.exceptions import DataCorruption
    from urllib3.exceptions import HTTPError

_READ_ONLY = "https://www.googleapis.com/auth/devstorage.read_only"


@contextmanager
def _errors(url: str) -> Iterator[None]:
    url = printable(url)
    try:
        yield
    except (OSError, HTTPError, HTTPException, TransportError, DataCorruption) as error:
        raise Transient(f"{url}: the store could not be reached, or broke off ({type(error).__name__}).") from None
    except GoogleAuthError:
        raise StoreError(
            f"{url}: there are no credentials for Google that work. Set GOOGLE_APPLICATION_CREDENTIALS, or run "
            "`gcloud auth application-default login`. For a public bucket, set anonymous = true."
        ) from None
    except GoogleAPICallError as error:
        status = int(error.code or 0)
        if status == 404:
            raise Missing(f"{url} does not exist.") from None
        if status in (401, 403):
            raise Denied(f"{url}: access was refused ({status}). Grant Storage Object Viewer on it.") from None
        if status in (429, 503):
            raise Throttled(f"{url}: the store answered {status}.") from None
        if status >= 500 or status == 408:
            raise Transient(f"{url}: the store answered {status}.") from None
        raise StoreError(f"{url}: the store answered {status}, {shown(error.message, 300)}.") from None


class _Bucket:
    def __init__(self, client: Client, name: str, prefix: str) -> None:
        self._bucket, self._prefix, self.url = client.bucket(name), prefix, f"gs://{name}/{prefix}"

    def _objects(self, prefix: str, versions: bool) -> Iterator[StoredObject]:
        """A change of labels or class moves an object's ETag and update time, so neither is used."""
        try:
            with _errors(self.url + prefix):
                for blob in self._bucket.list_blobs(prefix=self._prefix + prefix, versions=versions, retry=None):
                    stop_if_asked()
                    key, ended = blob.name[len(self._prefix) :], blob.time_deleted
                    checksum = blob.md5_hash or blob.crc32c or ""
                    yield StoredObject(
                        key, blob.size, blob.time_created, checksum, str(blob.generation), not ended, ended
                    )
        except Missing:
            raise StoreError(f"{self.url}: the bucket does not exist. Correct its name in the config.") from None

    def peek(self) -> list[str]:
        return [stored.key for stored in islice(self._objects("", False), 100)]

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        return retried(
            lambda: sorted(self._objects(prefix, versions), key=lambda stored: (stored.key, stored.modified))
        )

    def download(self, what: str | StoredObject, target: Path) -> str:
        return retried(lambda: self._download(what, target))

    def _download(self, what: str | StoredObject, target: Path) -> str:
        key, generation = (what, None) if isinstance(what, str) else (what.key, int(what.version or 0))
        with _errors(self.url + key), Download(target) as copy:
            blob = self._bucket.blob(self._prefix + key, generation=generation)
            blob.download_to_file(copy, raw_download=True, retry=None)
        if isinstance(what, StoredObject):
            if (blob.md5_hash or blob.crc32c) and what.etag not in (blob.md5_hash, blob.crc32c):
                raise Changed(f"{self.url}{key} changed while it was copied.")
            copy.check_size(what.size, self.url + key)
        return copy.sha256


class GcsSource(FileSource):
    @lazy
    def _client(self) -> Client:
        location = self.location
        with _errors(f"gs://{location.bucket}"):
            anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
            credentials = anonymous if location.anonymous else google.auth.default([_READ_ONLY])[0]
            options = {"api_endpoint": location.endpoint_url} if location.endpoint_url else None
            return Client(project=None, credentials=credentials, client_options=options)

    def open_folder(self, folder: str) -> FileStore:
        return _Bucket(self._client, self.location.bucket, folder)

    def close(self) -> None:
        self._client.close()
