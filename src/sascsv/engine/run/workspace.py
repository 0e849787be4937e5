"""The folders in which a running query may write."""

from __future__ import annotations

import tempfile
from pathlib import Path


class Workspace:
    def __init__(self, name: str, scratch: Path) -> None:
        self._name, self._scratch = name, scratch
        self.staging = Path()  # where its files wait until all are written
        self.shared_scratch = Path()  # a folder that all nodes see, until the result is stored

    def scratch(self) -> Path:
        """Returns a new folder on this node, which lasts until the query is done."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def beside(self, suffix: str) -> Path:
        """Returns the path of an additional output with this suffix, such as ".svg"."""
        return self.staging / (self._name + suffix)
