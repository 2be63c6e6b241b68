"""Finds a git repository's folders by reading its files, which is faster than starting git."""

from __future__ import annotations

import os


def inside(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def ancestors(folder: str) -> list[str]:
    """The `folder` and those above it, nearest first. For a relative path the last is empty."""
    found = [folder]
    while os.path.dirname(found[-1]) != found[-1]:
        found.append(os.path.dirname(found[-1]))
    return found


def is_top(folder: str) -> bool:
    """Whether this is the top of a work tree. Like git, it passes over an empty `.git` folder."""
    own = os.path.join(folder, ".git")
    return os.path.isfile(own) or os.path.lexists(os.path.join(own, "HEAD"))


def work_tree(folder: str) -> str:
    """The top of the work tree that holds `folder`; outside git, the folder itself."""
    folder = os.path.realpath(folder)
    return next(filter(is_top, ancestors(folder)), folder)


def git_folder(tree: str) -> str | None:
    """The folder with the repository's objects, which all its work trees share."""
    own = os.path.join(tree, ".git")
    folder = os.path.realpath(own) if os.path.isdir(own) else _follow(own)
    return folder and (_follow(os.path.join(folder, "commondir")) or folder)


def find_index(tree: str) -> str:
    """Return the path of the index file of `tree`, which may not exist."""
    dot_git = os.path.join(tree, ".git")
    directory = _follow(dot_git) if os.path.isfile(dot_git) else None
    return os.path.join(directory or dot_git, "index")


def get_main_checkout(directory: str) -> str:
    """Return the top of the repository's main work tree, or else of the one with `directory`."""
    top = work_tree(directory)
    shared = git_folder(top)
    return os.path.dirname(shared) if shared and os.path.basename(shared) == ".git" else top


def work_trees(tree: str) -> list[str]:
    """`tree`, and then every other work tree of its repository."""
    links: list[str | None] = []
    shared = git_folder(tree)
    if shared:
        links.append(shared if os.path.basename(shared) == ".git" else None)
        linked = os.path.join(shared, "worktrees")
        if os.path.isdir(linked):
            links += [_follow(os.path.join(linked, name, "gitdir")) for name in os.listdir(linked)]
    others = [os.path.dirname(link) for link in links if link and os.path.exists(link)]
    return list(dict.fromkeys([tree, *others]))


def holding(path: str, trees: list[str]) -> str:
    """The innermost of the trees that holds `path`, or else the first."""
    return max((tree for tree in trees if inside(path, tree)), key=len, default=trees[0])


def _follow(pointer: str) -> str | None:
    """The path that one of git's one-line files names."""
    try:
        with open(pointer, "rb") as file:
            target = os.fsdecode(file.read()).rstrip("\r\n").removeprefix("gitdir: ")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return os.path.realpath(os.path.join(os.path.dirname(pointer), target))
