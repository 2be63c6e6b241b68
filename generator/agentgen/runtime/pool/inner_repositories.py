"""Makes a snapshot hold the files of submodules and nested repositories, as ordinary files."""

from __future__ import annotations

import os

from ..guard.repository import is_top
from . import private_repository
from .git import commit_of, git, listed
from .private_repository import Repository


def flatten(snapshots: Repository) -> list[str]:
    """Make `git add` descend into each inner repository of the work tree, and return their paths.

    git treats a directory as an ordinary one once the index has a file in it. The next `git add`
    removes that placeholder.
    """
    found: list[str] = []
    while True:
        entries = snapshots.list_entries("ls-files", "--cached", "--others", "--exclude-standard")
        paths = [entry.rstrip("/") for entry in entries if is_top(f"{snapshots.work_tree}/{entry}")]
        paths = [path for path in paths if path not in found]
        if not paths:
            return found
        blob = snapshots.run("hash-object", "-w", "--stdin")
        lines = "".join(f"100644 {blob}\t{path}/.agentgen-placeholder\0" for path in paths)
        snapshots.run("update-index", "--replace", "-z", "--index-info", stdin=lines)
        snapshots.stage_all_readable()
        found += paths


def write_committed_tree(snapshots: Repository, inner_paths: list[str]) -> str:
    """Return the tree of the user's HEAD, with each submodule replaced by the tree of its HEAD."""
    sources = [private_repository.get_common_directory(snapshots.project)]
    entries = _list_committed_entries(snapshots.work_tree, "")
    for path in inner_paths:
        if entries.pop(path, None):  # A repository that is no submodule is uncommitted as a whole.
            directory = os.path.join(snapshots.work_tree, path)
            sources.append(private_repository.get_common_directory(directory))
            entries.update(_list_committed_entries(directory, f"{path}/"))
    private_repository.write_alternates(snapshots.git_directory, sources)
    env = {
        "GIT_DIR": snapshots.git_directory,
        "GIT_INDEX_FILE": f"{snapshots.git_directory}/committed",
    }
    lines = "".join(f"{details}\t{path}\0" for path, details in entries.items())
    git(snapshots.work_tree, "read-tree", "--empty", env=env)
    git(snapshots.work_tree, "update-index", "-z", "--index-info", stdin=lines, env=env)
    return git(snapshots.work_tree, "write-tree", "--missing-ok", env=env)


def _list_committed_entries(directory: str, prefix: str) -> dict[str, str]:
    lines = listed(directory, "ls-tree", "-r", "HEAD") if commit_of(directory, "HEAD") else []
    pairs = (line.split("\t", 1) for line in lines)
    return {prefix + path: details for details, path in pairs}
