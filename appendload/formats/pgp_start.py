"""Tells a PGP message by its first bytes."""

import re

_LENGTH = rb"(?:[\x00-\xbf]|[\xc0-\xdf].|\xff....)"
_PACKETS = (
    rb"(?:\x84.|\x85..|\x86....|\xc1"
    + _LENGTH
    + rb")(?:\x03.{8}[\x01\x02\x10\x12\x19\x1a]|\x06[\x00\x15\x21])",  # To a key.
    rb"[\x8c\xc3][\x04-\x7f][\x04-\x06][\x01-\x26][\x00-\x0d]",  # To a password.
    rb"[\x90\xc4]\x0d\x03[\x00\x01]",  # Signed.
    rb"\xa3[\x01-\x03]",  # Compressed, as a signed one mostly is.
    rb"[\xa8\xca]\x03PGP",
    rb"(?:\xef\xbb\xbf)?\s*-----BEGIN PGP (?:SIGNED )?MESSAGE",
)
_START = re.compile(b"|".join(_PACKETS), re.DOTALL)


def is_pgp(start: bytes) -> bool:
    return bool(_START.match(start))
