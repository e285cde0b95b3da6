"""TLS is always verified."""

import ssl
from pathlib import Path

from appendload.errors import StoreError, UsageError


def verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    """It trusts the authorities in `ca_file`, or else those of this machine."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        fault = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"ca_file {ca_file} cannot be read: {fault}.") from None


def not_trusted(url: str, error: ssl.SSLCertVerificationError) -> StoreError:
    return StoreError(
        f"{url}: the server's certificate is not trusted ({error.verify_message.rstrip('.')}). "
        "If the supplier has an authority of its own, name its certificate in ca_file."
    )
