"""What can happen in a run. The journal is a list of these, and the run's state is their sum.

A step opens with `Begin`, and closes with the event that gives its result or with `Broke`.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union, get_args

# In place of a task's id, this marks a step that belongs to the run as a whole.
WHOLE_RUN = ""


class Step(str, enum.Enum):
    PREPARE = "prepare"  # Make the worktree, or find it again.
    SETUP = "setup"
    READY = "ready"  # Note what `setup` left, since that is not the worker's.
    CATCH_UP = "catch-up"  # Merge the run's branch into work that was kept from a failure.
    WORK = "work"
    SAVE = "save"  # Commit what the worker left.
    HOOK = "hook"  # Run the project's pre-commit hook.
    AMEND = "amend"  # Commit the fixes that the hook staged.
    VERIFY = "verify"
    CHECK = "check"
    TIDY = "tidy"  # Take out what a command wrote, so that the worktree is the commit again.
    REVIEW = "review"
    MERGE = "merge"  # Merge the tip of the run's branch into the work.
    UNMERGE = "unmerge"  # Go back to the work alone, to see whose fault a failure was.
    ADVANCE = "advance"  # Move the run's branch to the work.
    REMOVE = "remove"
    COMPARE = "compare"  # See what has changed in the shared checkout.
    SNAPSHOT = "snapshot"  # Commit the shared checkout to the run's private repository.
    READ_TIP = "read-tip"  # Read the run's branch, and delete the fresh checkout.
    CHECK_OUT = "check-out"  # Create the fresh checkout.


class Phase(str, enum.Enum):
    """Why the run as a whole takes a step."""

    NONE = ""
    BASELINE = "baseline"  # Before the workers.
    FINAL = "final"  # After the workers.
    ORIGINAL_TESTS = "original tests"  # To see whether `check` needs a task's changes to tests.


WORKER_STEPS = (Step.WORK, Step.REVIEW)
COMMAND_STEPS = (Step.SETUP, Step.HOOK, Step.VERIFY, Step.CHECK)


class Outcome(str, enum.Enum):
    """How an attempt ends, or what a step's result means for it."""

    DONE = "done"
    RETRY = "retry"  # It went wrong, and may be tried again.
    FAILED = "failed"
    LIMITED = "limited"  # The pool pauses. Neither this nor the next two spends a retry.
    FATAL = "fatal"  # The run stops.
    INTERRUPTED = "interrupted"


class Open(NamedTuple):
    """A driver begins."""

    settings: Mapping[str, Any]
    retry_failed: bool = False
    edited: Sequence[str] = ()  # The tasks that the task file now defines differently.
    reworded: Sequence[str] = ()  # Those among them whose worker must start afresh.
    hook: str = ""  # The path of the pre-commit hook that each task's changes must pass.


class Close(NamedTuple):
    reason: str = ""  # Why the run stopped early, if it did.


class Allowed(NamedTuple):
    """The user allowed these rules for the rest of the run."""

    rules: Sequence[str]


class Kept(NamedTuple):
    where: str  # A branch or a folder with work that is not merged.


class Added(NamedTuple):
    """The pool adds a task that is not in the task file."""

    fields: Mapping[str, Any]


class Start(NamedTuple):
    """The task takes a slot."""

    task: str


class End(NamedTuple):
    """The task gives its slot back."""

    task: str
    outcome: Outcome
    reason: str = ""
    resets_at: float | None = None


class Begin(NamedTuple):
    task: str
    step: Step
    command: str = ""
    launcher: str = ""
    phase: Phase = Phase.NONE


class Process(NamedTuple):
    """What carries out the open step. The next driver needs this if the present one is killed."""

    task: str
    pid: int


class Broke(NamedTuple):
    """The step could not be carried out, which says nothing about the work."""

    task: str
    outcome: Outcome
    reason: str = ""


class Prepared(NamedTuple):
    task: str
    worktree: str
    is_new: bool = False
    is_ready: bool = False  # False while `setup` has yet to run.
    has_kept_work: bool = False  # It starts from the task's own branch, and not from the run's.
    has_unsaved_work: bool = False  # It has a last worker's or the user's edits, yet to be judged.


