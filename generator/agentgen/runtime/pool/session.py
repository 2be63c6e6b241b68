"""One stretch of work on a run. Every check comes before the first write."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import UserError
from ..guard import repository
from ..names import project_root
from . import (
    borrowed,
    children,
    commands,
    definition,
    edits,
    events,
    findings,
    git_hook,
    graph,
    lifecycle,
    opening,
    plans,
    pull_request,
    report,
    run_lifecycle,
    signals,
    store,
)
from .driver import Driver
from .git import commit_of, git
from .launchers import Launcher
from .questions import Questions
from .run_branch import RunBranch
from .runner import RealRunner
from .task import Task
from .views import View

if TYPE_CHECKING:  # The code for worktrees is slow to load, and many runs have none.
    from .run_worktrees import Trees
    from .trees.survey import Survey

INTERRUPTED = "interrupted"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Session:
    def __init__(self, args: Namespace, defaults: Mapping[str, Any], cwd: str) -> None:
        """`args.file` starts a run in `cwd`. Without it, `args.run` or the latest is resumed."""
        self.project = project_root()
        self._retry_failed = bool(getattr(args, "retry_failed", False))
        self._run: store.Run | None = None
        if args.file:
            opened = opening.begin(args, defaults, self.project, cwd)
        else:
            self._run = store.Run.find(self.project, args.run, args.signal_dir)
            opening.require_own(self._run)
            self._run.lock()
            opened = opening.resume(args, defaults, self.project, self._run)
        self.definition, self.settings, self.scheduler, self._plan, self._edits = opened
        self.cwd = self.definition.cwd
        self.notes = self._plan.notes
        self.left = self._tasks_left()
        if self.settings.tick and not self.definition.is_foreign:
            raise UserError("--tick is for another tool's plan; this task file has nothing to mark")
        self._hook = ""
        self._survey = self._look_at_the_checkout(is_checked=not getattr(args, "as_stored", False))
        for command in self.commands:
            commands.argv(command)  # This raises UserError if no shell can run it.
        self.notes += self._warnings()

    def _tasks_left(self) -> list[Task]:
        everyone, stuck = self.scheduler.progress, set[str]()
        for name in graph.levels([progress.task for progress in everyone.values()]):
            is_revived = self._retry_failed or name in self._edits.edited
            stays_failed = everyone[name].state == "failed" and not is_revived
            if stays_failed or not stuck.isdisjoint(everyone[name].task.depends):
                stuck.add(name)
        left = [one for name, one in everyone.items() if name not in stuck]
        return [one.task for one in left if one.state != "done"]

    def _list_possible_tasks(self) -> list[Task]:
        """Return the tasks that are left, and a fix task if `check` may yet fail on the branch."""
        check = self.settings.check
        has_passed = self.scheduler.fresh.get_tip_failure(check) == ""
        if check and not has_passed and findings.has_branch_result(self.scheduler):
            return [*self.left, run_lifecycle.build_fix_task(self.scheduler)]
        return self.left

    def _look_at_the_checkout(self, is_checked: bool) -> Survey | None:
        if not self.scheduler.has_isolated_tasks:
            return None
        if not commit_of(self.cwd, "HEAD"):
            raise UserError("isolation: worktree needs a git repository with at least one commit")
        if is_checked:
            self._require_free_branches()
        will_work = any(task.isolated for task in self._list_possible_tasks())
        if will_work and self.settings.git_hooks:
            self._hook = git_hook.find_hook(self.cwd)
        from .trees import survey

        found = survey.survey(self.cwd, self.commands)
        if is_checked and will_work and not self.settings.setup:
            survey.require_certainty(found)
        return found

    def _require_free_branches(self) -> None:
        if commit_of(self.cwd, "refs/heads/agentgen"):
            raise UserError(
                "git can make no branch agentgen/RUN beside your branch agentgen; "
                "rename that with `git branch -m agentgen NEW`"
            )
        current = git(self.cwd, "branch", "--show-current")
        if self._run and current.startswith(f"{self._run.branch}--"):
            raise UserError(f"the run has to move the branch {current}; switch to another first")
        if self._run:
            branch = RunBranch(self.cwd, self._run)
            branch.require_usable(branch.read_state(), any(task.isolated for task in self.left))

    def _warnings(self) -> Iterator[str]:
        isolated = [task for task in self.left if task.isolated]
        if len(isolated) < len(self.left) and not repository.is_top(repository.work_tree(self.cwd)):
            yield "This is no git repository, so the run takes no snapshot of your files."
        if not isolated:
            for key in ("setup", "review"):
                if self.left and getattr(self.settings, key):
                    yield f"No task has a worktree, so there is no {key}."
            return
        if not self._run and self._has_uncommitted_changes():
            yield "Worktrees start from HEAD, so your uncommitted changes are not in them."
        if any(map(self._follows_a_shared_task, isolated)):
            yield "A task in a worktree does not see the edits of one that has none."

    def _follows_a_shared_task(self, task: Task) -> bool:
        return not all(self.scheduler.progress[name].task.isolated for name in task.depends)

    def _has_uncommitted_changes(self) -> bool:
        """The task file does not count, since a worktree borrows it."""
        plan = os.path.relpath(self.definition.source, self.cwd)
        paths = [":/"] if plan.startswith("..") else [":/", f":(exclude,literal){plan}"]
        return bool(git(self.cwd, "--no-optional-locks", "status", "--porcelain", "--", *paths))

    @property
    def commands(self) -> list[str]:
        """All that the run may give to a shell, outside the host's permission checks."""
        is_setup_used = self.scheduler.has_isolated_tasks or self.settings.check
        lines = [self.settings.setup if is_setup_used else None, self.settings.check, self._hook]
        lines += [task.verify for task in self.definition.tasks]  # A done task's may run again.
        return list(dict.fromkeys(filter(None, lines)))

    @property
    def launches(self) -> list[Task]:
        """What a launcher must be able to start: each task that is left, and each reviewer."""
        possible = self._list_possible_tasks()
        tasks = [task._replace(model=self.settings.model_named(task.model)) for task in possible]
        reviewers = {lifecycle.reviewer_of(task, self.settings) for task in possible}
        for name in sorted(filter(None, reviewers)):
            tasks.append(Task("review", "", agent=name, isolation="worktree"))
        return tasks

    def require_agents(self, known: Collection[str]) -> None:
        plan = self._plan
        if self._run:
            plan.tasks, plan.lines = self.left, [None] * len(self.left)
        is_reviewed = any(task.isolated and not task.review for task in self.left)
        if is_reviewed and self.settings.review:
            plan.settings["review"] = self.settings.review
        else:
            plan.settings.pop("review", None)
        plans.check_agents(plan, known)
        opening.require_sound(plan)

    @property
    def run(self) -> store.Run:
        """Created on first use, so that a refusal leaves nothing behind."""
        if not self._run:
            self._run = store.Run.create(self.project, self.settings.signal_dir)
            self._record(events.Open(self.settings._asdict()))
            self._write_definition()
        return self._run

    def _record(self, event: events.Event) -> None:
        now = time.time()
        self._append(event, now)
        self.scheduler.apply(event, now)

    def _append(self, event: events.Event, at: float) -> None:
        is_milestone = isinstance(event, (events.End, events.Close))
        self.run.append({**events.encode(event), "at": at}, is_milestone)

    def _write_definition(self) -> None:
        store.replace_text(self.run.path(store.DEFINITION), self.definition.as_json())
        if self.definition.is_foreign:  # Its tasks' prompts point to it.
            borrowed.copy_outside_plan(self.run, self.cwd, self.definition.source)

    def drive(
        self,
        launcher: Launcher,
        view: View,
        owner: int | None = None,
        stop: str = "",
        can_ask: bool = False,
    ) -> str:
        """Returns why the run was stopped from outside, if it was. May be called again."""
        children.adopt_orphans()
        trees = self._trees()
        questions = Questions(view) if can_ask else None
        runner = RealRunner(self.run, self.definition, self.scheduler, launcher, trees, questions)
        runner.owner = owner
        with contextlib.closing(runner), contextlib.closing(view):
            if trees:
                self._require_branch()
            runner.recover()
            self._open()
            driver = Driver(self.scheduler, self._append, runner, view, time.time)
            driver.stop_reason = stop
            with _waking(driver) as runner.wake:
                driver.drive()
        self.settings = self.scheduler.settings
        self._close()
        return driver.stop_reason

    def _trees(self) -> Trees | None:
        if not self._survey:
            return None
        from .run_worktrees import Trees

        return Trees(self.run, self.definition, self._survey)

    def _require_branch(self) -> None:
        """Create the run's branch if it is new, and record its tip if nothing has yet."""
        branch = RunBranch(self.cwd, self.run)
        state = branch.read_state()
        if not state.commit and findings.has_landed(self.scheduler):
            raise UserError(
                f"the branch {branch.name} held this run's work and is gone; "
                f"if you have merged it, `git branch {branch.name}` lets the run go on from HEAD"
            )
        if not state.commit:
            git(self.cwd, "branch", "--no-track", branch.name, state.recorded_commit or "HEAD")
        if not state.recorded_commit:
            landed = [self.scheduler.progress[task.id].attempt for task in self.scheduler.landed]
            tip = landed[-1].commit if landed else f"refs/heads/{branch.name}"
            git(self.cwd, "update-ref", branch.recorded_ref, tip)

    def _open(self) -> None:
        edited, reworded = self._edits.edited, self._edits.reworded
        for name, progress in self.scheduler.progress.items():
            if progress.state == "failed" and (self._retry_failed or name in edited):
                signals.clear(self.run, name)
        for progress in self._edits.removed:
            for where in progress.attempt.unmerged:
                self._record(events.Kept(where))
        # A crash between these two only makes the next driver take up the same edits again.
        settings = self.settings._asdict()
        self._record(events.Open(settings, self._retry_failed, edited, reworded, self._hook))
        self._write_definition()
        self._retry_failed, self._edits = False, edits.none()

    def _close(self) -> None:
        definition.refresh_tip(self.run, self.scheduler)
        if findings.has_landed(self.scheduler):
            description = pull_request.format_description(self.run, self.definition, self.scheduler)
            store.replace_text(self.run.path(report.PULL_REQUEST), description)
        if self.settings.tick:
            store.replace_text(self.run.path(report.TICK_REMARKS), "\n".join(self._tick_plan()))

    def _tick_plan(self) -> list[str]:
        """Mark the finished items of the plan, and return why any was left open."""
        if findings.list_final_failures(self.scheduler):
            return ["the result fails as a whole."]
        done, remarks = [], []
        for task in self.definition.tasks:
            progress = self.scheduler.progress[task.id]
            if findings.has_changed_nothing(progress):
                remarks.append(f'Task "{task.id}" changed nothing.')
            elif progress.state == "done":
                done.append(task)
        try:
            return remarks + plans.tick(self.definition.source, done, self.definition.tag)
        except UserError as error:
            return [str(error)]

    def exit_code(self, stop_reason: str) -> int:
        if findings.is_success(self.scheduler):
            return 0
        return 130 if stop_reason == INTERRUPTED else 1


@contextlib.contextmanager
def _waking(driver: Driver) -> Iterator[int]:
    """A descriptor that becomes readable when a child ends or we are told to stop."""

    def stop(*_: object) -> None:
        driver.stop_reason = INTERRUPTED

    read, write = os.pipe()
    os.set_blocking(write, False)
    signal.set_wakeup_fd(write, warn_on_full_buffer=False)
    before = {signal.SIGCHLD: signal.signal(signal.SIGCHLD, lambda *_: None)}
    for number in _STOP_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            before[number] = signal.signal(number, stop)
    try:
        yield read
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(-1)
        os.close(read)
        os.close(write)
