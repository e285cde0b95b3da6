"""Makes a boto3 client for a location, and explains its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import boto3
import botocore.session
from botocore import exceptions as boto
from botocore.config import Config
from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
from urllib3.exceptions import HTTPError

from appendload.config import Location
from appendload.errors import StoreError, UsageError
from appendload.store.base import Changed, Denied, Missing, Transient

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_RENEW = "Renew them (for example with `aws sso login`), then run again."
_TRANSIENT = {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "SlowDown", "Throttling", "BadDigest"}
_ADVICE = {
    "NoSuchBucket": "the bucket does not exist. Create it, or correct its name, region or endpoint in the config.",
    "InvalidObjectState": "it is archived. Restore it (`aws s3api restore-object`), then run again.",
    "RequestTimeTooSkewed": "this machine's clock is too far from the store's. Set it, then run again.",
    **dict.fromkeys(
        ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"), f"the credentials have expired. {_RENEW}"
    ),
    **dict.fromkeys(
        ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "InvalidClientTokenId"),
        f"the credentials are wrong or have expired. {_RENEW}",
    ),
}


def _parse_listing(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **event: Any) -> None:
    """Parse a listing's objects here, because botocore's general parser takes longer than the server does.

    Their fields stay text.
    """
    if response_dict["status_code"] != 200:
        return
    try:
        root = ElementTree.fromstring(response_dict["body"])
    except ElementTree.ParseError:
        return
    start = root.tag.find("}") + 1
    for tag, field in (("Contents", "Contents"), ("Version", "Versions")):
        if items := [{part.tag[start:]: part.text for part in item} for item in root if item.tag[start:] == tag]:
            customized_response_dict[field] = items
    root[:] = [child for child in root if child.tag[start:] not in ("Contents", "Version")]
    response_dict["body"] = ElementTree.tostring(root)


def make_session(location: Location) -> botocore.session.Session:
    """With the location's profile and role."""
    session = botocore.session.Session(profile=location.profile)
    if location.role_arn:
        if (own := session.get_credentials()) is None:
            raise boto.NoCredentialsError
        base = session

        def sts(service: str, **options: Any) -> Any:
            return base.create_client(service, region_name=location.region, endpoint_url=_sts_at(location), **options)

        fetcher = AssumeRoleCredentialFetcher(sts, own, location.role_arn, {"RoleSessionName": "appendload"})
        session = botocore.session.Session(profile=location.profile)
        session._credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")  # type: ignore[attr-defined]
    return session


def make_client(location: Location) -> "S3Client":
    session = make_session(location)
    # `Retrying` does the retries, since botocore's cover neither a 409 nor a body that is cut short.
    config = Config(retries={"total_max_attempts": 1}, max_pool_connections=64, connect_timeout=10, read_timeout=60)
    client = boto3.Session(botocore_session=session).client(
        "s3", region_name=location.region, endpoint_url=location.endpoint_url, config=config
    )
    for operation in ("ListObjectsV2", "ListObjectVersions"):
        client.meta.events.register_first(f"before-parse.s3.{operation}", _parse_listing)
    return client


def _sts_at(location: Location) -> str | None:
    """Other S3 servers answer STS calls at their own endpoint; Amazon's has a separate one."""
    return None if ".amazonaws.com" in (location.endpoint_url or "") else location.endpoint_url


@contextmanager
def s3_errors(url: str, permission: str) -> Iterator[None]:
    """Server messages are left out where they could quote a key or token."""
    try:
        yield
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if code in _ADVICE:
            raise StoreError(f"{url}: {_ADVICE[code]}") from None
        if error.operation_name == "AssumeRole" and status < 500:
            raise StoreError(f"{url}: role_arn could not be assumed ({code}). Grant sts:AssumeRole on it.") from None
        if status == 404:
            raise Missing(f"{url} does not exist.") from None
        if status == 412:
            raise Changed(f"{url} changed while it was copied.") from None
        if status in (403, 405, 501):
            raise Denied(f"{url}: access was refused ({code}). Grant {permission}, then run again.") from None
        if code in _TRANSIENT or status >= 500 or status in (408, 409, 429):
            raise Transient(f"{url}: the store answered {status} {code}.") from None
        raise StoreError(f"{url}: the store answered {status} {code}. Check the region and endpoint.") from None
    except (boto.ProfileNotFound, boto.ParamValidationError, boto.InvalidRegionError) as error:
        raise UsageError(f"{url}: {error}. Correct the config.") from None
    except (boto.NoCredentialsError, boto.PartialCredentialsError):
        raise StoreError(
            f"{url}: no AWS credentials were found. Set AWS_PROFILE or the AWS key variables, or profile in the config."
        ) from None
    except (boto.SSOError, boto.TokenRetrievalError, boto.CredentialRetrievalError):
        raise StoreError(f"{url}: the credentials could not be fetched or have expired. {_RENEW}") from None
    except (boto.BotoCoreError, HTTPError) as error:
        raise Transient(f"{url} could not be reached or broke off ({type(error).__name__}).") from None
