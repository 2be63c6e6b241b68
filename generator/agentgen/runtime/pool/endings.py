"""What the end of a worker's turn means for its task. These are pure functions."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ..rules import READING, SHELLS, WRITING
from . import verdicts
from .events import Outcome, Replied
from .launchers import Ending, Kind, Request
from .task import Task

MOST_FINDINGS = 12_000
_VERDICTS = (*verdicts.PASSING, *verdicts.OBJECTING)
_LOOKUP_TOOLS = (*READING, "WebFetch", "WebSearch")
_NO_OPTION = "no --allow passes it, since its role or the host's own rules limit it"

_OUTCOMES = {
    Kind.ANSWER: Outcome.DONE,
    Kind.ERROR: Outcome.RETRY,
    Kind.STOPPED: Outcome.FAILED,
    Kind.UNSAFE: Outcome.FAILED,
    Kind.LIMITED: Outcome.LIMITED,
    Kind.FATAL: Outcome.FATAL,
    Kind.INTERRUPTED: Outcome.INTERRUPTED,
}


def of_author(
    task: Task, ending: Ending, signal: tuple[str, str] | None, has_earlier_work: bool = False
) -> tuple[Replied, str]:
    """The event, and the worker's answer. A signal outranks whatever the worker said.

    `has_earlier_work` is True if an earlier launch of `task` edited a file or ran a command.
    """
    event, answer = _as_it_ended(task.id, ending), ""
    if ending.kind is Kind.ANSWER:
        reply = verdicts.read(ending.text)
        is_blocked = not task.verify and not has_earlier_work and _is_blocked_by_refusals(ending)
        event, answer = _judged(task, event, reply, ending, is_blocked), reply.answer
    if not signal:
        return event, answer
    verdict, text = signal
    if verdict == "done":
        return event._replace(outcome=Outcome.DONE, reason=""), answer or text
    return event._replace(outcome=Outcome.RETRY, reason=text or "signalled as failed"), answer


def _is_blocked_by_refusals(ending: Ending) -> bool:
    """Return True if a call was refused and no other call could have replaced it.

    Only a call with side effects can replace another such call. A lookup can replace a lookup.
    """
    if not ending.refusals or ending.commands or any(map(_has_side_effects, ending.used_tools)):
        return False
    if any(_has_side_effects(request.tool) for request in ending.refusals):
        return True
    return not any(tool in _LOOKUP_TOOLS for tool in ending.used_tools)


def _has_side_effects(tool: str) -> bool:
    return tool in (*SHELLS, *WRITING) or tool.startswith("mcp__")


def _judged(
    task: Task, event: Replied, reply: verdicts.Reply, ending: Ending, is_blocked: bool
) -> Replied:
    event = event._replace(status=reply.status)
    if event.was_edit_refused and not task.verify and not reply.failure:
        return _failed(event, "the worker says it is done, but an edit was refused", True, ending)
    # This includes a reply with no result line, or its retry could claim "done" with no call.
    if is_blocked and reply.failure in (None, verdicts.NO_LINE):
        why = f"{call(ending.refusals[0])} was refused, and the worker ran and edited nothing"
        return _failed(event, why, True, ending)
    if reply.failure:
        # A reply that only lacks its result line has met no refusal that would come again.
        return _failed(event, reply.failure, reply.failure != verdicts.NO_LINE, ending)
    if task.role in verdicts.JUDGES and reply.status not in _VERDICTS:
        actual = f"STATUS: {reply.status}" if reply.status else "a reply with no STATUS line"
        why = f"{actual} is no verdict; give one of {', '.join(_VERDICTS)}"
        return _failed(event, why, False, ending)
    return event


def of_reviewer(task: str, ending: Ending) -> Replied:
    event = _as_it_ended(task, ending)
    if ending.kind is not Kind.ANSWER:
        return event._replace(reason=f"the review did not finish: {event.reason}")
    reply = verdicts.read(ending.text)
    if reply.status in verdicts.OBJECTING:
        return event._replace(status=reply.status, reason=reply.answer[:MOST_FINDINGS])
    if reply.status in verdicts.PASSING and reply.failure in (None, verdicts.NO_LINE):
        return event._replace(status=reply.status)
    return _failed(event, f"the reviewer gave no verdict:\n{ending.text[-2000:]}", True, ending)


def _as_it_ended(task: str, ending: Ending) -> Replied:
    note = "\n".join(filter(None, [refused(ending.refusals), ending.note]))
    reason = "" if ending.kind is Kind.ANSWER else ending.text
    return Replied(
        task,
        _OUTCOMES[ending.kind],
        reason,
        cost=ending.cost,
        note=note,
        conversation=ending.conversation,
        resets_at=ending.resets_at,
        was_edit_refused=any(request.tool in WRITING for request in ending.refusals),
    )


def _failed(event: Replied, why: str, has_given_up: bool, ending: Ending) -> Replied:
    """A worker that gave up after a refusal would only meet it again, so it gets no retry."""
    outcome = Outcome.FAILED if has_given_up and ending.refusals else Outcome.RETRY
    return event._replace(outcome=outcome, reason=why)


def refused(requests: Sequence[Request]) -> str:
    """Each call that was refused, one to a line, with the options that would pass it."""
    lines = []
    for request in list(dict.fromkeys(requests))[:10]:
        options = " ".join(f"--allow {shlex.quote(rule)}" for rule in request.allow)
        fix = f"to pass it: {options}" if options else _NO_OPTION
        lines.append(f"refused {call(request)}; {fix}")
    return "\n".join(lines)


def call(request: Request) -> str:
    return f"{request.tool} `{request.subject}`" if request.subject else request.tool
