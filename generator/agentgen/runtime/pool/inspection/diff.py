"""`pool diff`: what a run or one of its tasks changed."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from argparse import Namespace

from ...text import printable
from .. import store
from ..git import PLAIN_DIFF, commit_of, git
from ..run_branch import RunBranch
from ..trees import memory, submodules
from ..worktrees import Worktree, branch_of
from . import runs
from .runs import Loaded


def main(args: Namespace, project: str) -> int:
    loaded = runs.meant(args, project)
    text = _of_run(loaded) if args.task is None else _of_task(loaded, args.task)
    if not text:
        whose = f"run {loaded.run.id}" if args.task is None else f"task {args.task}"
        print(printable(f"There are no changes by {whose}."), file=sys.stderr)
        return 0
    if args.stat:
        text = git("/", "apply", "--stat", stdin=f"{text}\n\n")
    if sys.stdout.isatty():
        print(printable(text.expandtabs()))
    else:
        sys.stdout.buffer.write(os.fsencode(f"{text}\n"))  # Byte for byte, for `git apply`.
    return 0


def _of_run(loaded: Loaded) -> str:
    """What has landed on the run's branch, then what tasks changed in the checkout itself."""
    run, scheduler, definition = loaded
    tip = commit_of(definition.cwd, f"refs/heads/{run.branch}")
    if tip:
        base = definition.base or git(definition.cwd, "merge-base", "HEAD", tip)
        parts = [_between(definition.cwd, base, tip)]
    else:
        parts = [_of_task(loaded, task.id) for task in scheduler.landed]
    parts += [_of_task(loaded, task.id) for task in definition.tasks if not task.isolated]
    return "\n".join(dict.fromkeys(filter(None, parts)))


def _of_task(loaded: Loaded, task: str) -> str:
    run, scheduler, definition = loaded
    attempt = scheduler.progress[task].attempt
    if attempt.worktree and not attempt.commit:
        tree = Worktree(attempt.worktree, branch_of(run, task), RunBranch(definition.cwd, run))
        if tree.is_ready():
            return _unsaved(tree)
    if attempt.changed and attempt.commit and commit_of(definition.cwd, attempt.commit):
        return _between(definition.cwd, f"{attempt.commit}^", attempt.commit)
    path = run.diff_path(task)
    return store.read_text(path) if os.path.exists(path) else ""


def _between(folder: str, *commits: str, index: dict[str, str] | None = None) -> str:
    binary = () if sys.stdout.isatty() else ("--binary",)
    text = git(folder, *PLAIN_DIFF, "--no-relative", "--no-textconv", *binary, *commits, env=index)
    # A binary patch ends with an empty line, which `git` has stripped.
    return f"{text}\n" if "\nGIT binary patch\n" in text.rpartition("diff --git ")[2] else text


def _unsaved(tree: Worktree) -> str:
    """The worktree as it is now. A copy of its index shows new files, and disturbs no worker."""
    left_out = [
        *tree.untouched_extras(),
        *memory.load(tree.top).copied,
        *submodules.untracked(tree.top),
    ]
    paths = ["--", ".", *(f":(exclude,literal){name}" for name in left_out)]
    base = tree.find_base()
    with tempfile.TemporaryDirectory() as scratch:
        own = os.path.join(memory.git_folder(tree.top), "index")
        index = {"GIT_INDEX_FILE": shutil.copy2(own, scratch)}
        new = git(tree.top, "ls-files", "-z", "--others", "--exclude-standard", *paths)
        if new:
            options = ("--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            git(tree.top, "--literal-pathspecs", "add", *options, stdin=new, env=index)
        return _between(tree.top, base, *paths, index=index)
