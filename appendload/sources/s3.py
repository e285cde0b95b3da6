"""Files in an S3 bucket."""

from appendload.sources.files import FileSource, FileStore
from appendload.store import open_store


class S3Source(FileSource):
    def open_folder(self, folder: str) -> FileStore:
        return open_store(self.location, folder, self.context.folder)
