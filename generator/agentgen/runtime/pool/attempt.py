"""What is known of one task's work, from the results of its steps. It lasts across retries."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from . import events, verdicts
from .events import Outcome, Step


class Turn(NamedTuple):
    """A step that has a log: a worker's or a command's."""

    step: Step
    launch: int
    log: str  # The end of the log's name; see store.Run.log_path.
    command: str = ""


class Setback(NamedTuple):
    """Why the attempt cannot go on."""

    outcome: Outcome
    reason: str = ""
    resets_at: float | None = None


class Doubt(NamedTuple):
    """A `check` that failed on merged work, before it had been tried on the work alone."""

    command: str
    tree: str
    failure: str


class Attempt:
    def __init__(self, passed_trees: Collection[tuple[str, str]] = ()) -> None:
        self._passed_trees = passed_trees  # The scheduler's, which grows as the run goes on.
        self.open: events.Begin | None = None
        self.pid: int | None = None
        self.setback: Setback | None = None
        self.turns: list[Turn] = []
        self.command_spans: list[tuple[float, float]] = []  # When each command began and ended.
        self.must_repeat_alone = False  # Its last command failed beside another.
        # Each launch of a worker has a number, so that a late signal cannot pass for a new one.
        self.launches = 0
        self.author_launch = 0
        self.launches_saved = 0  # Those whose work has been committed and inspected.
        self.conversations: dict[Step, str] = {}

        self.worktree = ""
        self.is_prepared = False  # By the present driver.
        self.is_set_up = False
        self.has_setup_failed = False
        self.is_ready = False
        self.is_behind = False
        self.is_tidy = self._was_tidy_before_merge = True
        self.left_at: float | None = None  # When the task gave up its slot, until it goes on.
        self.kept: Sequence[str] = ()
        self.removal_note = ""

        self.is_answered = False
        self.is_outdated = False  # The worker that is still going has the task's earlier wording.
        self.status = ""
        self.note = ""
        self.was_edit_refused = False
        self.feedback = ""  # What the author is told next.
        self.is_feedback_own = False  # It is how the author's own turn ended, and no finding.
        self.conflicts: Sequence[str] = ()
        self.failed_command = ""
        self.remark = ""  # See events.Saved.

        self.commit = ""  # Empty while the worktree may hold unsaved work.
        self.tree = ""
        self.own_commit = self.own_tree = ""  # The same, before anything was merged in to land.
        self.changed: Sequence[str] | None = None
        self.test_changes: Mapping[str, str] = {}
        self.hook_step: Step | None = (
            None  # HOOK, then AMEND, until the work has been through both.
        )
        self.passed: set[str] = set()  # The commands that have passed on this work.
        self.is_approved = False
        self.review_status = ""  # The latest review's.
        self.unread: Sequence[str] = ()  # See events.Replied.
        self.rejections = 0

        self.is_landing = False  # Only one task at a time is.
        self.is_merged = False
        self.has_landed = False
        self.doubt: Doubt | None = None
        # These count the tasks that had landed on the run's branch at some moment: when this
        # work began, when it last took in the branch, and at each race that it lost.
        self.landed_at_start: int | None = None
        self.landed_at_merge = 0
        self.lost_races: list[int] = []

    @property
    def step(self) -> Step | None:
        return self.open.step if self.open else None

    @property
    def is_report(self) -> bool:
        """Whether the status is a finding, such as PASS, and no claim to have made something."""
        return self.status in verdicts.REPORTING

    @property
    def unmerged(self) -> Sequence[str]:
        """Where there is work of this task that has not landed."""
        return [self.worktree] if self.worktree and self.launches else self.kept

    @property
    def must_unmerge(self) -> bool:
        """Whether the worktree still holds the merged work that a doubt is about."""
        return self.doubt is not None and self.doubt.tree == self.tree

    def has_passed(self, command: str) -> bool:
        """On the work as it stands."""
        return command in self.passed or (self.tree, command) in self._passed_trees

    def has_run(self, command: str | None) -> bool:
        return any(turn.command == command for turn in self.turns)

    def begin(self, event: events.Begin, landed: int) -> None:
        self.open = event
        if event.step is not Step.PREPARE:
            self.left_at = None
        self.pid = None
        if event.step in events.WORKER_STEPS:
            self.launches += 1
            self.turns.append(Turn(event.step, self.launches, "jsonl"))
        if event.step in events.COMMAND_STEPS:
            self.turns.append(Turn(event.step, self.launches, self._log(event.step), event.command))
        if event.step is Step.WORK:
            self.author_launch = self.launches
            self.commit = self.failed_command = ""
            self.is_merged = False
        if event.step in (Step.MERGE, Step.CATCH_UP):
            self.landed_at_merge = landed
        if event.step is Step.MERGE:
            self.is_landing = True
            self._was_tidy_before_merge = self.is_tidy
        if event.step in _DIRTYING_STEPS:
            self.is_tidy = False
        if event.step is Step.PREPARE and self.landed_at_start is None:
            self.landed_at_start = landed

    def _log(self, step: Step) -> str:
        """A step that comes again after the same launch gets a number."""
        is_repeat = any(turn.step is step and turn.launch == self.launches for turn in self.turns)
        return f"{step.value}-{len(self.turns)}.log" if is_repeat else f"{step.value}.log"

    def finish(self, result: events.Result, begin: events.Begin) -> None:
        """Take in a step's result. Each type of result has a method of its name."""
        getattr(self, f"_{type(result).__name__.lower()}")(result, begin)
        self.open = None
        self.pid = None

    def end(self, now: float) -> None:
        """The task has given up its slot, and with it the right to land."""
        self.open = None
        self.setback = None
        self.left_at = now
        self.is_landing = self.is_merged = self.must_repeat_alone = False

    def reopen(self) -> None:
        """A new driver takes over a worker that may still be going, and repeats any other step."""
        self.is_prepared = False
        if self.step not in events.WORKER_STEPS:
            self.open = None

    def take_up_edit(self, is_reworded: bool) -> None:
        if is_reworded:
            self.conversations = {}
            self.is_answered = self.is_approved = False
            self.is_behind = bool(self.worktree)
            self.is_outdated = self.step is Step.WORK
        elif self.failed_command:
            # The fault may have been in the command, so the same work is judged first.
            self.is_answered = True

    def _broke(self, result: events.Broke, begin: events.Begin) -> None:
        if begin.step is Step.REMOVE:  # The task has ended, so the worktree just stays.
            self._removed(events.Removed(result.task, [self.worktree], note=result.reason), begin)
        else:
            self.setback = Setback(result.outcome, result.reason)

    def _prepared(self, result: events.Prepared, begin: events.Begin) -> None:
        self.worktree = result.worktree
        self.is_prepared = True
        is_setup_owed = bool(self.commit) and not self.is_ready and not result.is_new
        self.is_ready = result.is_ready and not is_setup_owed
        if result.has_unsaved_work:
            self.commit = ""
            self.is_tidy = True
        if result.is_new:
            has_work = result.has_unsaved_work or (result.has_kept_work and bool(self.commit))
            self.is_answered = self.is_answered and has_work
            self.is_behind = result.has_kept_work
            self.launches_saved = self.launches
            self.is_set_up = self.is_merged = False
            self.is_tidy = True
            self.commit = ""
            if not result.has_kept_work:
                self.conflicts = ()

    def _tidied(self, result: events.Tidied, begin: events.Begin) -> None:
        self.is_tidy = self.is_ready = True

    def _ran(self, result: events.Ran, begin: events.Begin) -> None:
        self.must_repeat_alone = bool(result.failure) and result.is_concurrent
        if self.must_repeat_alone:
            return
        if begin.step is Step.SETUP:
            self._set_up(result.failure)
        elif begin.step is Step.HOOK and not result.failure:
            self.hook_step = Step.AMEND
        elif not result.failure:
            self.passed.add(begin.command)
        elif begin.step is Step.CHECK:
            self._check_failed(result.failure, begin.command)
        else:
            self._command_failed(result.failure, begin.command)

    def _set_up(self, failure: str) -> None:
        if failure and not (self.commit or self.is_behind):
            self.setback = Setback(Outcome.FATAL, failure)  # Every task would meet this.
            return
        # It ran on this task's own work, such as a new dependency, so a failure is the author's.
        self.is_set_up = True
        self.has_setup_failed = bool(failure)
        if failure and self.commit:
            self._command_failed(failure, "")

    def _check_failed(self, failure: str, command: str) -> None:
        """A fault of the work's own spends a retry, and a lost race does not."""
        if self.tree == self.own_tree:
            self._failed_alone(failure, command)
        elif (self.own_tree, command) in self._passed_trees:
            self._failed_when_merged(failure)
        else:
            self.doubt = Doubt(command, self.tree, failure)
            self.is_landing = self.is_merged = False

    def _command_failed(self, failure: str, command: str) -> None:
        if self.is_merged or self.tree != self.own_tree:
            self._failed_when_merged(failure)
        else:
            self._failed_alone(failure, command)

    def _failed_when_merged(self, failure: str) -> None:
        self._lose_race(f"{_AFTER_MERGE}\n{self._with_remark(failure)}")

    def _with_remark(self, failure: str) -> str:
        return f"{failure}\n\n{self.remark}" if self.remark else failure

    def _failed_alone(self, failure: str, command: str) -> None:
        failure = self._with_remark(failure)
        self.failed_command = command
        self._send_back(failure)
        # With its edits refused, the worker would only meet the same refusal again.
        outcome = Outcome.FAILED if self.was_edit_refused else Outcome.RETRY
        self.setback = Setback(outcome, failure)

    def _replied(self, result: events.Replied, begin: events.Begin) -> None:
        if self.is_outdated:
            self.is_outdated = False
            return
        if result.conversation:
            self.conversations[begin.step] = result.conversation
        if result.outcome is not Outcome.DONE:
            self.setback = Setback(result.outcome, result.reason, result.resets_at)
        if begin.step is Step.WORK:
            self._author_replied(result)
        else:
            self._reviewer_replied(result)

    def _author_replied(self, result: events.Replied) -> None:
        self.note = "\n".join(dict.fromkeys([*self.note.splitlines(), *result.note.splitlines()]))
        if result.outcome is Outcome.DONE:
            self.is_answered = True
            self.status = result.status
            self.was_edit_refused = result.was_edit_refused
            self.feedback = ""
            self.passed = set()
        elif result.outcome in (Outcome.RETRY, Outcome.FAILED):
            self.is_answered = False
            self.status = result.status
            self.feedback, self.is_feedback_own = result.reason, True

    def _reviewer_replied(self, result: events.Replied) -> None:
        self.review_status, self.unread = result.status, result.unread
        if result.outcome is not Outcome.DONE:
            return
        if result.status in verdicts.PASSING:
            self.is_approved = True
        else:
            self.rejections += 1
            self._send_back(f"{FINDINGS}\n{result.reason}")

    def _overruled(self, result: events.Overruled, begin: events.Begin) -> None:
        self._send_back(result.reason)
        self.setback = Setback(Outcome.RETRY, result.reason)

    def _saved(self, result: events.Saved, begin: events.Begin) -> None:
        if result.tree != self.tree:
            self.passed = set()
            self.is_approved = self.is_approved and begin.step not in (Step.SAVE, Step.AMEND)
        if begin.step is Step.AMEND:
            self.hook_step = None
        elif result.commit != self.commit:
            self.is_tidy = True
        elif begin.step is Step.MERGE:  # There was nothing to merge.
            self.is_tidy = self._was_tidy_before_merge
        if begin.step is Step.SAVE:
            self.launches_saved = self.launches
            self.remark, self.hook_step = result.remark, Step.HOOK
        if result.needs_setup or self.has_setup_failed:
            self.is_set_up = self.is_ready = False
        self.commit, self.tree, self.changed = result.commit, result.tree, result.changed
        self.test_changes = result.test_changes
        self.is_behind = False
        self.is_merged = begin.step is Step.MERGE
        if begin.step is Step.MERGE:
            self._settle_doubt()
        elif begin.step is not Step.UNMERGE:
            self.own_commit, self.own_tree, self.doubt = self.commit, self.tree, None
        if result.problem:
            self._send_back(result.problem)
            self.setback = Setback(Outcome.RETRY, result.problem)
        elif begin.step is Step.SAVE:
            self.conflicts = ()

    def _settle_doubt(self) -> None:
        """If the work has passed alone, the merged tree that failed need not be checked again."""
        doubt, self.doubt = self.doubt, None
        if not doubt or doubt.tree != self.tree:
            return
        if (self.own_tree, doubt.command) in self._passed_trees:
            self._failed_when_merged(doubt.failure)

    def _clashed(self, result: events.Clashed, begin: events.Begin) -> None:
        self.conflicts = result.files
        self.is_tidy = True  # The conflict has to stay in place for the author.
        self.is_behind = self.is_approved = False
        if begin.step is Step.MERGE:
            self._lose_race(f"merge conflict in {', '.join(result.files)}")
        else:
            self.is_answered = False

    def _advanced(self, result: events.Advanced, begin: events.Begin) -> None:
        self.has_landed = self.is_merged = result.has_moved

    def _removed(self, result: events.Removed, begin: events.Begin) -> None:
        self.worktree = ""
        self.is_prepared = False
        self.kept, self.removal_note = result.kept, result.note
        if result.changed is not None:
            self.changed = result.changed

    def _send_back(self, feedback: str) -> None:
        self.is_answered = self.is_landing = self.is_merged = False
        self.feedback, self.is_feedback_own = feedback, False

    def _lose_race(self, feedback: str) -> None:
        """Another task landed first. That costs no retry, unless nothing has landed since last."""
        self._send_back(feedback)
        if self.landed_at_merge in self.lost_races:
            self.setback = Setback(Outcome.RETRY, feedback)
            return
        self.lost_races.append(self.landed_at_merge)
        # From the second race on, the others wait, or a busy file could cost turns without end.
        self.is_landing = len(self.lost_races) > 1


_DIRTYING_STEPS = (Step.HOOK, Step.VERIFY, Step.CHECK, Step.REVIEW, Step.MERGE, Step.CATCH_UP)
FINDINGS = "the reviewer did not approve:"
_AFTER_MERGE = "with the work that landed meanwhile merged in, this fails:"
