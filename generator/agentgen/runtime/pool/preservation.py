"""Copies all that a task's commit lacks out of its worktree, before that is deleted."""

from __future__ import annotations

from collections.abc import Sequence

from .secret_values import SecretError, Secrets
from .trees import memory, uncommitted
from .trees.leftovers import Leftover
from .wording import some
from .worktrees import Worktree


def publish_branches(tree: Worktree, branches: Sequence[str], secrets: Secrets) -> None:
    """Copy private `branches` to the user's repository. Raises SecretError if one has a secret."""
    for branch in branches:
        history = ("log", "-m", branch, "--not", tree.run_branch.get_recorded_tip())
        patch = tree.repository.run(*history, "--patch", "--text", "--no-textconv", "--no-ext-diff")
        paths = tree.repository.list_entries(*history, "--format=", "--name-only")
        if secrets.redact(patch) != patch or set(paths).intersection(memory.load(tree.top).copied):
            raise SecretError(f"its branch {branch} has a file or a secret from .worktreeinclude")
        tree.publish(f"refs/heads/{branch}", branch)


def copy_uncommitted_files(
    top: str, command_spans: Sequence[tuple[float, float]], output_directory: str
) -> list[Leftover]:
    """Copy the files, and describe those that no earlier inspection of a turn has named."""
    known, names = memory.load(top), uncommitted.list_files(top, command_spans)
    uncommitted.copy_files(top, names, output_directory)
    borrowed = [name for name in names if name in known.borrowed]
    others = [name for name in names if name not in borrowed and name not in known.hidden]
    descriptions = []
    if borrowed:
        descriptions.append(
            f"it edited your uncommitted {some(borrowed)}, which `files` must name to commit"
        )
    if others:
        descriptions.append(f"no commit holds {some(others)}")
    return [Leftover(text, output_directory, "", False) for text in descriptions]
