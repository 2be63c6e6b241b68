"""One job's turn in an OpenCode session, in terms that both versions' events map to."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....pool.launchers import INTERRUPTED, Ending, Job, Kind, Request, conversations, grants, logs
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.conversations import Conversation
from ....pool.launchers.done import Done
from ....pool.verdicts import join_parts
from .. import NAME

# The host's tools and permissions, as a definition names them.
TOOLS = {
    **dict.fromkeys(("bash", "shell"), "Bash"),
    **dict.fromkeys(("edit", "patch", "apply_patch"), "Edit"),
    **dict.fromkeys(("task", "subagent"), "Agent"),
    **{name.lower(): name for name in ("Read", "Write", "Glob", "Grep", "Skill")},
    **{name.lower(): name for name in ("WebFetch", "WebSearch")},
}
FORBIDDEN = re.compile(r"^(.{0,30}specified a rule which prevents|Permission denied: |agentgen: )")
REJECTED = re.compile(r"rejected permission|request was rejected|declined")
# Version 1 ends the turn at the output token limit. Version 2 requests a continuation.
TRUNCATED = Ending(Kind.ERROR, "the reply was truncated at the model's output token limit")
_PATCHED = re.compile(r"^\*\*\* (?:Add File|Delete File|Update File|Move to): *(.*)", re.MULTILINE)
# The host waits out a limit in silence, for hours if told to. The pool takes over a longer wait.
_LONGEST_WAIT = 10
_CONNECTION_TRIES = 3
_CALL_SECONDS = 10


class Asked(NamedTuple):
    """The host's request for permission."""

    id: str
    session: str
    permission: str
    patterns: Sequence[str]  # The commands, paths or names that it is about.
    always: Sequence[str]  # The patterns that the host's own dialog would offer to remember.
    call: str


class Turn:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.session = ""
        self.outcome: Ending | None = None  # Once it is set, the turn is over.
        self.refusals: dict[str, Request] = {}  # By the call's id.
        self.asked_about: dict[str, Request] = {}
        self.in_background = 0  # How many calls have an end that will wake the worker.
        self._requests: list[tuple[Asked, float]] = []  # With how long each may wait for its call.
        self._is_busy = False
        self._verdict: str | None = None
        self._has_call = False  # Whether the newest message has one.
        self._error: Ending | None = None
        self._message = ""
        self._texts: dict[str, str] = {}  # The newest message's, by their ids.
        self._is_truncated = False  # Whether the newest message stopped at the output token limit.
        self._truncated_text = ""  # Of the messages that the newest one continues.
        self._calls: dict[str, tuple[str, Mapping[str, Any]]] = {}
        self._returned: set[str] = set()
        self._costs: dict[str, float] = {}  # By the message's id.
        self._done = Done(job)

    def call(self, name: str) -> tuple[str, str]:
        """A call's tool and subject."""
        tool, arguments = self._calls.get(name, ("", {}))
        return TOOLS.get(tool, tool), logs.subject_of(arguments)

    def asked(self, request: Asked) -> None:
        self._requests.append((request, time.monotonic() + _CALL_SECONDS))

    def new_requests(self) -> list[Asked]:
        """Those whose call is known. Version 1 can ask before it says what the call is."""
        ready = []
        for request, deadline in list(self._requests):
            if not request.call or request.call in self._calls or time.monotonic() > deadline:
                self._requests.remove((request, deadline))
                ready.append(request)
        return ready

    def began(self) -> None:
        self._is_busy = True

    def stepped(self, message: str) -> None:
        """The model has begun a new message, so any error before it has been got over."""
        if message > self._message:  # The ids ascend.
            self._keep_verdict()
            self._truncated_text = self._reply if self._is_truncated else ""
            self._is_truncated = False
            self._message, self._texts, self._has_call, self._error = message, {}, False, None

    def record_finish_reason(self, message: str, reason: str | None) -> None:
        if message == self._message:
            self._is_truncated = reason == "length" and not self._has_call

    def _keep_verdict(self) -> None:
        """A background notice or a compaction can add messages after the final one."""
        is_complete = self._texts and not self._has_call and not self._is_truncated
        if is_complete and self.job.is_final(self._reply):
            self._verdict = self._reply

    @property
    def _reply(self) -> str:
        return join_parts(self._truncated_text, "\n".join(self._texts.values()))

    def said(self, message: str, part: str, text: str) -> None:
        if message == self._message and self._texts.get(part) != text:
            self._texts[part] = text
            logs.append(self.job.log, "say", text)

    def called(self, name: str, tool: str, arguments: Mapping[str, Any]) -> None:
        if name not in self._calls:
            self._calls[name], self._has_call = (tool, arguments), True
            logs.append(self.job.log, "call", logs.call_text(tool, arguments))

    def returned(self, name: str, output: str, has_failed: bool) -> None:
        if name in self._returned:
            return
        self._returned.add(name)
        logs.append(self.job.log, "error" if has_failed else "result", output)
        tool, subject = self.call(name)
        if has_failed:
            self._note_refusal(name, output)
        if name not in self.refusals:
            patch = str(self._calls.get(name, ("", {}))[1].get("patchText", ""))
            for path in _PATCHED.findall(patch) or [subject]:
                self._done.add(tool, path, has_failed)

    def _note_refusal(self, name: str, error: str) -> None:
        tool, subject = self.call(name)
        if grants.stray(self.job, tool, subject):
            return  # The task needs no such call, so nothing is missing.
        if FORBIDDEN.search(error):
            self.refusals[name] = Request(tool, subject)
        elif name in self.asked_about and REJECTED.search(error):
            self.refusals.setdefault(name, self.asked_about[name])

    def spent(self, message: str, cost: float) -> None:
        self._costs[message] = cost

    def retrying(self, message: str, status: object, attempt: int, at: float) -> None:
        logs.append(self.job.log, "note", f"retrying after an API error ({message})")
        error = api_error(message, status)
        if error.kind is Kind.LIMITED and at > time.time() + _LONGEST_WAIT:
            self.finish(error._replace(resets_at=at))
        elif error.kind is Kind.FATAL and attempt >= _CONNECTION_TRIES:
            self.finish(error)

    def failed(self, error: Ending) -> None:
        if self.outcome:
            return  # This is how the host reports our own abort.
        logs.append(self.job.log, "error", error.text)
        self._error = self._error or error
        if not self._is_busy:
            self.finish(error)

    def rested(self) -> None:
        """The session is idle. It was so before this turn too."""
        if not self._is_busy:
            return
        if not self._error:
            self._keep_verdict()
        if self._error or self._verdict or self.in_background <= 0:
            outcome = TRUNCATED if self._is_truncated else Ending(Kind.ANSWER, self._reply)
            self.finish(self._error or outcome)

    def finish(self, outcome: Ending) -> None:
        self.outcome = self.outcome or outcome

    def ending(self) -> Ending:
        conversation = self.job.conversation
        if self.session:
            conversation = conversations.packed(NAME, self.job, Conversation(self.session))
        cost = sum(self._costs.values())
        outcome = Ending(Kind.ANSWER, self._verdict) if self._verdict else self.outcome
        ending = self._done.onto(outcome or INTERRUPTED)
        if ending.kind is Kind.ANSWER and not cost and self.job.has_budget:
            note = "OpenCode has no price for this model, so the budget counts it as free"
            ending = ending._replace(note=note)
        refusals = tuple(dict.fromkeys(self.refusals.values()))
        return ending._replace(cost=cost, conversation=conversation, refusals=refusals)
