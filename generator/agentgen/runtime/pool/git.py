"""Runs git for the pool, without the user's hooks, signing or housekeeping."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

from ..errors import UserError

# Set inside a git hook, these would send every command to the user's checkout.
REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
PLAIN_DIFF = ("diff", "--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/")
_QUIET = (
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "merge.autoStash=false",
    "reftable.lockTimeout=10000",
    "rerere.enabled=false",
    "submodule.recurse=false",
)


class GitError(UserError):
    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def git(
    folder: str,
    *args: str,
    settings: tuple[str, ...] = (),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    with_hooks: bool = False,
) -> str:
    if not with_hooks:
        settings = (*settings, "core.hooksPath=/dev/null")
    options = [word for setting in (*_QUIET, *settings) for word in ("-c", setting)]
    inherited = {key: value for key, value in os.environ.items() if key not in REDIRECTS}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *options, *args],
            env={**inherited, **(env or {})},
            input=os.fsencode(stdin),
            capture_output=True,
            start_new_session=True,  # Ctrl-C must not stop it half way.
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(f"git: {output}", done.returncode)
    return os.fsdecode(done.stdout).rstrip("\n")


def succeeds(folder: str, *args: str, stdin: str = "") -> bool:
    try:
        git(folder, *args, stdin=stdin)
    except GitError:
        return False
    return True


def commit_of(folder: str, name: str) -> str:
    """The commit that a name stands for, or "" if there is none."""
    try:
        return git(folder, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
    except GitError:
        return ""


def listed(folder: str, command: str, *args: str) -> list[str]:
    """The paths, or other entries, that a command such as ls-files or diff prints."""
    return [entry for entry in git(folder, command, "-z", *args).split("\0") if entry]
