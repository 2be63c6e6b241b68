"""Stops git from pushing in the read-only shell, including from scripts.

Fetching is unaffected, and so is a push from another repository to a local path.
"""

from __future__ import annotations

import os
import zlib

from . import checkouts, repository, store, system
from .ignored import run_git
from .scope import Scope

# Only `git push` parses this key. It prints the invalid value and exits before it connects.
_FAILING_CONFIG = '[push]\nrecurseSubmodules = "agentgen: a read-only shell cannot push"\n'
_DENIED_TRANSPORT = "agentgen-read-only-shell-cannot-push::"  # No such remote helper exists.
_LOCAL_PREFIXES = ("/", ".", "~", "file://")


def deny_pushes(scope: Scope) -> None:
    """Configure git through the environment, and add remotes on disk to `scope.protected`."""
    # Linked worktrees share their configuration, so one tree for each repository is enough.
    trees = {repository.git_folder(tree): tree for tree in reversed(scope.trees)}
    git_directories = list(filter(None, trees))
    urls = []
    for git_directory in git_directories:
        for url in _list_remote_urls(trees[git_directory]):
            local_repository = _find_local_repository(url, trees[git_directory])
            if local_repository:
                scope.protected.append(local_repository)
            else:
                urls.append(url)
    scope.protected = list(dict.fromkeys(scope.protected))
    directory = store.folder_for(scope.owner, scope)
    failing_path = _write_config(directory, _FAILING_CONFIG)
    path = _write_config(directory, _build_config(git_directories, urls, failing_path))
    # Scripts overwrite GIT_CONFIG_COUNT, whereas `git -c` appends to this variable.
    quoted = "'" + f"include.path={path}".replace("'", "'\\''") + "'"
    inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    os.environ["GIT_CONFIG_PARAMETERS"] = f"{inherited} {quoted}".lstrip()


def _list_remote_urls(tree: str) -> list[str]:
    entries = run_git(tree, "config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$")
    return [entry.partition("\n")[2] for entry in entries]


def _find_local_repository(url: str, tree: str) -> str | None:
    """Return the git directory that `url` names, if it is on disk."""
    path = os.path.join(tree, os.path.expanduser(url.removeprefix("file://")))
    for candidate in map(os.path.realpath, (path, f"{path}.git")):
        git_directory = repository.git_folder(candidate) or candidate
        if checkouts.is_git_directory(git_directory):
            return git_directory
    return None


def _build_config(git_directories: list[str], urls: list[str], failing_path: str) -> str:
    lines = []
    # In these repositories and their submodules, every push fails, whatever its URL.
    for directory in git_directories:
        glob = "".join(f"\\{char}" if char in "\\*?[" else char for char in directory)
        for condition in (f"gitdir:{glob}", f"gitdir:{glob}/"):
            lines += [f"[includeIf {_quote(condition)}]", f"path = {_quote(failing_path)}"]
    # Elsewhere the longest matching prefix applies. The empty one matches every URL, and a whole
    # URL overrides the user's own `pushInsteadOf`.
    lines.append(f"[url {_quote(_DENIED_TRANSPORT)}]\npushInsteadOf = {_quote('')}")
    rewrites = {url: _DENIED_TRANSPORT + url for url in urls}
    for prefix in _LOCAL_PREFIXES:
        rewrites[prefix] = prefix
    for prefix, replacement in rewrites.items():
        lines += [f"[url {_quote(replacement)}]", f"pushInsteadOf = {_quote(prefix)}"]
    return "\n".join(lines) + "\n"


def _quote(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _write_config(directory: str, content: str) -> str:
    """Return the file's path, which depends on `content` so that concurrent commands agree."""
    data = os.fsencode(content)
    path = os.path.join(directory, f"{zlib.crc32(data):08x}.gitconfig")
    if system.read(path) != data:
        system.write(path, data)
    return path
