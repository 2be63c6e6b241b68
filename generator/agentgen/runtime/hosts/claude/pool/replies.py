"""What a worker's messages add up to: its reply, and the calls that it was refused."""

from __future__ import annotations

import re

from ....pool.launchers import Ending, Job, Request, grants
from ....pool.launchers.done import Done
from ....pool.launchers.logs import Record, subject_of
from ....pool.verdicts import join_parts
from .log import blocks, text_of

# In auto mode a subagent reports through this tool.
HAND_BACK = "SubagentHandback"

_FORBIDDEN = re.compile(
    r"Permission to use (?!\S+ has been denied\. IMPORTANT)|denied by your permission settings"
    r"|agentgen: (?!this shell)|sensitive file"
)
_NOT_GRANTED = re.compile(
    r"requested permissions|(requires?|needs) approval|tool use was rejected"
    r"|has not allowed this call|Permission to use"
)
# The start of the host's message after a response that stopped at `max_tokens`.
_TRUNCATION_NOTE = "Output token limit hit"


def refusal(job: Job, tool: str, subject: str, error: str) -> Request | None:
    """The request behind a failed call, if it failed for lack of permission."""
    if error.startswith("Exit code"):  # The command ran, and these are its own words.
        return None
    if grants.stray(job, tool, subject):  # The task needs no such call, so nothing is missing.
        return None
    if error.startswith("<tool_use_error>"):  # Its further lines can echo the call's own text.
        error = error.partition("\n")[0]
    if _FORBIDDEN.search(error[:2000]):
        return Request(tool, subject)
    return grants.passable(job, tool, subject) if _NOT_GRANTED.search(error) else None


class Replies:
    def __init__(self, job: Job) -> None:
        self._text = ""  # Of the newest message.
        self._truncated_text = ""  # Of the messages that the newest one continues.
        self.always_asked: set[str] = set()  # The ids of calls that no grant would have passed.
        self._refusals: dict[str, Request] = {}  # By the call's id.
        self._done = Done(job)
        self._job = job
        self._calls: dict[str, Record] = {}
        self._message = None
        self._has_call = False
        self._verdict: str | None = None

    @property
    def last(self) -> str:
        """The newest reply, with all its parts if the output token limit split it."""
        return join_parts(self._truncated_text, self._text)

    def take(self, record: Record) -> None:
        # A subagent's messages have a parent, and the host words an API error as a message too.
        is_other = record.get("parent_tool_use_id") or record.get("error")
        is_own = record.get("type") == "assistant" and not is_other
        if is_own and "message" in record and record["message"].get("id") != self._message:
            self._verdict = self.verdict()
            if self._text or self._has_call:
                self._truncated_text = ""
            self._message, self._text, self._has_call = record["message"].get("id"), "", False
        for block in blocks(record):
            if block["type"] == "tool_result":
                self._take_result(block)
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = block
            if is_own:
                self._take_own(block)
            elif not is_other and block.get("text", "").startswith(_TRUNCATION_NOTE):
                # The host tells a subagent to give the whole answer again, and others to continue.
                is_continued = not self._has_call and "whole answer" not in block["text"]
                self._truncated_text, self._text = self.last if is_continued else "", ""

    def verdict(self) -> str | None:
        """The newest reply that ended a turn with a verdict. A hook or a notice may add turns."""
        if self._text and not self._has_call and self._job.is_final(self.last):
            return self.last
        return self._verdict

    def onto(self, ending: Ending) -> Ending:
        """The ending with all that the worker did and was refused."""
        refusals = [
            request._replace(allow=()) if call in self.always_asked else request
            for call, request in self._refusals.items()
        ]
        return self._done.onto(ending)._replace(refusals=tuple(dict.fromkeys(refusals)))

    def _take_own(self, block: Record) -> None:
        if block["type"] == "text":
            self._text = f"{self._text}\n{block['text']}" if self._text else block["text"]
        elif block["type"] == "tool_use":
            self._has_call = True
            handed = str(block["input"].get("message", "")) if block["name"] == HAND_BACK else ""
            if handed and self._job.is_final(handed):
                self._verdict = handed

    def _take_result(self, block: Record) -> None:
        call = self._calls.pop(block["tool_use_id"], None)
        if not call:
            return
        tool, subject = call["name"], subject_of(call["input"])
        error = text_of(block.get("content")) if block.get("is_error") else ""
        request = refusal(self._job, tool, subject, error)
        if request:
            self._refusals[call["id"]] = request
        else:
            self._done.add(tool, subject, has_failed=bool(error))
