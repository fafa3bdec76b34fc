"""A folder that changes in the way that a mounted Secret does."""

import shutil
from pathlib import Path


class SecretVolume:
    """Each file is a link through `..data`, and an update swaps that one link.

    So the paths that the server was given are never written to, and a server that watched
    them without following links would miss the change.
    """

    def __init__(self, folder, files):
        self._folder = Path(folder)
        self._folder.mkdir(exist_ok=True)
        self._files = {}
        self._generation = 0
        self.update(files)
        for name in files:
            (self._folder / name).symlink_to(f"..data/{name}")

    def __truediv__(self, name):
        return self._folder / name

    def update(self, files):
        """Replaces some of the files at once. A value is their text, or a path to copy."""
        for name, source in files.items():
            self._files[name] = source.read_text() if isinstance(source, Path) else source
        old = self._folder / f"..{self._generation}"
        self._generation += 1
        new = self._folder / f"..{self._generation}"
        new.mkdir()
        for name, text in self._files.items():
            (new / name).write_text(text)
        link = self._folder / "..data_tmp"
        link.symlink_to(new.name)
        link.replace(self._folder / "..data")
        shutil.rmtree(old, ignore_errors=True)
