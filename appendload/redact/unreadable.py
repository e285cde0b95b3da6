"""The error for a file from which records cannot be taken out."""

from appendload.errors import DataError


class Unreadable(DataError):
    """`reason` quotes no cell. `holds` says that what could be read of the file has a distinctive value."""

    def __init__(self, reason: str, has_the_person: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.has_the_person = reason, has_the_person
