"""What is remembered of one worktree. It is kept in the worktree's git folder, and goes with it."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field

from ...guard import system
from .. import store
from ..git import GitError


@dataclass
class Memory:
    checkout: str = ""
    copied: list[str] = field(default_factory=list)  # Files that came from the checkout.
    borrowed: list[str] = field(default_factory=list)  # The user's uncommitted files.
    submodules: dict[str, str] = field(default_factory=dict)  # The commit that we gave each.
    set_up: list[str] | None = None  # What was untracked when the first worker began.
    set_up_at: int = 0  # When that was, as `turn_began` counts.
    dependency_files: list[str] | None = None  # As they were when it was last prepared.

    # The worker's latest turn. It is open until its leftovers have been kept.
    is_turn_open: bool = False
    turn_began: int = 0  # In nanoseconds, by the file system's clock.
    reflog_length: int = 0

    # Leftovers of all turns so far.
    hidden: dict[str, bool] = field(default_factory=dict)  # Ignored files; whether each is source.
    commits: dict[str, str] = field(default_factory=dict)  # How each was left.
    branches: list[str] = field(default_factory=list)  # Those that were made to keep them.


def git_folder(top: str) -> str:
    """The git folder of this worktree alone."""
    link = os.path.join(top, ".git")
    if os.path.isdir(link):
        return link
    if not os.path.isfile(link):
        raise GitError(f"{top} is no longer a repository: its .git directory was removed")
    # Releases up to 0.2.0 made linked worktrees.
    with open(link, "rb") as file:
        folder = os.fsdecode(file.read()).rstrip("\n").removeprefix("gitdir: ")
    return os.path.normpath(os.path.join(top, folder))


def path(top: str, name: str) -> str:
    return os.path.join(git_folder(top), "agentgen", name)


def load(top: str) -> Memory:
    try:
        return Memory(**json.loads(store.read_text(path(top, "memory.json"))))
    except FileNotFoundError:
        return Memory()


def save(top: str, memory: Memory) -> None:
    system.write(path(top, "memory.json"), json.dumps(asdict(memory)))


def now(top: str) -> int:
    """The time that a file written now would get, which can lag behind the system's clock."""
    system.write(path(top, "clock"), "")
    return os.stat(path(top, "clock")).st_ctime_ns
