"""Finds the work trees to which an agent's restrictions apply."""

from __future__ import annotations

import os

from . import repository, system


def list_checkouts(project: str, working_directories: list[str]) -> list[str]:
    """Return the work trees of `project` and of each working directory, the project's own first.

    Outside git, a directory counts as a work tree, unless it contains the temporary directory.
    """
    trees = list_related_trees(repository.work_tree(project))
    for directory in map(os.path.realpath, working_directories):
        if any(repository.inside(directory, tree) for tree in trees):
            continue
        tree = repository.work_tree(directory)
        if repository.is_top(tree) or not repository.inside(get_temporary_directory(), tree):
            trees += list_related_trees(tree)
    return list(dict.fromkeys(trees))


def list_related_trees(tree: str) -> list[str]:
    """Return `tree`, its linked worktrees, and the work trees of its alternate repositories."""
    trees = repository.work_trees(tree)
    for git_directory in list_git_directories(tree)[1:]:
        if os.path.basename(git_directory) == ".git":
            trees += repository.work_trees(os.path.dirname(git_directory))
    return trees


def list_git_directories(tree: str) -> list[str]:
    """Return the git directory of `tree`, then those named in its `objects/info/alternates`."""
    git_directory = repository.git_folder(tree)
    if not git_directory:
        return []
    objects = os.path.join(git_directory, "objects")
    alternates = os.fsdecode(system.read(os.path.join(objects, "info", "alternates")))
    parents = [
        os.path.realpath(os.path.join(objects, line, "..")) for line in alternates.split("\n")
    ]
    return list(dict.fromkeys([git_directory, *filter(is_git_directory, parents)]))


def is_git_directory(path: str) -> bool:
    return os.path.isfile(os.path.join(path, "HEAD")) and os.path.isdir(f"{path}/objects")


def map_project_roots(project: str, trees: list[str]) -> dict[str, str]:
    """Return the directory in each of `trees` from which relative path patterns start.

    That is the path of `project` relative to `trees[0]`, or the top if a tree has no such path.
    """
    relative_path = os.path.relpath(project, trees[0])
    roots = {tree: os.path.normpath(os.path.join(tree, relative_path)) for tree in trees}
    return {tree: root if os.path.isdir(root) else tree for tree, root in roots.items()}


def get_temporary_directory() -> str:
    return os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
