"""The folders whose tools can reach a project: its root, and each one up to the repository's."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agentgen import files
from agentgen.findings import Finding, Rejected
from agentgen.model.output import Output
from agentgen.plan import Change
from agentgen.runtime.names import is_repository

# A tool that has no settings of its own is still named in one of these files.
_CALLERS = re.compile(
    r"package\.json|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml|\.lintstagedrc.*"
    r"|\.gitlab-ci\.yml|makefile|justfile|tox\.ini",
    re.IGNORECASE,
)
_WORKFLOWS = ".github/workflows"

# Takes a file's text and returns the new text. None stands for a file that does not exist.
Rewrite = Callable[[str | None], str | None]


class CannotEdit(Exception):
    """The file's layout leaves no safe place for our lines. The message says what to do."""


class Site:
    def __init__(self, root: str, folder: str, top: str) -> None:
        self.root, self.folder, self._top = root, folder, top
        below = Path(root).relative_to(folder).parts
        self.prefix = "".join(f"{part}/" for part in below)  # From this folder to the project.
        self._up = "../" * len(below)

    @cached_property
    def names(self) -> list[str]:
        return sorted(os.listdir(self.folder))

    def find(self, pattern: str) -> list[str]:
        """The names in this folder that match a regular expression."""
        return list(filter(re.compile(pattern).fullmatch, self.names))

    def peek(self, name: str) -> str:
        """A file's text, for looking only. It is empty if the file cannot be read."""
        try:
            return files.read_text(self.folder, name)
        except Rejected:
            return ""

    @cached_property
    def commands(self) -> str:
        """The text of the files that say which tools are run here."""
        names = list(filter(_CALLERS.fullmatch, self.names))
        names += [path for path, _ in files.walk(self.folder, _WORKFLOWS)]
        return "\n".join(map(self.peek, names))

    def runs(self, program: str) -> bool:
        # After a dot, the word is the name of a settings file, which our own lines may list.
        if program not in self.commands:
            return False
        return re.search(rf"(?<![.\]\w]){program}(?![a-z])", self.commands) is not None

    def path(self, name: str) -> str:
        """The path of a file here, from the project's root."""
        return self._up + name

    def rewrite(self, name: str, rewrite: Rewrite) -> list[Change]:
        """`rewrite` sees and gives LF line ends, unless the file mixes both kinds.

        Raises Rejected and CannotEdit.
        """
        path = self.path(name)
        place = os.path.join(self.folder, name)
        old = files.read_raw(self.root, path) if os.path.lexists(place) else None
        is_crlf = old is not None and 0 < old.count("\r\n") == old.count("\n")
        new = rewrite(files.with_lf(old) if old and is_crlf else old)
        if new and is_crlf:
            new = new.replace("\n", "\r\n")
        if new == old:
            return []
        if not files.is_inside(self._top, place):
            raise Rejected(Finding(path, 1, "outside-project", "it leads out of the repository"))
        return [Change(path, old, new, shared=True)]

    def glob(self, path: str) -> str:
        """One of the project's paths, as a pattern that every tool reads alike."""
        if path.startswith("**/"):
            return path
        return re.sub(r"[^\w./ @+-]+", "*", self.prefix) + path


class Edits(NamedTuple):
    changes: list[Change]
    findings: list[Finding]
    outputs: dict[str, Output]  # Further files to generate, by path.

    def rewrite(self, site: Site, name: str, rewrite: Rewrite) -> str:
        """Plan one file's change, and return the text that it will have."""
        try:
            changes = site.rewrite(name, rewrite)
        except (CannotEdit, Rejected) as error:
            why = error.findings[0].message if isinstance(error, Rejected) else error
            message = f"agentgen's lines here cannot be updated: {why}"
            self.findings.append(Finding(site.path(name), 1, "tool-settings", message))
            changes = []
        self.changes.extend(changes)
        return (changes[0].new or "") if changes else site.peek(name)


def sites(root: str) -> list[Site]:
    """The project's root comes first, and the repository's last."""
    folders = [root]
    while not is_repository(folders[-1]):
        parent = os.path.dirname(folders[-1])
        if parent in (folders[-1], os.path.realpath(os.path.expanduser("~"))):
            return [Site(root, root, root)]
        folders.append(parent)
    return [Site(root, folder, folders[-1]) for folder in folders]
