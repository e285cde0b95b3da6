"""A prefix in an S3 bucket as a store."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from appendload.config import Location
from appendload.errors import StoreError
from appendload.parallel import each, stop_if_asked
from appendload.store.base import BLOCK, Changed, Denied, Listing, StoredObject, Transient
from appendload.store.folder import disk_errors
from appendload.store.s3_client import make_client, s3_errors

PART = 16 << 20
_MOST_PARTS = 10_000
Items = list[Any]


def _ends(versions: Items, deletes: Items) -> dict[tuple[str, str | None], datetime]:
    """When each version that is not the latest was overwritten or deleted. `versions` are oldest first."""
    deleted: dict[str, list[datetime]] = defaultdict(list)
    for marker in deletes:
        deleted[marker["Key"]].append(marker["LastModified"])  # botocore has parsed these.
    ends, next_written = {}, dict[str, datetime]()
    for item in reversed(versions):
        key, written = item["Key"], datetime.fromisoformat(item["LastModified"])
        later = [moment for moment in (*deleted.get(key, ()), next_written.get(key)) if moment and moment >= written]
        if item.get("IsLatest") == "false" and later:
            ends[key, item.get("VersionId")] = min(later)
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
            self._client = make_client(location)

    def _at(self, key: str) -> dict[str, Any]:
        return {**self._bucket, "Key": self._prefix + key}

    def _pages(
        self, operation: Any, field: str, prefix: str, flat: bool, deletes: Items | None = None
    ) -> Iterator[Any]:
        """Delete markers are added to `deletes`."""
        options = {**self._bucket, "Prefix": self._prefix + prefix} | ({"Delimiter": "/"} if flat else {})
        with s3_errors(self.url + prefix, "s3:ListBucket on the bucket (and set requester_pays if it asks for that)"):
            for page in self._client.get_paginator(operation).paginate(**options):
                stop_if_asked()
                if deletes is not None:
                    deletes += page.get("DeleteMarkers", ())
                yield from page.get(field, ())

    def names(self, folder: str) -> list[str]:
        start = len(self._prefix + folder)
        found = (item["Key"][start:] for item in self._pages("list_objects_v2", "Contents", folder, True))
        return [name for name in found if name]

    def peek(self) -> list[str]:
        items = islice(self._pages("list_objects_v2", "Contents", "", False), 100)
        return [item["Key"][len(self._prefix) :] for item in items]

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        flat = depth == prefix.count("/") + 1
        items, deletes = None, Items()
        if versions:
            with suppress(Denied):  # S3 lists each key's versions newest first.
                items = [*self._pages("list_object_versions", "Versions", prefix, flat, deletes)][::-1]
        if items is None:
            items = [*self._pages("list_objects_v2", "Contents", prefix, flat)]
        ends = _ends(items, deletes)
        found = (
            StoredObject(
                item["Key"][len(self._prefix) :],
                int(item["Size"]),
                datetime.fromisoformat(item["LastModified"]),
                item["ETag"].strip('"'),
                item.get("VersionId"),
                item.get("IsLatest") != "false",
                ends.get((item["Key"], item.get("VersionId"))),
            )
            for item in items
        )
        return sorted(found, key=lambda listed: listed.key)

    def read(self, key: str) -> bytes:
        with s3_errors(self.url + key, "s3:GetObject (and s3:ListBucket, or a missing object looks refused)"):
            return self._client.get_object(**self._at(key))["Body"].read()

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
        if size != reply["ContentLength"]:
            raise Transient(f"{self.url}{key} was cut short at {size:,} bytes.")
        if isinstance(what, StoredObject) and (reply["ETag"].strip('"'), size) != (what.etag, what.size):
            raise Changed(f"{self.url}{key} changed while it was copied.")
        return digest.hexdigest()

    def create(self, key: str, content: bytes) -> bool:
        with suppress(Changed), s3_errors(self.url + key, "s3:PutObject"):
            self._client.put_object(**self._at(key), Body=content, IfNoneMatch="*")
            return True
        return False

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        condition: dict[str, Any] = {} if replace else {"IfNoneMatch": "*"}
        with disk_errors(source), suppress(Changed), s3_errors(self.url + key, "s3:PutObject"):
            if source.stat().st_size <= PART:
                self._client.put_object(**self._at(key), Body=source.read_bytes(), **condition)
            else:
                self._upload_parts(key, source, condition)

    def _upload_parts(self, key: str, source: Path, condition: dict[str, Any]) -> None:
        """boto3's managed upload cannot be made conditional."""
        size = source.stat().st_size
        part_size = max(PART, -(-size // _MOST_PARTS))
        started = self._client.create_multipart_upload(**self._at(key), ChecksumAlgorithm="CRC32")
        upload = {**self._at(key), "UploadId": started["UploadId"]}

        def send(index: int) -> Any:
            with source.open("rb") as file:
                file.seek(index * part_size)
                body = file.read(part_size)
            sent = self._client.upload_part(**upload, PartNumber=index + 1, Body=body, ChecksumAlgorithm="CRC32")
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
