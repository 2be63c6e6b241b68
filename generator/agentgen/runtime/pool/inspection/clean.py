"""`pool clean`: removes the branches, worktrees and folders of runs, once merged or empty."""

from __future__ import annotations

import filecmp
import os
import shutil
from argparse import Namespace
from collections.abc import Iterator

from ...errors import UserError
from ...text import printable
from .. import acts, findings, opening, plans, report, store
from ..git import git, succeeds
from ..run_branch import RunBranch
from ..scheduler import Progress
from ..trees import leftovers, node, places, uncommitted
from ..wording import shown, some
from ..worktrees import Worktree, branch_of, safe_name
from . import runs
from .runs import Loaded


def main(args: Namespace, project: str) -> int:
    if args.run:
        chosen = [store.Run.find(project, args.run, args.signal_dir)]
    else:
        chosen = store.Run.all(project, args.signal_dir)
    if not chosen:
        print("There are no runs.")
    for run in chosen:
        try:
            lines = _clean(run, project, args)
        except (UserError, OSError) as error:
            lines = [f"kept: {error}"]
        print(printable("\n  ".join([f"Run {run.id}", *lines])), flush=True)
    return 0


def _clean(run: store.Run, project: str, args: Namespace) -> list[str]:
    if run.is_live():
        return ["kept: it is still going"]
    opening.require_own(run)
    run.lock()  # So that no `resume` starts meanwhile.
    try:
        loaded = runs.load(run, project)
        if loaded.definition.project != project:
            return [f"kept: it belongs to {loaded.definition.project}"]
        if loaded.scheduler.running and not loaded.scheduler.closed:
            return [f"kept: its workers may be going still; see `{args.program} cancel {run.id}`"]
        return list(_Cleaner(loaded, args).clean())
    finally:
        run.unlock()


