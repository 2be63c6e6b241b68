"""What all the worktrees of a run have in common, and the run's own fresh checkout."""

from __future__ import annotations

import contextlib
import os

from . import (
    events,
    snapshots,
    store,
)
from .definition import Definition
from .events import WHOLE_RUN
from .fresh_checks import Revision
from .git import git
from .private_repository import get_identity_options, read_project_config
from .run_branch import RunBranch
from .trees import (
    fence,
    node,
    places,
    prepare,
)
from .trees.survey import Survey
from .worktrees import Worktree, branch_of, safe_name

_FRESH_CHECKOUT = "fresh.checkout"  # No task's directory has a dot in its name.


class Trees:
    def __init__(self, run: store.Run, definition: Definition, survey: Survey) -> None:
        self.run, self.definition, self.survey = run, definition, survey
        self.home = os.path.join(places.worktree_home(definition.cwd), run.id)
        self.prefix = git(definition.cwd, "rev-parse", "--show-prefix")
        self.fence = fence.for_workers(survey, run.folder)
        self.run_branch = RunBranch(definition.cwd, run)
        # Each step's fork inherits what these cache.
        read_project_config(definition.cwd)
        get_identity_options(definition.cwd)

    def of(self, task: str) -> Worktree:
        """Return the worktree of `task`, or for WHOLE_RUN the fresh checkout."""
        top = os.path.join(self.home, _FRESH_CHECKOUT if task == WHOLE_RUN else safe_name(task))
        return Worktree(top, branch_of(self.run, task), self.run_branch)

    def cwd(self, task: str) -> str:
        """The project's folder, which need not be the repository's top."""
        return os.path.normpath(os.path.join(self.of(task).top, self.prefix))

    def environment(self, task: str, slot: int) -> dict[str, str]:
        return prepare.environment(self.survey, self.of(task).top, slot)

    def read_tip(self) -> events.Result:
        """Do the `read-tip` step."""
        self._delete_fresh_checkout()
        tip = self.run_branch.read_tip()
        return events.TipRead(WHOLE_RUN, tip.commit, tip.tree)

    def check_out(self, revision: Revision) -> events.Result:
        """Do the `check-out` step, which gives the fresh checkout no borrowed files."""
        self._delete_fresh_checkout()
        tree, alternate = self.of(WHOLE_RUN), snapshots.get_git_directory(self.run)
        tree.create(revision.commit, alternate if os.path.isdir(alternate) else "")
        for source in set(revision.original_tests.values()):
            listed = (path for path, commit in revision.original_tests.items() if commit == source)
            differing = tree.repository.list_entries(
                "diff-tree", "-r", "--name-only", source, "HEAD"
            )
            paths = sorted(set(map(self.from_top, listed)).intersection(differing))
            if paths:
                options = ("--staged", "--worktree", f"--source={source}")
                tree.repository.run_on_paths(paths, "restore", *options)
        os.makedirs(self.cwd(WHOLE_RUN), exist_ok=True)
        prepare.prepare(self.survey, tree.top)
        return events.CheckedOut(WHOLE_RUN, revision.key)

    def _delete_fresh_checkout(self) -> None:
        tree = self.of(WHOLE_RUN)
        prepare.release(self.survey, tree.top)
        tree.delete()

    def from_top(self, path: str) -> str:
        """Return `path`, which starts at the project's directory, from the repository's top."""
        return os.path.normpath(os.path.join(self.prefix, path))

    def begin_turn(self, task: str) -> None:
        prepare.mark_ready(self.of(task).top)

    def close(self) -> None:
        self._delete_fresh_checkout()
        node.discard_spares(self.home)
        with contextlib.suppress(OSError):  # Unfinished tasks keep their worktrees in it.
            os.rmdir(self.home)
