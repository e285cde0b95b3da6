"""TLS is always verified."""

import ssl
from pathlib import Path

from appendload.errors import StoreError, UsageError

_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # OpenSSL's codes.


def verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    """It trusts the authorities in `ca_file`, or else those of this machine."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        fault = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"ca_file {ca_file} cannot be read: {fault}.") from None
    # Since Python 3.13 the default also demands extensions that an ordinary private authority leaves out.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def not_trusted(url: str, error: ssl.SSLCertVerificationError) -> StoreError:
    advice = "Check the host's name, or ask the supplier to correct the certificate."
    if error.verify_code in _UNKNOWN_AUTHORITY:
        advice = "If the supplier has an authority of its own, ca_file must have that authority's certificate."
    return StoreError(f"{url}: the server's certificate is not trusted ({error.verify_message.rstrip('.')}). {advice}")
