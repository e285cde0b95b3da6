"""Files in a local or mounted folder."""

from pathlib import Path

from appendload.sources.files import FileSource, FileStore
from appendload.store import open_store


class FolderSource(FileSource):
    def open_folder(self, folder: str) -> FileStore:
        return open_store(self.location, folder, self.context.folder)

    def is_folder(self, path: str) -> bool:
        return (self.context.folder / path).is_dir()

    def has_gone(self) -> bool:
        return not Path(self.store.url).is_dir()

    def folder_to_compare(self) -> str:
        return str(Path(self.store.url).parent)
