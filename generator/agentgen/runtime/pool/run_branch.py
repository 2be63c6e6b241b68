"""The run's branch in the user's repository.

The user can move that branch. So a ref outside refs/heads records the last tip that the pool saw:
it keeps merged work reachable, and shows whether the branch has lost commits since.
"""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import UserError
from . import store
from .git import git, succeeds


class BranchError(UserError):
    """The run's branch cannot be used until the user acts. No task is at fault."""


class BranchState(NamedTuple):
    commit: str = ""  # Empty if the branch does not exist.
    tree: str = ""
    checked_out_in: str = ""
    recorded_commit: str = ""


class RunBranch:
    def __init__(self, project: str, run: store.Run) -> None:
        self.project, self.name = project, run.branch
        self.recorded_ref = f"refs/agentgen/{run.id}/tip"
        self._ref = f"refs/heads/{run.branch}"
        self._lock_path = run.path("branch.lock")

    def read_state(self) -> BranchState:
        """Return the branch and the recorded tip as they are. This writes nothing."""
        fields = "--format=%(refname) %(objectname) %(tree) %(worktreepath)"
        output = git(self.project, "for-each-ref", fields, self._ref, self.recorded_ref)
        rows = {line.partition(" ")[0]: line.split(" ", 3)[1:] for line in output.splitlines()}
        commit, tree, checked_out_in = rows.get(self._ref, ("", "", ""))
        return BranchState(commit, tree, checked_out_in, rows.get(self.recorded_ref, [""])[0])

    def get_recorded_tip(self) -> str:
        """Return a commit that contains the base of every task."""
        state = self.read_state()
        return state.recorded_commit or state.commit

    def describe_lost_commits(self, state: BranchState) -> str:
        """Return an error message if the branch no longer contains the recorded tip, else ""."""
        recorded = state.recorded_commit
        if recorded in ("", state.commit) or is_ancestor(self.project, recorded, state.commit):
            return ""
        problem = "was reset or rewritten" if state.commit else "is gone"
        return (
            f"the branch {self.name} {problem}, and no longer contains the run's commit "
            f"{recorded[:12]}; to restore it, run `git branch --force {self.name} "
            f"{self.recorded_ref}`, after saving any commits of your own. If no task is "
            f"unfinished, `git update-ref {self.recorded_ref} {self.name}` accepts it as it is"
        )

    def require_usable(self, state: BranchState, will_advance: bool) -> None:
        problem = self.describe_lost_commits(state)
        if problem:
            raise BranchError(problem)
        if will_advance and state.checked_out_in:
            raise BranchError(
                f"the branch {self.name} is checked out in {state.checked_out_in}, so the run "
                "cannot move it; switch to another branch there, or run `git switch --detach`"
            )

    def read_tip(self, will_advance: bool = False) -> BranchState:
        """Return the current tip and record it. Raises BranchError as `require_usable` does."""
        with self._lock():
            state = self.read_state()
            self.require_usable(state, will_advance)
            if state.commit != state.recorded_commit:
                git(self.project, "update-ref", self.recorded_ref, state.commit)
        return state

    def advance(self, commit: str) -> bool:
        """Fast-forward to `commit`. Return False if the branch has commits that it lacks."""
        tip = self.read_tip(will_advance=True).commit
        if not is_ancestor(self.project, tip, commit):
            return False
        updates = f"update {self._ref} {commit} {tip}\nupdate {self.recorded_ref} {commit}\n"
        with self._lock():
            git(self.project, "update-ref", "-m", "agentgen", "--stdin", stdin=updates)
        return True

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """git updates two refs one after the other, and a reader must not see only one changed."""
        with open(self._lock_path, "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def is_ancestor(directory: str, ancestor: str, descendant: str) -> bool:
    return succeeds(directory, "merge-base", "--is-ancestor", ancestor, descendant)
