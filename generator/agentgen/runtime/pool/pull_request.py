"""The description of a run's branch, for a pull request."""

from __future__ import annotations

import os
import textwrap

from . import (
    briefing,
    findings,
    store,
    summaries,
    verdicts,
)
from .definition import Definition
from .scheduler import Progress, Scheduler
from .wording import brief, some


def format_description(run: store.Run, definition: Definition, scheduler: Scheduler) -> str:
    """Markdown that says what is on the run's branch, how it was judged, and what is not."""
    everyone = scheduler.progress.values()
    done = [one for one in everyone if one.state == "done" and one.task.isolated]
    source = os.path.relpath(definition.source, definition.project)
    parts = [f"Carries out `{source}`: {len(done)} of {len(everyone)} tasks."]
    open_points = [
        f"- {one.task.id} says {one.attempt.status}." for one in findings.objections(scheduler)
    ]
    # A command's output stays out, since it can hold a secret.
    first_lines = [text.partition("\n")[0] for text in findings.list_final_failures(scheduler)]
    open_points += [f"- At the end, {line}" for line in first_lines]
    open_points += [f"- Warning: {text}." for text in findings.list_verdict_warnings(scheduler)]
    for one in everyone:
        title = brief(one.task.headline, 100)
        if one.state != "done":
            open_points.append(f"- Not done ({one.state}): {title}")
        elif not one.task.isolated:
            open_points.append(f"- Not on this branch, since it ran in the checkout: {title}")
        else:
            open_points += [f"- {one.task.id}: {flag}." for flag in findings.flags(one, scheduler)]
    if open_points:
        parts += ["## To look at", "\n".join(open_points)]
    for one in done:
        parts += _section(run, scheduler, one)
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(run: store.Run, scheduler: Scheduler, progress: Progress) -> list[str]:
    attempt, facts = progress.attempt, []
    if attempt.status in (*verdicts.PASSING, *verdicts.OBJECTING):
        facts.append(f"- Verdict: {attempt.status}")
    if attempt.changed:
        facts.append(f"- Files: {some([f'`{path}`' for path in attempt.changed])}")
    for command in briefing.granted(progress.task, scheduler):
        if findings.passes_on_the_branch(scheduler, command):
            facts.append(f"- Passed: `{brief(command)}`")
        elif attempt.has_passed(command):
            facts.append(f"- Passed in the task's worktree: `{brief(command)}`")
    remarks = ""
    if attempt.is_approved:
        facts.append("- Approved in review")
        remarks = textwrap.indent(summaries.of_last_review(progress, run), "> ", lambda _: True)
    title = f"## {brief(progress.task.headline, 100)}"
    return [title, summaries.of_answer(progress.task.id, run), "\n".join(facts), remarks]
