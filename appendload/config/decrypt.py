"""The keys that open a supplier's PGP files."""

from pydantic import Field

from appendload.config.base import Secret, Settings, Texts


class Decrypt(Settings):
    """Its variables are filled in only when a file is read, so that analysts need no passphrase."""

    key_file: Texts = Field(min_length=1)
    passphrase: tuple[Secret, ...] | Secret = Field((), repr=False)
    signed_by: Texts = ()

    @property
    def passphrases(self) -> tuple[str, ...]:
        return (self.passphrase,) if isinstance(self.passphrase, str) else self.passphrase
