"""`pool draft`: the planner turns a goal or any plan into a task file. Nothing is started."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from ... import agents
from ...errors import UserError
from ...text import printable
from .. import plans, preview, store
from ..launchers import Job, Kind, Launcher, single
from ..task import Task
from . import output, prompt, reply, source
from .reply import Draft
from .source import Source

PLANNER = "planner"
MOST_REPLIES = 3


class Request(NamedTuple):
    source: Source
    path: str  # Of the file to write.
    project: str
    size: int  # Of the pool that will run it.


class Result(NamedTuple):
    path: str | None  # None if no file was written. The text then says why.
    text: str


def request(
    words: str, project: str, path: str | None = None, tag: str | None = None, size: int = 5
) -> Request:
    """`words` is a goal or a plan's path. Raises UserError, before any host is started."""
    origin = source.of(words, tag)
    return Request(origin, output.wanted_path(path, origin, project), project, size)


def carry_out(launcher: Launcher, asked: Request, tell: Callable[[str], None]) -> Result:
    """`tell` gets news while the planner works. The caller closes the launcher."""
    known = launcher.prepare([Task("draft", "", agent=PLANNER)])
    if not agents.resolve(PLANNER, known):
        raise UserError(f'this project has no "{PLANNER}" agent; `agentgen init` adds one')
    tell(printable(launcher.describe_account()))
    logs = os.path.join(store.create_state_directory(asked.project, "drafts"), _unique_name())
    opening = prompt.opening(asked.source, asked.size, asked.project)
    job = Job("draft", opening, asked.project, "", PLANNER, readable=_outside(asked.source))
    cost = 0.0
    for number in range(1, MOST_REPLIES + 1):
        job = job._replace(log=f"{logs}.{number}.jsonl")
        ending = single.run(launcher, job)
        cost += ending.cost
        if ending.kind is not Kind.ANSWER:
            return _nothing(f"The planner did not finish: {ending.text or ending.kind.value}", cost)
        if reply.asks_for_decision(ending.text):
            return _nothing(f"{ending.text}\n\nDraft again with your answer in the goal.", cost)
        draft = reply.check(ending.text, asked.source, known)
        if not draft.problems:
            return _written(draft, asked, known, cost)
        if number < MOST_REPLIES:
            tell(printable(f"The planner is correcting its draft: {draft.problems[0][:200]}"))
        job = job._replace(
            prompt=prompt.again(opening, ending.text, draft.problems),
            conversation=ending.conversation,
            follow_up=prompt.correction(draft.problems),
        )
    kept = f"{logs}.reply.md"
    with open(kept, "w", encoding="utf-8", errors="replace") as file:
        file.write(ending.text)
    lines = [f"After {MOST_REPLIES} replies, the planner's draft is still wrong:", *draft.problems]
    return _nothing("\n  ".join(lines) + f"\nIts last reply is in {kept}", cost)


def _unique_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def _outside(origin: Source) -> list[str]:
    """The planner may read beside a plan outside the project only if it must open the plan."""
    is_quoted = len(origin.text) <= prompt.LONGEST_QUOTED_PLAN
    return [os.path.dirname(origin.path)] if os.path.isabs(origin.path) and not is_quoted else []


def _nothing(why: str, cost: float) -> Result:
    return Result(None, printable(f"{why}\nNo file was written.{_spent(cost)}"))


def _spent(cost: float) -> str:
    return f" The planner cost ${cost:.2f}." if cost else ""


def _written(draft: Draft, asked: Request, known: Collection[str], cost: float) -> Result:
    left_out = [
        f"Left out {name} ({asked.source.items[name].title[:60]}): {why}"
        for name, why in draft.left_out.items()
    ]
    if not draft.data["tasks"]:
        return _nothing("\n".join(["The planner found nothing to run.", *left_out]), cost)
    data = dict(draft.data)
    if left_out:
        data["description"] = "\n".join(left_out)
    path = output.write(asked.path, data)
    plan = plans.load(path, known)
    said = f"The planner says: {draft.remarks[:2000]}" if draft.remarks else ""
    remarks = "\n".join(filter(None, [*_coverage(draft, asked), *left_out, *_gaps(plan), said]))
    closing = f"Wrote {path}, and started nothing.{_spent(cost)}"
    parts = [preview.as_text(plan), printable(remarks), printable(closing)]
    return Result(path, "\n\n".join(filter(None, parts)))


def _coverage(draft: Draft, asked: Request) -> list[str]:
    path, count = asked.source.path, len(asked.source.items)
    if not path:
        return []
    if not count:
        return [f"No list of open items could be made from {path}, so compare the two yourself."]
    return [f"The tasks cover {count - len(draft.left_out)} of the {count} open items of {path}."]


def _gaps(plan: plans.Plan) -> list[str]:
    gaps = []
    if "review" not in plan.settings:
        gaps.append(f'Review is off, since this project has no "{reply.REVIEWER}" agent.')
    if "check" not in plan.settings:
        gaps.append('The planner gave no "check"; add the command that runs your tests.')
    unverified = [task.id for task in plan.tasks if not task.verify]
    if unverified:
        gaps.append(f'These have no "verify": {", ".join(unverified)}.')
    return gaps
