"""A prefix in an S3 bucket as a store."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from appendload.config import Location
from appendload.errors import StoreError, UsageError
from appendload.parallel import each, stop_if_asked
from appendload.store.base import BLOCK, Archived, Changed, Denied, Listing, StoredObject, Transient
from appendload.store.folder import disk_errors
from appendload.store.retrying import retried
from appendload.store.s3_client import ArchivedByTiering, is_google, s3_errors, shared_client

PART = 16 << 20
_MOST_PARTS = 10_000
_TO_WRITE = "s3:PutObject (and set server_side_encryption or kms_key_id, if the bucket's policy demands them)"
Items = list[Any]


def _ends(versions: Items, deletes: Items) -> dict[tuple[str, str | None], datetime]:
    """When each version that is not the latest was overwritten or deleted. `versions` are oldest first."""
    deleted: dict[str, list[datetime]] = defaultdict(list)
    for marker in deletes:
        deleted[marker["Key"]].append(marker["LastModified"])
    ends, next_written = {}, dict[str, datetime]()
    for item in reversed(versions):
        key, written = item["Key"], item["LastModified"]
        later = [moment for moment in (*deleted.get(key, ()), next_written.get(key)) if moment and moment >= written]
        if not item.get("IsLatest", True) and later:
            ends[key, item.get("VersionId")] = min(later).astimezone(UTC)
        next_written[key] = written
    return ends


class S3Store:
    root: Path | None = None

    def __init__(self, location: Location, prefix: str) -> None:
        self.url = f"s3://{location.bucket}/{prefix}"
        self._prefix = prefix
        self._bucket: dict[str, Any] = {"Bucket": location.bucket}
        if location.requester_pays:
            self._bucket["RequestPayer"] = "requester"
        with s3_errors(self.url, "access"):
            self._shared = shared_client(location)
        self._client, self.attempts = self._shared.client, self._shared.attempts
        self._location, self._is_directory_bucket = location, location.bucket.endswith("--x-s3")

    def _at(self, key: str) -> dict[str, Any]:
        return {**self._bucket, "Key": self._prefix + key}

    def _to_write(self, key: str) -> dict[str, Any]:
        location, is_raw_copy = self._location, key.split("/")[1:2] == ["raw"]
        if is_google(location):
            raise UsageError(
                f"{self.url} is on Google Cloud Storage, whose S3 interface ignores If-None-Match on writes. "
                "So it can be a source, and not a lake or a table."
            )
        settings = {
            "ServerSideEncryption": location.server_side_encryption or (location.kms_key_id and "aws:kms"),
            "SSEKMSKeyId": location.kms_key_id,
            "StorageClass": is_raw_copy and location.raw_storage_class,
        }
        return self._at(key) | {name: value for name, value in settings.items() if value}

    def _pages(
        self, operation: Any, field: str, prefix: str, flat: bool, deletes: Items | None = None, after: str = ""
    ) -> Iterator[Any]:
        """Delete markers are added to `deletes`."""
        wanted = self._prefix + prefix
        asked = wanted[: wanted.rfind("/") + 1] if self._is_directory_bucket else wanted  # It takes only folders.
        options = {**self._bucket, "Prefix": asked} | ({"Delimiter": "/"} if flat else {})
        if after and not self._is_directory_bucket:
            options["StartAfter"] = wanted + after
        with s3_errors(self.url + prefix, "s3:ListBucket on the bucket (and set requester_pays if it asks for that)"):
            for page in self._client.get_paginator(operation).paginate(**options):
                stop_if_asked()
                if deletes is not None:
                    deletes += page.get("DeleteMarkers", ())
                yield from (
                    item for item in page.get(field, ()) if (item.get("Key") or item["Prefix"]).startswith(wanted)
                )

    def names(self, folder: str, *, after: str = "") -> list[str]:
        items = self._pages("list_objects_v2", "Contents", folder, True, after=after)
        names = (item["Key"][len(self._prefix + folder) :] for item in items)
        return sorted(name for name in names if name > after)  # A directory bucket lists all, and in any order.

    def folders(self) -> list[str]:
        items = self._pages("list_objects_v2", "CommonPrefixes", "", True)
        return sorted(filter(None, (item["Prefix"][len(self._prefix) : -1] for item in items)))

    def peek(self) -> list[str]:
        items = islice(self._pages("list_objects_v2", "Contents", "", False), 100)
        return [item["Key"][len(self._prefix) :] for item in items]

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        flat = depth == prefix.count("/") + 1
        items, deletes = None, Items()
        if versions and not self._is_directory_bucket:
            with suppress(Denied):  # S3 lists each key's versions newest first.
                items = [*self._pages("list_object_versions", "Versions", prefix, flat, deletes)][::-1]
        if items is None:
            items = [*self._pages("list_objects_v2", "Contents", prefix, flat)]
        ends = _ends(items, deletes)
        found = (
            StoredObject(
                item["Key"][len(self._prefix) :],
                item["Size"],
                item["LastModified"].astimezone(UTC),
                item["ETag"].strip('"'),
                item.get("VersionId"),
                item.get("IsLatest", True),
                ends.get((item["Key"], item.get("VersionId"))),
            )
            for item in items
        )
        return sorted(found, key=lambda listed: listed.key)

    def is_versioned(self, key: str) -> bool:
        with s3_errors(self.url + key, "s3:GetObject"):
            return "VersionId" in self._client.head_object(**self._at(key))

    def read(self, key: str) -> bytes:
        with s3_errors(self.url + key, "s3:GetObject (and s3:ListBucket, or a missing object looks refused)"):
            return self._client.get_object(**self._at(key))["Body"].read()

    def read_part(self, key: str, start: int, length: int) -> bytes:
        with s3_errors(self.url + key, "s3:GetObject"):
            return self._client.get_object(**self._at(key), Range=f"bytes={start}-{start + length - 1}")["Body"].read()

    def _get_listed(self, listed: StoredObject) -> Any:
        request = {**self._at(listed.key), "IfMatch": f'"{listed.etag}"'}
        if listed.version and not (listed.latest and listed.version == "null"):
            try:
                with s3_errors(self.url + listed.key, "s3:GetObjectVersion"):
                    return self._client.get_object(**request, VersionId=listed.version)
            except Denied:
                if not listed.latest:
                    raise
        return self._client.get_object(**request)

    def download(self, what: str | StoredObject, target: Path) -> str:
        try:
            return self._download(what, target)
        except Archived as error:
            key, version = (what, None) if isinstance(what, str) else (what.key, what.version)
            words = ["aws", "s3api", "restore-object", "--bucket", self._location.bucket, f"--key={self._prefix}{key}"]
            words += [f"--version-id={version}"] if version and version != "null" else []
            request = "{}" if isinstance(error, ArchivedByTiering) else "Days=7"
            raise Archived(str(error), shlex.join([*words, "--restore-request", request])) from None

    def _download(self, what: str | StoredObject, target: Path) -> str:
        key = what if isinstance(what, str) else what.key
        digest, size = hashlib.sha256(), 0
        # botocore's network errors can be OSErrors too, so `s3_errors` must see them first.
        with disk_errors(target), s3_errors(self.url + key, "s3:GetObject (and kms:Decrypt, if it uses a KMS key)"):
            reply = self._client.get_object(**self._at(key)) if isinstance(what, str) else self._get_listed(what)
            with reply["Body"], target.open("wb") as copy:
                while block := reply["Body"].read(BLOCK):
                    stop_if_asked()
                    digest.update(block)
                    size += copy.write(block)
        if size != reply.get("ContentLength", size):  # Google gives none for an object that is gzip-encoded.
            raise Transient(f"{self.url}{key} was cut short at {size:,} bytes.")
        if isinstance(what, StoredObject) and (reply["ETag"].strip('"'), size) != (what.etag, what.size):
            raise Changed(f"{self.url}{key} changed while it was copied.")
        return digest.hexdigest()

    def create(self, key: str, content: bytes) -> bool:
        with suppress(Changed), s3_errors(self.url + key, _TO_WRITE):
            self._client.put_object(**self._to_write(key), Body=content, IfNoneMatch="*")
            return True
        return False

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        condition: dict[str, Any] = {} if replace else {"IfNoneMatch": "*"}
        with disk_errors(source), suppress(Changed), s3_errors(self.url + key, _TO_WRITE):
            if source.stat().st_size <= PART:
                self._client.put_object(**self._to_write(key), Body=source.read_bytes(), **condition)
            else:
                self._upload_parts(key, source, condition)

    def _upload_parts(self, key: str, source: Path, condition: dict[str, Any]) -> None:
        """boto3's managed upload cannot be made conditional."""
        size = source.stat().st_size
        part_size = max(PART, -(-size // _MOST_PARTS))
        wants_checksums = vars(self._client.meta.config)["request_checksum_calculation"] != "when_required"
        checksum: dict[str, Any] = {"ChecksumAlgorithm": "CRC32"} if wants_checksums else {}
        started = self._client.create_multipart_upload(**self._to_write(key), **checksum)
        upload = {**self._at(key), "UploadId": started["UploadId"]}

        def send_once(number: int, body: bytes) -> Any:
            with s3_errors(self.url + key, _TO_WRITE):
                return self._client.upload_part(**upload, PartNumber=number, Body=body, **checksum)

        def send(index: int) -> Any:
            with source.open("rb") as file:
                file.seek(index * part_size)
                body = file.read(part_size)
            sent = retried(lambda: send_once(index + 1, body), self.attempts)
            return {"PartNumber": index + 1} | {k: v for k, v in sent.items() if k in ("ETag", "ChecksumCRC32")}

        try:
            parts = []
            for part in each(send, range(-(-size // part_size)), 3):
                stop_if_asked()
                parts.append(part)
            parts.sort(key=lambda part: part["PartNumber"])
            self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts}, **condition)
        except BaseException:
            with suppress(StoreError), s3_errors(self.url + key, "s3:AbortMultipartUpload"):
                self._client.abort_multipart_upload(**upload)
            raise

    def delete(self, key: str, version: str | None = None) -> None:
        exact: dict[str, Any] = {"VersionId": version} if version else {}
        with s3_errors(self.url + key, "s3:DeleteObjectVersion" if version else "s3:DeleteObject"):
            self._client.delete_object(**self._at(key), **exact)
