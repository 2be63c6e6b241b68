"""One headless Claude Code, which reads JSON lines from us and writes them to its log."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ....pool.launchers import (
    INTERRUPTED,
    Ending,
    Job,
    Kind,
    Question,
    Request,
    conversations,
    grants,
)
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.conversations import Conversation
from ....pool.launchers.logs import Record, subject_of
from ....pool.launchers.pipes import Outbox
from ....pool.launchers.processes import Worker
from ....rules import SHELLS
from .. import NAME, shell
from . import guarded
from .replies import Replies

Ask = Callable[[Question, Callable[[bool], None]], None]

_GUARD_SECONDS = 45  # A hook itself is given 30.
_AFTER_HOOKS = 5  # Once every hook has ended, only a slow start of another could bring the proof.
# The host asks for these reasons whatever is allowed: the role's `ask`, the user's, a guarded file.
_ALWAYS_ASKED = ("hook", "rule", "safetyCheck")


def takes_requests(job: Job) -> bool:
    """Whether the host is to ask the pool before it refuses a call.

    No rule can name a command with "*" exactly, nor a whole line that the guard has marked.
    """
    return bool(job.can_ask or job.commands or job.allow or job.off_limits)


class _Held(NamedTuple):
    prompt: str
    guard: str
    since: float


class ClaudeWorker(Worker):
    def __init__(self, job: Job, ask: Ask, pid: int | None = None) -> None:
        super().__init__(job, pid)
        self._input: Outbox | None = None
        self._replies = Replies(job)
        self._session = ""
        self._result: Record | None = None
        self._total: float | None = None  # The conversation's cost, with its earlier jobs'.
        self._error_code = ""
        self._retrying: Ending | None = None
        self._resets_at: float | None = None
        self._has_background_work = False
        self._ask = ask
        self._held: _Held | None = None
        self._open_hooks = 0
        self._proof_due = time.monotonic() + _GUARD_SECONDS

    def start(
        self, argv: Sequence[str], env: Mapping[str, str], prompt: str, guard: str | None
    ) -> None:
        """With a `guard`, the prompt is held back until that guard has shown that it runs."""
        read, write = os.pipe()
        self._input = Outbox(write)
        self._held = _Held(prompt, guard, time.time()) if guard else None
        self.child.start(argv, self.job.folder, env, read, fence=self.job.fence)
        if not guard:
            self._send(prompt)

    def _send(self, prompt: str) -> None:
        assert self._input
        # The host looks for "@path" and "/command" in the last block alone. It would inline such
        # a file whatever the role may read.
        content = [{"type": "text", "text": text} for text in (prompt, "Go ahead.")]
        self._input.send({"type": "user", "message": {"role": "user", "content": content}})
        if not takes_requests(self.job):
            self._input.finish()

    def _look_for_guard(self, session: str) -> None:
        """A file's time can lag behind the clock, hence the second's grace."""
        held = self._held
        if held and guarded.has_started(held.guard, session, held.since - 1):
            self._held = None
            self._send(held.prompt)

    def _reply(
        self, question: str, asked: Record, is_allowed: bool, why: str = grants.NOT_ALLOWED
    ) -> None:
        decision = {"behavior": "deny", "message": why}
        if is_allowed:
            decision = {"behavior": "allow", "updatedInput": asked["input"]}
        response = {"subtype": "success", "request_id": question, "response": decision}
        if self._input:
            self._input.send({"type": "control_response", "response": response})

    def advance(self) -> None:
        if self._input:
            self._input.flush()

    def release(self) -> None:
        if self._input:
            self._input.close()

    def take(self, record: Record) -> None:
        kind = record.get("type")
        self._replies.take(record)
        if kind == "system":
            self._take_system(record)
        elif kind == "assistant":
            self._error_code, self._retrying = str(record.get("error") or ""), None
        elif kind == "rate_limit_event":
            limit = record["rate_limit_info"]
            self._resets_at = limit.get("resetsAt") if limit.get("status") == "rejected" else None
        elif kind == "control_request" and record["request"].get("subtype") == "can_use_tool":
            self._take_question(record["request_id"], record["request"])
        elif kind == "result":
            self._take_result(record)

    def _take_system(self, record: Record) -> None:
        subtype = record.get("subtype")
        if subtype == "init":
            self._session = record["session_id"]
        elif subtype in ("hook_started", "hook_response"):
            self._open_hooks += 1 if subtype == "hook_started" else -1
            wait = _GUARD_SECONDS if self._open_hooks else _AFTER_HOOKS
            self._proof_due = time.monotonic() + wait
            self._look_for_guard(record["session_id"])
        elif subtype == "background_tasks_changed":
            self._has_background_work = bool(record["tasks"])
        elif subtype == "permission_denied" and record.get("decision_reason_type") in _ALWAYS_ASKED:
            self._replies.always_asked.add(record["tool_use_id"])
        elif subtype == "api_retry":
            self._take_retry(record)

    def _take_retry(self, record: Record) -> None:
        status, code = record.get("error_status"), str(record.get("error"))
        error = api_error(f"API error {status} ({code})", status, code)
        if error.kind is Kind.LIMITED:
            retry_at = time.time() + record.get("retry_delay_ms", 0) / 1000
            self._retrying = error._replace(resets_at=self._resets_at or retry_at)
        # One 401 may only mean that a token is being refreshed.
        elif error.kind is Kind.FATAL and record.get("attempt", 0) > 1:
            self._retrying = error

    def _take_question(self, name: str, asked: Record) -> None:
        tool, subject = asked["tool_name"], shell.unmarked(subject_of(asked["input"]))
        correction = grants.stray(self.job, tool, subject)
        if correction:
            self._reply(name, asked, is_allowed=False, why=correction)
            return
        request = Request(tool, subject)
        if asked.get("decision_reason_type") in _ALWAYS_ASKED:
            self._replies.always_asked.add(asked["tool_use_id"])
        elif tool in SHELLS and grants.names_line(self.job, self.job.allow, subject):
            self._reply(name, asked, is_allowed=True)
            return
        else:
            request = Request(tool, subject, _offered(self.job, tool, subject, asked))
        if self.job.can_ask and self._input:  # An adopted worker has lost its input.
            self._ask(Question(self.job, request, name), partial(self._reply, name, asked))
        else:
            self._reply(name, asked, is_allowed=False)

    def _take_result(self, record: Record) -> None:
        self._total = record.get("total_cost_usd") or self._total
        if self.is_stopped and record.get("subtype") == "error_during_execution":
            return  # This is how the host reports our own signal.
        self._result = record
        has_verdict = self._replies.verdict() is not None
        if has_verdict or record.get("is_error"):
            self.linger()
        if self._input and (has_verdict or not self._has_background_work):
            self._input.finish()

    def is_hopeless(self) -> bool:
        is_fatal = self._retrying is not None and self._retrying.kind is Kind.FATAL
        return is_fatal or self._has_no_guard()

    def _has_no_guard(self) -> bool:
        return self._held is not None and time.monotonic() > self._proof_due

    def could_not_continue(self) -> bool:
        return not self._session and conversations.earlier(NAME, self.job) is not None

    def ending(self) -> Ending:
        earlier = conversations.earlier(NAME, self.job)
        spent = earlier.spent if earlier and earlier.id == self._session else 0.0
        total = spent if self._total is None else self._total
        conversation = self.job.conversation
        if self._session:
            conversation = conversations.packed(NAME, self.job, Conversation(self._session, total))
        return self._replies.onto(self._outcome())._replace(
            cost=total - spent if total >= spent else total,
            conversation=conversation,
        )

    def _outcome(self) -> Ending:
        verdict, result = self._replies.verdict(), self._result
        if verdict is not None:
            return Ending(Kind.ANSWER, verdict)
        if self._has_no_guard():
            return guarded.not_started(self.job)
        if result is None:
            return self._retrying or INTERRUPTED
        return self._outcome_of(result)

    def _outcome_of(self, result: Record) -> Ending:
        if result.get("subtype") == "error_max_turns":
            return Ending(Kind.ERROR, "the worker reached its turn limit")
        if not result.get("is_error"):
            reply = result.get("result") or ""
            was_waiting = self.is_stopped and not self.job.is_final(reply)
            return INTERRUPTED if was_waiting else Ending(Kind.ANSWER, reply)
        errors = "; ".join(map(str, result.get("errors", [result.get("subtype")])))
        message = result.get("result") or errors
        error = api_error(message, result.get("api_error_status"), self._error_code)
        return error._replace(resets_at=self._resets_at)


def _offered(job: Job, tool: str, subject: str, asked: Record) -> tuple[str, ...]:
    """For a command, what the host's own dialog would offer, such as `Bash(npm run *)`."""
    if tool not in SHELLS:
        return grants.passable(job, tool, subject).allow
    commands = []
    for suggestion in asked.get("permission_suggestions") or ():
        for rule in suggestion.get("rules", ()):
            if rule["toolName"] == "Bash" and rule.get("ruleContent"):
                commands.append(rule["ruleContent"])
    return tuple(
        grants.command_rule(one) if one.endswith("*") else grants.offer(job, one)
        for one in commands or [subject]
    )
