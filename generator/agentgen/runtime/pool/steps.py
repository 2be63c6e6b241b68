"""The steps of an isolated task that work with git. Each runs in a fork, and gives one event."""

from __future__ import annotations

import contextlib
import json
import os

from ..errors import UserError
from . import (
    acts,
    borrowed,
    changed_tests,
    events,
    legacy_worktrees,
    preservation,
    store,
    summaries,
)
from .events import Outcome, Step
from .git import commit_of, listed
from .run_branch import BranchError, is_ancestor
from .run_worktrees import Trees
from .scheduler import Progress
from .secret_values import SecretError
from .settings import Settings
from .trees import (
    leftovers,
    memory,
    prepare,
    submodules,
    trespass,
)
from .worktrees import Commit

_UNSETTLED = (
    "the conflict in {} is not settled. A file with no markers is binary, or one side deleted it: "
    "write it again as it should be, or delete it"
)


class Steps:
    def __init__(self, trees: Trees, progress: Progress, settings: Settings) -> None:
        self._trees, self._run, self._settings = trees, trees.run, settings
        self._progress, self._attempt = progress, progress.attempt
        self._name = progress.task.id
        self._tree = trees.of(self._name)
        self._kept_directory = self._run.path("kept", store.file_name(self._name))

    def run_open_step(self) -> events.Result:
        assert self._attempt.step
        run_step = {
            Step.PREPARE: self._prepare,
            Step.READY: self._ready,
            Step.CATCH_UP: self._merge,
            Step.SAVE: self._save,
            Step.AMEND: self._amend,
            Step.TIDY: self._tidy,
            Step.MERGE: self._merge,
            Step.UNMERGE: self._unmerge,
            Step.ADVANCE: self._advance,
            Step.REMOVE: self._remove,
        }[self._attempt.step]
        try:
            legacy_worktrees.make_private(self._tree)
            return run_step()
        except BranchError as error:
            return events.Broke(self._name, Outcome.FATAL, str(error))
        except SecretError as error:
            return events.Overruled(self._name, str(error))

    def _prepare(self) -> events.Result:
        if self._tree.is_ready():
            is_edited = self._was_edited_by_the_user()
            if is_edited:
                with contextlib.suppress(SecretError):  # The `save` step reports it.
                    self._commit()
            return events.Prepared(
                self._name, self._tree.top, is_ready=True, has_unsaved_work=is_edited
            )
        tip = self._trees.run_branch.read_tip(will_advance=True).commit
        try:
            return self._create(tip)
        except (UserError, OSError) as error:
            return events.Broke(self._name, Outcome.FATAL, f"no worktree could be made: {error}")

    def _was_edited_by_the_user(self) -> bool:
        """While the run lay stopped. What changed before that may be a command's output."""
        attempt, top = self._attempt, self._tree.top
        if not attempt.commit or attempt.left_at is None:
            return False
        paths = [os.path.join(top, name) for name in self._tree.unsaved()]
        is_edited = any(trespass.has_changed(path, int(attempt.left_at * 1e9)) for path in paths)
        # An interrupted hook leaves HEAD on the parent.
        parent = commit_of(top, f"{attempt.commit}^") if attempt.hook_step is Step.HOOK else ""
        return is_edited or commit_of(top, "HEAD") not in (attempt.commit, parent)

    def _create(self, tip: str) -> events.Prepared:
        tree, definition = self._tree, self._trees.definition
        was_taken_over = definition.is_upgraded and legacy_worktrees.take_over(
            self._run, self._progress, tree, self._trees.prefix
        )
        kept_commit = tree.get_saved_commit()
        tree.create(kept_commit or tip)
        os.makedirs(self._trees.cwd(self._name), exist_ok=True)
        self._borrow(self._borrowed())
        prepare.prepare(self._trees.survey, tree.top)
        if not self._settings.setup:
            self._ready()
        return events.Prepared(
            self._name, tree.top, True, tree.is_ready(), bool(kept_commit), was_taken_over
        )

    def _ready(self) -> events.Result:
        if not self._attempt.commit:
            self._trees.begin_turn(self._name)
        self._tree.record_extras(prepare.copied(self._tree.top))
        return events.Tidied(self._name)

    def _borrowed(self) -> list[str]:
        """A file that the run's work has changed or deleted stays as that left it."""
        definition = self._trees.definition
        names = borrowed.find(definition.cwd, definition.source)
        options = ("--name-only", "--no-renames", "--relative", definition.base or self._run.branch)
        changed = listed(self._trees.cwd(self._name), "diff", *options, "HEAD") if names else []
        return sorted(set(names).difference(changed))

    def _borrow(self, names: list[str]) -> None:
        borrowed.copy(names, self._trees.definition.cwd, self._trees.cwd(self._name))
        inherited = borrowed.copy_from_main_checkout(self._trees.definition.cwd, self._tree.top)
        prepare.record_borrowed(self._tree.top, [*map(self._trees.from_top, names), *inherited])

    def _furnish(self) -> bool:
        """Put back what a `git clean` took. Returns whether `setup` has to run again."""
        target = self._trees.cwd(self._name)
        self._borrow([name for name in self._borrowed() if not os.path.lexists(f"{target}/{name}")])
        was_cleaned = prepare.prepare(self._trees.survey, self._tree.top)
        self._tree.record_extras(prepare.copied(self._tree.top))
        return was_cleaned and bool(self._settings.setup)

    def _tidy(self) -> events.Result:
        self._tree.restore()
        self._furnish()
        return events.Tidied(self._name)

    def _save(self) -> events.Result:
        trespasses, unsettled = self._trespasses(), self._tree.unsettled_conflicts()
        if unsettled and not trespasses:
            return events.Overruled(self._name, _UNSETTLED.format(", ".join(unsettled)))
        saved = self._saved(self._commit())
        if trespasses:
            return events.Broke(self._name, Outcome.FAILED, trespasses)
        left = self._leftovers()
        problems = [f"{one.what}. {one.advice}" for one in left if one.blocks]
        marked = self._tree.with_conflict_marks(self._attempt.conflicts)
        if marked:
            problems.append(f"conflict markers are left in {', '.join(marked)}")
        remarks = [f"{one.what}. {one.advice}" for one in left if not one.blocks]
        return saved._replace(
            problem="\n".join(problems),
            remark="\n".join(remarks),
            needs_setup=self._furnish(),
        )

    def _trespasses(self) -> str:
        done = self._acts()
        found = trespass.find(self._trees.definition.cwd, self._tree.top, *done)
        return f"the worker {'; '.join(found)}" if found else ""

    def _leftovers(self) -> list[leftovers.Leftover]:
        tree = self._tree
        return leftovers.keep(tree.top, tree.branch, self._kept_directory, *self._acts())

    def _acts(self) -> acts.Acts:
        launches = range(self._attempt.launches_saved + 1, self._attempt.launches + 1)
        return acts.read(self._run, self._name, launches)

    def _amend(self) -> events.Result:
        if self._tree.repository.run("write-tree") == self._attempt.tree:
            return self._get_last_save()
        return self._saved(self._commit_index())

    def _commit(self) -> Commit:
        self._tree.add_extras(prepare.uncovered(self._tree.top))
        # `git add` would fail on a repository in the worktree, or store only a pointer to it.
        self._tree.stage(left_out=submodules.untracked(self._tree.top))
        return self._commit_index()

    def _commit_index(self) -> Commit:
        """A borrowed file is committed only if `files` names it, and a copied file never is."""
        task, known = self._progress.task, memory.load(self._tree.top)
        private_files = {*known.borrowed} - {*map(self._trees.from_top, task.files)} | {
            *known.copied
        }
        message = summaries.commit_message(task, self._run)
        return self._tree.commit(message, private_files, self._trees.survey.secrets)

    def _get_last_save(self) -> events.Saved:
        attempt = self._attempt
        saved = events.Saved(self._name, attempt.commit, attempt.tree, attempt.changed or ())
        return saved._replace(test_changes=attempt.test_changes)

    def _saved(self, commit: Commit) -> events.Saved:
        store.replace_text(self._run.diff_path(self._name), self._tree.diff(commit))
        start = self._trees.prefix or "."
        changed = [os.path.relpath(name, start) for name in self._tree.changed(commit)]
        tests = changed_tests.find_test_changes(
            self._tree.repository.run, commit.base, commit.id, start, self._settings.check
        )
        return events.Saved(self._name, commit.id, commit.tree, changed, test_changes=tests)

    def _merge(self) -> events.Result:
        attempt, tip = self._attempt, self._trees.run_branch.read_tip().commit
        if attempt.commit and is_ancestor(self._tree.project, tip, attempt.commit):
            return self._get_last_save()
        if not attempt.commit and attempt.launches > attempt.launches_saved:
            self._commit()  # A worker was cut short, and then its task was edited.
        self._tree.restore()
        conflicts = self._tree.merge(tip)
        if conflicts:
            return events.Clashed(self._name, conflicts)
        saved = self._saved(self._commit())
        return saved._replace(needs_setup=self._furnish())

    def _unmerge(self) -> events.Result:
        saved = self._saved(self._tree.go_back_to(self._attempt.own_commit))
        return saved._replace(needs_setup=self._furnish())

    def _advance(self) -> events.Result:
        return events.Advanced(self._name, self._trees.run_branch.advance(self._attempt.commit))

    def _remove(self) -> events.Result:
        """What has not landed stays on the task's branch, or else in the worktree itself."""
        tree = self._tree
        # After a crash the worktree may be gone, and then only this file names what was kept.
        record = self._run.log_path(self._name, self._attempt.launches, "removed.json")
        removed = events.Removed(self._name, [], self._attempt.changed)
        try:
            if tree.is_ready():
                removed = self._preserve_work()
                store.replace_text(record, json.dumps(removed))
                prepare.release(self._trees.survey, tree.top)
            elif os.path.exists(record):
                removed = events.Removed(*json.loads(store.read_text(record)))
            tree.delete()
            branches = [] if tree.drop_branch_if_merged() else [tree.branch]
        except (UserError, OSError) as error:
            return removed._replace(kept=[tree.top], note=f"its worktree is kept: {error}")
        return removed._replace(kept=[*branches, *removed.kept])

    def _preserve_work(self) -> events.Removed:
        """Commit or copy all that is in the worktree, and return where it is."""
        changed, notes = self._attempt.changed, []
        if not self._attempt.commit:
            notes.append(self._trespasses())
            changed = self._saved(self._commit()).changed
        found = self._leftovers()
        branches = [leftover.where for leftover in found if leftover.is_branch]
        preservation.publish_branches(self._tree, branches, self._trees.survey.secrets)
        spans = self._attempt.command_spans
        found += preservation.copy_uncommitted_files(self._tree.top, spans, self._kept_directory)
        notes += [f"{leftover.what}; it is kept in {leftover.where}" for leftover in found]
        kept = list(dict.fromkeys(leftover.where for leftover in found))
        return events.Removed(self._name, kept, changed, "\n".join(filter(None, notes)))
