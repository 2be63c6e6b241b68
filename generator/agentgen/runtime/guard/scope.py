"""What one command must not reach, whichever method confines it."""

from __future__ import annotations

import os

from .. import hosts
from . import checkouts, repository, system
from .spec import decode_spec


class Scope:
    """One command, and the paths that it is kept from. Making one also sets its environment."""

    def __init__(self, owner: str, spec: str, argv: list[str]) -> None:
        self.owner = owner  # The commands of one owner share their build output.
        self.argv = argv
        (self.project, *directories), self.denied_patterns = decode_spec(spec)
        self.trees = checkouts.list_checkouts(self.project, [*directories, *_find_start_tree()])
        self.tree = repository.holding(os.getcwd(), self.trees)  # The work tree that it runs in.
        if self.tree == "/":
            raise OSError("the project is the root folder; start the host in a project's folder")
        self.protected = _list_protected_paths(self.tree, self.trees)  # These are read-only.
        self.hidden: list[str] = []  # A host's files, which it should not even read.
        self.denied_paths: list[str] = []  # The matches of `denied_patterns`; see confine.py.
        self.host_files: list[str] = []  # The host has it create these, outside the project.
        for host in hosts.carried():
            self._ask(host)
        _redirect_lfs(self.tree)
        _switch_off_build_daemons()

    def _ask(self, host: str) -> None:
        if os.path.exists(os.path.join(system.RUNTIME, "hosts", host, "confined.py")):
            hosts.module(host, "confined").prepare(self)


def _find_start_tree() -> list[str]:
    """Return the git work tree in which the command starts, unless it is a temporary copy."""
    tree = repository.work_tree(os.getcwd())
    is_temporary = repository.inside(tree, checkouts.get_temporary_directory())
    return [tree] if repository.is_top(tree) and not is_temporary else []


def _list_protected_paths(tree: str, trees: list[str]) -> list[str]:
    paths = list(trees)
    for checkout in trees:
        paths += checkouts.list_git_directories(checkout)
    if os.path.isfile(os.path.join(tree, ".git")):
        paths.append(os.path.join(tree, ".git"))
    if not any(repository.inside(system.RUNTIME, folder) for folder in trees):
        paths.append(system.RUNTIME)
    return list(dict.fromkeys(paths))


def _redirect_lfs(tree: str) -> None:
    """Give Git LFS a store outside the git folder, since even `git status` writes to its store."""
    git_folder = repository.git_folder(tree)
    if not git_folder or not os.path.isdir(os.path.join(git_folder, "lfs")):
        return
    # LFS looks for a missing object beside each of git's alternate object folders. The path is
    # found when the filter runs, so that it is right for any repository that the command uses.
    alternate = (
        'GIT_ALTERNATE_OBJECT_DIRECTORIES="$(cd "$(git rev-parse --git-path objects)"; pwd)"'
    )
    settings = {
        "lfs.storage": os.path.join(system.user_folder("XDG_CACHE_HOME", "~/.cache"), "lfs"),
        "filter.lfs.process": f"{alternate} git-lfs filter-process",
    }
    for key, value in settings.items():
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        os.environ[f"GIT_CONFIG_KEY_{count}"] = key
        os.environ[f"GIT_CONFIG_VALUE_{count}"] = value
        os.environ["GIT_CONFIG_COUNT"] = str(count + 1)


def _switch_off_build_daemons() -> None:
    """A daemon of the user's would write for the command, and a confined one would lose the user's
    later builds."""
    gradle = os.environ.get("GRADLE_OPTS", "")
    os.environ["GRADLE_OPTS"] = f"{gradle} -Dorg.gradle.daemon=false".strip()
    os.environ.update(NX_DAEMON="false", MSBUILDDISABLENODEREUSE="1")
