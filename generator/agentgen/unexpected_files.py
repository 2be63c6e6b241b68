"""Finds hand-written files at paths that a reviewer assumes to be generated."""

import posixpath
import re
from collections.abc import Container, Iterator, Sequence

from agentgen import files
from agentgen.findings import Finding
from agentgen.hosts import HOSTS
from agentgen.model.output import Target
from agentgen.tooling.ignore_files import NESTED_MARKDOWNLINT, NESTED_PRETTIER

_RESERVED_NAME = re.compile(r"/agentgen\b", re.IGNORECASE)
# These get a managed block, and may also contain the user's own settings.
_LINTER_CONFIG_NAMES = (NESTED_MARKDOWNLINT.name, NESTED_PRETTIER.name)


def find_unexpected_files(
    root: str, targets: Sequence[Target], known_paths: Container[str]
) -> list[Finding]:
    """Return an error for each reserved path that is not in `known_paths` or ignored by git."""
    paths = [
        path
        for path in dict.fromkeys(_list_reserved_paths(root, targets))
        if path not in known_paths and posixpath.basename(path) not in _LINTER_CONFIG_NAMES
    ]
    if not paths:
        return []
    from agentgen import git  # Most runs find no path, and do not need to import subprocess.

    ignored = git.ignore_rules(root, paths)
    message = (
        "agentgen did not generate this file, but its path is reserved for generated files; "
        "move, rename or delete it"
    )
    return [Finding(path, 1, "unexpected-file", message) for path in paths if path not in ignored]


def _list_reserved_paths(root: str, targets: Sequence[Target]) -> Iterator[str]:
    for directory in dict.fromkeys(target.support for target in targets):
        for path, _ in files.walk(root, directory, skip=(f"{directory}/runs", "__pycache__")):
            yield path
    for target in targets:
        for name in HOSTS[target.host].OTHER_FOLDERS:
            for path, _ in files.walk(root, f"{target.folder}/{name}", skip=("__pycache__",)):
                if _RESERVED_NAME.search(path.removeprefix(target.folder)):
                    yield path
