"""What a new or a resumed run is to do: its tasks and its settings. Nothing is written here."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UserError
from . import changes, definition, edits, findings, graph, plans, store
from .definition import Definition
from .git import commit_of, succeeds
from .scheduler import Scheduler
from .settings import Settings
from .task import NO_REVIEW, Task
from .wording import shown


class Opening(NamedTuple):
    definition: Definition
    settings: Settings
    scheduler: Scheduler
    plan: plans.Plan  # Its notes are for the user, and its lines place a problem in the file.
    edits: edits.Edits


def require_sound(plan: plans.Plan) -> None:
    lines = []
    for line, code, message in plan.problems:
        place = f"{plan.path}:{line}" if line else plan.path
        lines.append(f"{place}: {code}: {message}")
    if len(lines) > 1:
        rest = [f"and {len(lines) - 50} more"] if len(lines) > 50 else []
        raise UserError("\n".join([f"{len(lines)} problems", *lines[:50], *rest]))
    if lines:
        raise UserError(lines[0])


def _given(args: Namespace) -> dict[str, Any]:
    options = vars(args)
    return {key: options[key] for key in Settings._fields if options.get(key) is not None}


def begin(args: Namespace, defaults: Mapping[str, Any], project: str, cwd: str) -> Opening:
    source = os.path.abspath(args.file)
    plan = plans.load(args.file, tag=args.tag)
    require_sound(plan)
    given, configured = _given(args), {**defaults, **plan.settings}
    settings = Settings().updated(configured).updated(given)
    if settings.signal_dir:
        start = os.getcwd() if "signal_dir" in given else project
        folder = os.path.join(start, os.path.expanduser(settings.signal_dir))
        settings = settings._replace(signal_dir=folder)
    tasks = _with_isolation(plan.tasks, settings)
    _require_worktrees(tasks, given.get("review") or plan.settings.get("review"))
    base = commit_of(cwd, "HEAD")
    new = Definition(
        source=source,
        project=project,
        cwd=cwd,
        tasks=tasks,
        rules=plan.rules,
        tag=args.tag,
        is_foreign=plan.is_foreign,
        digest=store.digest(os.path.realpath(source)),
        configured=configured,
        base=base,
        missing=changes.missing(cwd, base),
    )
    if not args.again:
        _refuse_a_repeat(new, args.program)
    return Opening(new, settings, Scheduler(tasks), plan, edits.none())


def _refuse_a_repeat(new: Definition, program: str) -> None:
    """A second run would pay again for what the first has done, or work beside it."""
    for run in store.Run.all(new.project):
        try:
            earlier = definition.read(run, with_tasks=False)
            source = os.path.join(earlier.project, earlier.source)
            if (os.path.realpath(source), earlier.tag) != (os.path.realpath(new.source), new.tag):
                continue
            state = _why_not_again(run, new)
        except UserError:
            continue  # A damaged run cannot be resumed either.
        if state:
            resume = f"{program} --resume" if program.startswith("/") else f"{program} resume"
            raise UserError(
                f"{shown(new.source)} has a run already, {run.id}, which {state}. "
                f"To go on with that one, taking up any edits: `{resume} {run.id}`. "
                "To start from the beginning, add --again"
            )
        return


def _why_not_again(run: store.Run, new: Definition) -> str:
    if run.is_live():
        return "is still going"
    # Our own task files can be jobs that are meant to be run many times.
    if not new.is_foreign and definition.has_finished(run):
        return ""
    earlier = definition.load(run)[0]
    if findings.why_stopped(earlier) and earlier.has_launched():
        return "was cut short"
    done = {one.task.headline for one in earlier.progress.values() if one.state == "done"}
    if new.is_foreign and any(task.headline in done for task in new.tasks):
        return "has carried out items that are still open in the plan"
    return ""


def resume(args: Namespace, defaults: Mapping[str, Any], project: str, run: store.Run) -> Opening:
    scheduler, stored = definition.load(run)
    given, settings, plan = _given(args), scheduler.settings, plans.Plan(f"run {run.id}")
    given.pop("signal_dir", None)  # It only says where to look for the run.
    if stored.project != project and run.belongs_to(project):
        # A copied, moved or unpacked project: work here, and on this user's permissions.
        plan.notes.append(f"It began in {stored.project}, and goes on in {project}.")
        stored = stored.moved_to(project)
        mode, allow = defaults.get("permission_mode"), defaults.get("allow", ())
        settings = settings._replace(permission_mode=mode, allow=allow)
    if given.get("host", settings.host) != settings.host:
        settings = settings._replace(permission_mode=None)
    opening = Opening(stored, settings, scheduler, plan, edits.none())
    if stored.is_upgraded:
        plan.notes.append("An earlier release began it, so it keeps the tasks that it had then.")
    elif not os.path.isfile(stored.source):
        plan.notes.append(f"{stored.source} is gone, so the run keeps the tasks that it had.")
    elif stored.project == project and not getattr(args, "as_stored", False):
        opening = _with_edits(opening, defaults, run)
    _require_worktrees(opening.definition.tasks, given.get("review"))
    opening = opening._replace(settings=opening.settings.updated(given))
    if opening.settings.check != settings.check:
        edits.of_check(opening.scheduler, opening.edits, plan.notes)
    return opening


def _with_edits(opening: Opening, defaults: Mapping[str, Any], run: store.Run) -> Opening:
    stored, notes = opening.definition, opening.plan.notes
    plan = plans.load(stored.source, tag=stored.tag)
    digest = store.digest(os.path.realpath(stored.source))
    if digest != stored.digest:
        require_sound(plan)
    configured = {**defaults, **plan.settings}
    settings = edits.of_settings(opening.settings, stored.configured, configured, notes)
    current = stored._replace(configured=configured, digest=digest)
    if digest == stored.digest and settings.isolation == opening.settings.isolation:
        return opening._replace(definition=current, settings=settings)
    found = edits.of_tasks(opening.scheduler, plan.tasks, stored.is_foreign)
    tasks = _with_isolation(found.tasks, settings)
    _require_worktrees(tasks, None)
    notes += found.notes
    if plan.rules != stored.rules:
        notes.append("The plan's rules have changed; workers that start afresh get the new ones.")
    current = current._replace(tasks=tasks, rules=plan.rules)
    return Opening(current, settings, definition.replay(run, tasks), opening.plan, found)


def require_own(run: store.Run) -> None:
    """A run holds commands and permissions, so one that came with a clone is never carried out."""
    if succeeds(run.folder, "ls-files", "--error-unmatch", store.DEFINITION):
        raise UserError(
            f"run {run.id} is tracked by git, so it may be someone else's; "
            "start a new run from its task file"
        )


def _with_isolation(tasks: Sequence[Task], settings: Settings) -> list[Task]:
    """A task after an isolated one is isolated too, or it would not see that one's work."""
    by_id = {task.id: task for task in tasks}
    for name in graph.levels(tasks):
        task = by_id[name]
        follows = any(by_id[other].isolated for other in task.depends)
        default = "worktree" if follows else settings.isolation
        by_id[name] = task._replace(isolation=task.isolation or default)
    return list(by_id.values())


def _require_worktrees(tasks: Sequence[Task], review: str | None) -> None:
    """A review that was asked for must not be left out in silence."""
    why = "only work in a worktree can be held back for a review"
    if review not in (None, NO_REVIEW) and tasks and not any(task.isolated for task in tasks):
        raise UserError(f"{why}; add --isolation worktree")
    for task in tasks:
        if task.review not in (None, NO_REVIEW) and not task.isolated:
            raise UserError(f'{why}; give task "{task.id}" isolation: worktree')
