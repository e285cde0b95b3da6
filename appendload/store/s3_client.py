"""Makes a boto3 client for a location, and explains its errors."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore import exceptions as boto
from botocore.config import Config
from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from appendload.config import Location
from appendload.errors import StoreError, UsageError
from appendload.store.base import Archived, Changed, Denied, Missing, Throttled, Transient
from appendload.text import shown

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_RENEW = "Renew them (for example with `aws sso login`), then run again."
_TRANSIENT = {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "BadDigest", "NoSuchUpload"}
_THROTTLED = {"SlowDown", "Throttling", "ThrottlingException", "KMS.ThrottlingException", "RequestLimitExceeded"}
_OF_THE_NETWORK = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.ChecksumError,
    boto.FlexibleChecksumError,
    boto.MetadataRetrievalError,
    ResponseParserError,
    HTTPError,
)
_KEY_OR_TOKEN = re.compile(r"\b(?:AKIA|ASIA)\w{12,}|[A-Za-z0-9+/=]{64,}|(?<=[?&])[^\s=]+=\S+")
_ADVICE = {
    "NoSuchBucket": "the bucket does not exist. Create it, or correct its name, region or endpoint in the config.",
    "RequestTimeTooSkewed": "this machine's clock is too far from the store's. Set it, then run again.",
    **dict.fromkeys(
        ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"), f"the credentials have expired. {_RENEW}"
    ),
    **dict.fromkeys(
        ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "InvalidClientTokenId"),
        f"the credentials are wrong or have expired. {_RENEW}",
    ),
}


def make_session(location: Location) -> botocore.session.Session:
    """With the location's profile and role."""
    session = botocore.session.Session(profile=location.profile)
    if location.role_arn:
        if (own := session.get_credentials()) is None:
            raise boto.NoCredentialsError
        base = session

        def sts(service: str, **options: Any) -> Any:
            return base.create_client(service, region_name=location.region, endpoint_url=_sts_at(location), **options)

        asked = {"RoleSessionName": "appendload"} | (
            {"ExternalId": location.external_id} if location.external_id else {}
        )
        fetcher = AssumeRoleCredentialFetcher(sts, own, location.role_arn, asked)
        session = botocore.session.Session(profile=location.profile)
        session._credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")  # type: ignore[attr-defined]
    return session


def most_attempts(session: botocore.session.Session) -> int | None:
    """From AWS_MAX_ATTEMPTS, or the profile's `max_attempts`."""
    try:
        attempts = session.get_config_variable("max_attempts")
    except ValueError:
        raise UsageError("AWS_MAX_ATTEMPTS must be a whole number.") from None
    return None if attempts is None else max(int(attempts), 1)


class ArchivedByTiering(Archived):
    """By Intelligent-Tiering, whose restore takes no number of days."""


def is_google(location: Location) -> bool:
    return (urlsplit(location.endpoint_url or "").hostname or "").endswith(".googleapis.com")


def _ask_for_stored_bytes(request: Any, **event: Any) -> None:
    """Google unpacks a gzip-encoded object unless the request accepts gzip. It alters the header: never sign it."""
    request.headers["Accept-Encoding"] = "gzip"


def make_client(location: Location, session: botocore.session.Session) -> "S3Client":
    # `Retrying` does the retries, since botocore's cover neither a 409 nor a body that is cut short.
    config = Config(retries={"total_max_attempts": 1}, max_pool_connections=64, connect_timeout=10, read_timeout=60)
    if location.anonymous:
        config = config.merge(Config(signature_version=UNSIGNED))
    if is_google(location):  # It refuses boto3's checksums.
        config = config.merge(
            Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
        )
    client = boto3.Session(botocore_session=session).client(
        "s3", region_name=location.region, endpoint_url=location.endpoint_url, config=config
    )
    if is_google(location):
        client.meta.events.register_first("before-send.s3.GetObject", _ask_for_stored_bytes)
    return client


