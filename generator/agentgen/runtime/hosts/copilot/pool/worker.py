"""One `copilot` process, and what its log has said."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable

from ....pool.launchers import (
    INTERRUPTED,
    Ending,
    Job,
    Kind,
    Question,
    Request,
    conversations,
    grants,
    roles,
)
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.conversations import Conversation
from ....pool.launchers.done import Done
from ....pool.launchers.logs import Record
from ....pool.launchers.processes import Worker
from ....pool.verdicts import join_parts
from .. import NAME, TITLE
from . import gate
from .guarded import is_guarded
from .log import call_in

Ask = Callable[[Question, Callable[[bool], None]], None]

_NO_HOOKS = f"{TITLE} runs no hooks here; see `disableAllHooks` in its settings"


class Run(Worker):
    def __init__(self, job: Job, ask: Ask, pid: int | None = None) -> None:
        super().__init__(job, pid)
        self._ask = ask
        self._outcome = INTERRUPTED
        self._reply = ""
        self._streamed_text = ""  # Of the current model call.
        self._truncated_text = ""  # Of the calls that the current one continues.
        self._session = ""
        self._has_begun = self._has_no_hooks = False
        self._calls: dict[str, tuple[str, list[str]]] = {}
        self._done = Done(job)
        self._refusals: list[Request] = []

    def take(self, record: Record) -> None:
        kind, data = record.get("type"), record.get("data", {})
        if "question" in record:
            self._take_question(*record["question"])
        elif kind == "tool.execution_start":
            self._calls[data["toolCallId"]] = call_in(data)
        elif kind == "tool.execution_complete":
            self._take_result(*self._calls.pop(data["toolCallId"], ("", [])), data.get("error"))
        elif "agentId" not in record:  # Only its calls matter of a subagent.
            self._take_turn(kind, data, record)

    def _take_turn(self, kind: object, data: Record, record: Record) -> None:
        if kind == "user.message":
            self._has_begun = True
            self._has_no_hooks |= gate.STAND_IN in (
                data.get("transformedContent") or data["content"]
            )
        elif kind == "assistant.message_start":
            self._streamed_text = ""
        elif kind == "assistant.message_delta":
            self._streamed_text += data["deltaContent"]
        elif kind == "assistant.turn_end":
            # A response that stops at the output token limit has deltas but no assistant.message.
            self._truncated_text = join_parts(self._truncated_text, self._streamed_text)
            self._streamed_text = ""
        elif kind == "assistant.message":
            text = join_parts(self._truncated_text, data["content"])
            self._truncated_text = self._streamed_text = ""
            self._take_reply(text, is_last=not data.get("toolRequests"))
        elif kind == "session.error":
            self._outcome = api_error(data["message"], data.get("statusCode"), data["errorType"])
        elif kind == "result":
            self._session = record["sessionId"]
            if self._outcome is INTERRUPTED and not record["exitCode"] and not self.is_stopped:
                self._outcome = Ending(Kind.ANSWER, self._reply)

    def _take_reply(self, text: str, is_last: bool) -> None:
        self._reply = text or self._reply
        if is_last and self.job.is_final(text):
            self._outcome = Ending(Kind.ANSWER, text)
            self.linger()

    def _take_question(self, pipe: str, tool: str, subject: str) -> None:
        def reply(is_allowed: bool) -> None:
            with contextlib.suppress(FileNotFoundError), open(pipe, "rb+", 0) as file:
                file.write(b"y" if is_allowed else b"n")

        if os.path.exists(pipe):  # An adopted worker's log also has its answered questions.
            self._ask(Question(self.job, grants.passable(self.job, tool, subject), pipe), reply)

    def _take_result(self, tool: str, subjects: list[str], error: Record | None) -> None:
        for subject in subjects:
            if not error or error.get("code") != "denied":
                self._done.add(tool, subject, has_failed=bool(error))
            elif re.search(f"{grants.NOT_ALLOWED}|no interactive user", error["message"]):
                self._refusals.append(grants.passable(self.job, tool, subject))
            else:
                self._refusals.append(Request(tool, subject))

    def is_hopeless(self) -> bool:
        return self._has_no_hooks

    def could_not_continue(self) -> bool:
        return not self._has_begun and conversations.earlier(NAME, self.job) is not None

    def ending(self) -> Ending:
        if self._has_no_hooks:
            if is_guarded(self.job):
                return roles.unguarded(self.job, _NO_HOOKS)
            return Ending(Kind.FATAL, f"the pool needs hooks, but {_NO_HOOKS}")
        conversation = self.job.conversation
        if self._session:
            conversation = conversations.packed(NAME, self.job, Conversation(self._session))
        note = f"{TITLE} gives no cost, so --max-cost has no effect" if self.job.has_budget else ""
        return self._done.onto(self._outcome)._replace(
            conversation=conversation, refusals=tuple(self._refusals), note=note
        )
