"""The user's checkout, as the source of what a worktree needs."""

from __future__ import annotations

import os
from typing import NamedTuple

from ...guard import repository
from ..git import listed
from .places import within


class Doubt(NamedTuple):
    """A reason why a worktree might not test its own code, and the `setup` that removes it."""

    problem: str
    setup: str


class Checkout:
    def __init__(self, project: str) -> None:
        self.project = os.path.realpath(project)  # Commands run here, which may be below the top.
        self.top = repository.work_tree(project)
        self.files = set(listed(self.top, "ls-files", "--recurse-submodules"))
        self.folders = {"."}
        for name in self.files:
            folder = os.path.dirname(name)
            while folder and folder not in self.folders:
                self.folders.add(folder)
                folder = os.path.dirname(folder)

    def path(self, *names: str) -> str:
        return os.path.normpath(os.path.join(self.top, *names))

    def tracked(self, path: str) -> str | None:
        """The path from the top, if git tracks this file or something in this folder."""
        name = within(path, self.top)
        return name if name in self.files or name in self.folders else None

    def folders_with(self, *file_names: str) -> list[str]:
        """The folders in which git tracks a file with one of these names."""
        found = (name for name in self.files if os.path.basename(name) in file_names)
        return sorted({os.path.dirname(name) or "." for name in found})

    def as_typed(self, name: str) -> str:
        """A path from the top, as a command in the project would name it."""
        return os.path.relpath(self.path(name), self.project)