class _Cleaner:
    def __init__(self, loaded: Loaded, args: Namespace) -> None:
        self._run, self._scheduler, self._definition = loaded
        self._cwd, self._is_dry, self._is_named = loaded.definition.cwd, args.dry_run, args.run
        self._verb = "would remove" if args.dry_run else "removed"
        self._insist = f"`{args.program} clean {self._run.id}` gives that up"
        self._branches = runs.Branches(self._cwd)
        self._run_branch = RunBranch(self._cwd, self._run)
        self._home = ""
        if any(task.isolated for task in self._definition.tasks):
            self._home = os.path.join(places.worktree_home(self._cwd), self._run.id)

    def clean(self) -> Iterator[str]:
        trees, branches = self._worktrees(), self._branches.of(self._run)
        held = self._unmerged(trees, branches)
        if held:
            yield f"kept, not merged: {some([_named(one) for one in held])}"
        if self._run_branch.recorded_ref in held:  # Without the branch, it would count as given up.
            del branches[self._run.branch]
        if self._can_go_on() and (held or self._scheduler.counts["done"]):
            if not self._is_named:
                yield f"kept: it has tasks that `resume` can still do; {self._insist}"
                return
            if held:  # The work that stays can only be taken up again with the run's branch.
                branches.pop(self._run.branch, None)
        yield from self._remove_git_parts([tree for tree, _ in trees], list(branches), held)
        if not held:
            yield self._remove_folder()

    def _unmerged(
        self, trees: list[tuple[Worktree, Progress]], branches: dict[str, str]
    ) -> list[str]:
        held = [tree.top for tree, progress in trees if self._holds_work(tree, progress)]
        held += [name for name, commit in branches.items() if not self._is_spent(commit)]
        if self._run.branch in branches and self._run.branch not in held:
            recorded = self._run_branch.get_recorded_tip()
            held += [] if self._is_spent(recorded) else [self._run_branch.recorded_ref]
        return held + self._kept_folders()

    def _can_go_on(self) -> bool:
        is_all_done = self._scheduler.counts["done"] == len(self._scheduler.progress)
        return not is_all_done or bool(findings.why_stopped(self._scheduler))

    def _worktrees(self) -> list[tuple[Worktree, Progress]]:
        found = []
        for name, progress in self._scheduler.progress.items():
            top = os.path.join(self._home, safe_name(name))
            if self._home and os.path.isdir(top):
                tree = Worktree(top, branch_of(self._run, name), self._run_branch)
                found.append((tree, progress))
        return found

    def _is_spent(self, commit: str) -> bool:
        return commit == self._definition.base or self._branches.is_merged(commit)

    def _holds_work(self, tree: Worktree, progress: Progress) -> bool:
        if not tree.is_ready():
            return False  # It is half made or half removed.
        done = acts.read(self._run, progress.task.id, range(1, progress.attempt.launches + 1))
        try:
            files = uncommitted.list_files(tree.top, progress.attempt.command_spans)
            if files or tree.unsaved() or leftovers.has_any(tree.top, *done):
                return True
            return not self._is_spent(git(tree.top, "rev-parse", "HEAD"))
        except UserError:
            return True

    def _kept_folders(self) -> list[str]:
        """Those with files that were set aside, and worktrees that no present task accounts for."""
        top = git(self._cwd, "rev-parse", "--show-toplevel") if self._home else self._cwd
        folders = [one for one in _children(self._run.path("kept")) if _differs(one, top)]
        folders += _children(self._old_home())
        folders += self._left_by_a_move()
        known = {safe_name(name) for name in self._scheduler.progress}
        for folder in _children(self._home):
            if os.path.basename(folder) not in known and os.path.isfile(f"{folder}.json"):
                folders.append(folder)
        return folders

    def _left_by_a_move(self) -> list[str]:
        """The worktrees from before the project was moved. Only this run knows of them."""
        named = [one for one in report.unmerged(self._scheduler) if os.path.isabs(one)]
        worktrees = [one for one in named if os.path.isfile(f"{one}.json") and os.path.isdir(one)]
        return [one for one in worktrees if os.path.dirname(one) != self._home]

    def _old_home(self) -> str:
        """Where release 0.1.0 put the run's worktrees."""
        return os.path.join(self._cwd, store.RUNS, ".worktrees", self._run.id)

    def _remove_git_parts(
        self, trees: list[Worktree], branches: list[str], held: list[str]
    ) -> Iterator[str]:
        """A branch that cannot be removed is added to `held`."""
        for tree in trees:
            if tree.top not in held:
                if not self._is_dry:
                    tree.delete()
                yield f"{self._verb} the worktree {shown(tree.top)}"
        for name in branches:
            if name in held:
                continue
            if self._is_dry or succeeds(self._cwd, "branch", "--delete", "--force", name):
                yield f"{self._verb} the branch {name}"
            else:
                held.append(name)
                yield f"kept the branch {name}: it is checked out"
        if self._home and not self._is_dry:
            node.discard_spares(self._home)

    def _remove_folder(self) -> str:
        need = "" if self._is_named else self._need_for_folder()
        if need:
            return f"kept its folder: {need}; {self._insist}"
        if not self._is_dry:
            os.unlink(self._run.path(store.DEFINITION))  # First, so that no half of a run is found.
            succeeds(self._cwd, "update-ref", "-d", self._run_branch.recorded_ref)
            for folder in filter(None, (self._run.folder, self._home, self._old_home())):
                shutil.rmtree(folder, ignore_errors=True)
            for home in store.list_homes(self._definition.project):
                if os.path.islink(link := os.path.join(home, self._run.id)):
                    os.unlink(link)
        return f"{self._verb} its folder, with its logs and answers"

    def _need_for_folder(self) -> str:
        lost = [path for loss in self._scheduler.checkout.losses for path in loss.paths]
        if lost:
            return f"its snapshots have the removed changes to {some(lost)}"
        done = [one for one in self._scheduler.progress.values() if one.state == "done"]
        answers = [one.task.id for one in done if not one.attempt.changed]
        if answers:
            return f"the answer is all that there is of {some(answers)}"
        if self._open_items() & {one.task.headline for one in done}:
            return "it is the only record that items still open in the plan are done"
        return ""

    def _open_items(self) -> set[str]:
        if not (self._definition.is_foreign and os.path.isfile(self._definition.source)):
            return set()
        plan = plans.load(self._definition.source, tag=self._definition.tag)
        return {task.headline for task in plan.tasks}


def _children(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in store.names_in(folder)]
    return [path for path in paths if os.path.isdir(path)]


def _differs(folder: str, checkout: str) -> bool:
    """Whether the folder has a file that the checkout does not have, with the same contents."""
    for parent, _, names in os.walk(folder):
        other = os.path.join(checkout, os.path.relpath(parent, folder))
        if len(filecmp.cmpfiles(parent, other, names, shallow=False)[0]) < len(names):
            return True
    return False


def _named(place: str) -> str:
    return shown(place) if os.path.isabs(place) else place