@dataclass
class SharedClient:
    client: "S3Client"
    attempts: int | None


_clients = WeakValueDictionary[object, SharedClient]()
_making = threading.Lock()


def shared_client(location: Location) -> SharedClient:
    """Making a client takes a tenth of a second. Locations with one identity share it, while any of them holds it."""
    identity = (location.endpoint_url, location.region, location.profile, location.role_arn, location.external_id)
    variables = tuple(sorted(pair for pair in os.environ.items() if pair[0].startswith("AWS_")))
    with _making:
        if not (found := _clients.get(key := (*identity, location.anonymous, variables, os.getpid()))):
            session = make_session(location)
            found = _clients[key] = SharedClient(make_client(location, session), most_attempts(session))
        return found


def _sts_at(location: Location) -> str | None:
    """Other S3 servers answer STS calls at their own endpoint; Amazon's has a separate one."""
    return None if ".amazonaws.com" in (location.endpoint_url or "") else location.endpoint_url


def _reason(error: boto.ClientError) -> str:
    """The error's code, and the server's own words without anything that looks like a key or a token."""
    found = error.response.get("Error", {})
    code, words = found.get("Code", ""), _KEY_OR_TOKEN.sub("***", found.get("Message") or "").rstrip(".")
    return f"{code}: {shown(words, 600)}" if words and words.replace(" ", "") != code else code


@contextmanager
def s3_errors(url: str, permission: str) -> Iterator[None]:
    """The server's message is left out for faults of credentials, where it quotes them."""
    try:
        yield
    except boto.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if code in _ADVICE:
            raise StoreError(f"{url}: {_ADVICE[code]}") from None
        if code == "InvalidObjectState":
            kind = ArchivedByTiering if "INTELLIGENT_TIERING" in str(error.response) else Archived
            raise kind(f"{url}: it is archived. Restore it (`aws s3api restore-object`), then run again.") from None
        if code in _THROTTLED or status in (429, 503):
            raise Throttled(f"{url}: the store answered {status} {code}.") from None
        if error.operation_name == "AssumeRole" and status < 500:
            advice = "Grant sts:AssumeRole on it, and set external_id if its owner asks for one."
            raise StoreError(f"{url}: role_arn could not be assumed ({_reason(error)}). {advice}") from None
        if code.startswith("KMS."):
            raise StoreError(f"{url}: KMS refused ({_reason(error)}). Check the key and its policy.") from None
        if status == 404 and code not in _TRANSIENT:
            raise Missing(f"{url} does not exist.") from None
        if status == 412:
            raise Changed(f"{url} changed while it was copied.") from None
        if status in (403, 405, 501):
            raise Denied(f"{url}: access was refused ({_reason(error)}). Grant {permission}, then run again.") from None
        if code in _TRANSIENT or status >= 500 or status in (408, 409):
            raise Transient(f"{url}: the store answered {status} {code}.") from None
        raise StoreError(
            f"{url}: the store answered {status} {_reason(error)}. Check the region and endpoint."
        ) from None
    except (boto.ProfileNotFound, boto.ParamValidationError, boto.InvalidRegionError) as error:
        raise UsageError(f"{url}: {error}. Correct the config.") from None
    except (boto.NoCredentialsError, boto.PartialCredentialsError):
        raise StoreError(
            f"{url}: no AWS credentials were found. Set AWS_PROFILE or the AWS key variables, or profile in the config."
        ) from None
    except (boto.SSOError, boto.TokenRetrievalError, boto.CredentialRetrievalError):
        raise StoreError(f"{url}: the credentials could not be fetched or have expired. {_RENEW}") from None
    except _OF_THE_NETWORK as error:
        raise Transient(f"{url} could not be reached or broke off ({type(error).__name__}).") from None
    except boto.BotoCoreError as error:
        words = shown(_KEY_OR_TOKEN.sub("***", str(error)), 400)
        raise UsageError(f"{url}: {type(error).__name__}: {words}. Correct the config, or your AWS settings.") from None