class Ran(NamedTuple):
    task: str
    failure: str = ""  # The command, how it ended and its output, unless it passed.
    is_concurrent: bool = False  # Whether a step of another task may have disturbed it.


class Replied(NamedTuple):
    """The author's or the reviewer's turn is over."""

    task: str
    outcome: Outcome
    reason: str = ""  # From a reviewer who did not approve, the findings.
    status: str = ""  # The word after "STATUS:".
    cost: float = 0.0
    note: str = ""
    conversation: str = ""
    resets_at: float | None = None
    was_edit_refused: bool = False
    unread: Sequence[str] = ()  # Changed files that a reviewer was not shown and did not open.


class Overruled(NamedTuple):
    """The work has failed, whatever its open step finds, as when someone signals so."""

    task: str
    reason: str
    cost: float = 0.0


class Saved(NamedTuple):
    """The work is one commit on top of a commit of the run's branch."""

    task: str
    commit: str
    tree: str
    changed: Sequence[str] = ()
    problem: str = ""  # What the author must mend before this commit can be judged.
    remark: str = ""  # What else the commit lacks, which may be why a command fails on it.
    needs_setup: bool = False  # A manifest changed, or what `setup` made was removed.
    test_changes: Mapping[str, str] = {}  # See changed_tests.


class Clashed(NamedTuple):
    """The merge left conflicts in these files."""

    task: str
    files: Sequence[str]


class Tidied(NamedTuple):
    task: str


class Advanced(NamedTuple):
    task: str
    has_moved: bool = True  # False if someone else moved the branch since the merge.


class Removed(NamedTuple):
    task: str
    kept: Sequence[str] = ()
    changed: Sequence[str] | None = None
    note: str = ""


class Compared(NamedTuple):
    task: str
    changed: Mapping[str, Sequence[str]] = {}  # By task, for those where it is known.
    removed: Sequence[str] = ()
    snapshot: str = ""


class Loss(NamedTuple):
    """Changes in the shared checkout that a snapshot has, and that the checkout no longer has."""

    owner: str  # The task that made them, or "" if they were there before the workers.
    snapshot: str
    paths: Sequence[str]  # From the repository's top.
    is_failure: bool  # Nothing of them is left, and neither a command nor `files` explain it.


class Snapshotted(NamedTuple):
    task: str
    commit: str = ""  # Empty outside git.
    losses: Sequence[Loss] = ()
    # For each path, the kind of change and the snapshot that has the original.
    test_changes: Mapping[str, Sequence[str]] = {}


class TipRead(NamedTuple):
    task: str
    commit: str
    tree: str
    problem: str = ""  # Why the branch is no longer the run's result.


class CheckedOut(NamedTuple):
    task: str
    key: str  # See fresh_checks.Revision.


Result = Union[
    Broke,
    Prepared,
    Ran,
    Replied,
    Overruled,
    Saved,
    Clashed,
    Tidied,
    Advanced,
    Removed,
    Compared,
    Snapshotted,
    TipRead,
    CheckedOut,
]
Event = Union[Open, Close, Allowed, Kept, Added, Start, End, Begin, Process, Result]

_TYPES = {kind.__name__.lower(): kind for kind in get_args(Event)}


def encode(event: Event) -> dict[str, Any]:
    """The event as JSON data, without the fields that have their default value."""
    record: dict[str, Any] = {"event": type(event).__name__.lower()}
    for name, value in zip(event._fields, event):
        if name not in event._field_defaults or value != event._field_defaults[name]:
            record[name] = value
    return record


def decode(record: Mapping[str, Any]) -> Event:
    fields = {name: value for name, value in record.items() if name not in ("event", "at")}
    if "step" in fields:
        fields["step"] = Step(fields["step"])
    if "outcome" in fields:
        fields["outcome"] = Outcome(fields["outcome"])
    if "phase" in fields:
        fields["phase"] = Phase(fields["phase"])
    if "losses" in fields:
        fields["losses"] = [Loss(*loss) for loss in fields["losses"]]
    event: Event = _TYPES[record["event"]](**fields)
    return event
