"""Subagents of a running Claude Code, through the mod (templates/claude/pool-mod.js)."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from .... import agents
from ....errors import UserError
from ....pool.launchers import (
    INTERRUPTED,
    STOPPED,
    Ending,
    Job,
    Kind,
    Launcher,
    checkpoints,
    conversations,
    grants,
    logs,
)
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.channel import Channel
from ....pool.launchers.conversations import Conversation
from ....pool.launchers.logs import Record
from ....pool.task import Task
from .. import shell
from ..agents import GENERAL, listed_in
from . import account
from .guarded import Roles
from .log import entries
from .replies import Replies

# A host that is closing stops its agents too, and that must not count as the user's verdict.
# The cause of a failure, too, can come a moment after its report.
_STOP_DELAY = 1.0
_API_ERROR = "an API error"
# After its verdict, a worker gets this many seconds to end by itself.
_LINGER = 2.0
# No grant answers these questions of the host's, just as none answers a role's or the user's `ask`.
_FOR_A_PERSON = re.compile(r"sensitive file|plan mode", re.IGNORECASE)


class _Worker:
    def __init__(self, job: Job, agent: str | None) -> None:
        self.job, self.agent = job, agent
        self.id = ""  # The host's, once the agent has started.
        self.replies = Replies(job)
        self.error: Ending | None = None
        self.outcome: Ending | None = None
        self.is_stopping = False
        self.end_at = float("inf")

    def ending(self) -> Ending:
        verdict = self.replies.verdict()
        outcome = self.outcome or INTERRUPTED
        if outcome.text == _API_ERROR and self.error:
            outcome = self.error._replace(resets_at=outcome.resets_at)
        if verdict is not None and not outcome.note:
            outcome = Ending(Kind.ANSWER, verdict)
        conversation = self.job.conversation
        if self.id:
            conversation = conversations.packed(Mod.name, self.job, Conversation(self.id))
        return self.replies.onto(outcome)._replace(conversation=conversation)


class Mod(Launcher):
    name = "mod"
    head_start = 0.3

    def __init__(self, channel: Channel, folder: str, size: int) -> None:
        super().__init__()
        self._channel, self._folder, self._size = channel, folder, size
        self._session = channel.call("hello") or {}
        self._roles = Roles(folder)
        self._known: Collection[str] = ()
        self._workers: dict[str, _Worker] = {}
        self._counted: dict[str, float] = {}  # The host's total for an agent spans its jobs.

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        account.reject_session_with_declined_key(self._folder)
        most = self._session.get("limit") or self._size
        if most < self._size:
            raise UserError(f"Claude Code runs at most {most} agents at once; lower --pool-size")
        probe = {"prompt": "x", "description": "x", "subagentType": ":list"}
        said = str((self._channel.call("spawn", args=probe) or {}).get("deny"))
        self._known = listed_in(said) or self._roles.names
        return self._known

    def describe_account(self) -> str:
        return account.describe_session_account(self._folder)

    def start(self, job: Job) -> None:
        agent = agents.resolve(job.agent or GENERAL, self._known) or job.agent
        refusal = self._roles.refusal(job, agent, self._session.get("session", ""))
        if refusal:
            self._end(job, refusal)
            return
        worker = self._workers[job.log] = _Worker(job, agent)
        earlier = conversations.earlier(self.name, job)
        if earlier:
            fields = {"agentId": earlier.id, "text": conversations.opening(job, is_continued=True)}
            self._channel.order("resume", partial(self._resumed, worker), worker=job.log, **fields)
        else:
            self._spawn(worker)

    def _resumed(self, worker: _Worker, reply: Record) -> None:
        if reply.get("agentId"):
            self._spawned(worker, reply)
        else:
            self._spawn(worker)

    def _spawn(self, worker: _Worker) -> None:
        job = worker.job
        args = {"prompt": conversations.opening(job, is_continued=False), "description": job.task}
        cwd = job.folder if job.folder != self._folder else None
        optional = {"subagentType": worker.agent, "model": job.model, "cwd": cwd}
        args |= {key: value for key, value in optional.items() if value}
        self._channel.order("spawn", partial(self._spawned, worker), worker=job.log, args=args)

    def _spawned(self, worker: _Worker, reply: Record) -> None:
        worker.id = reply.get("agentId", "")
        if worker.id:
            checkpoints.save(worker.job, worker.ending())
        else:
            why = f"Claude Code refused to start the agent: {reply.get('deny')}"
            worker.outcome = Ending(Kind.ERROR, why)
            self._finish(worker, None)

    def stop(self, job: Job) -> None:
        if job.log in self._workers:
            self._workers[job.log].end_at = 0.0

    def _advance(self) -> None:
        self._channel.receive()
        news, self._channel.news = self._channel.news, []
        for message in news:
            worker = self._workers.get(message["worker"])
            if "check" in message:
                decision = self._decision(worker, message) if worker else None
                self._channel.tell("checked", check=message["check"], decision=decision)
            elif worker and not worker.is_stopping:
                self._take(worker, message)
        self._end_those_due()

    def _end_those_due(self) -> None:
        for worker in list(self._workers.values()):
            if self._channel.is_closed:
                worker.outcome = None if worker.outcome is STOPPED else worker.outcome
                self._finish(worker, None)
            elif worker.id and not worker.is_stopping and time.monotonic() >= worker.end_at:
                worker.is_stopping = True
                self._channel.order("stop", partial(self._finish, worker), agentId=worker.id)

    def _take(self, worker: _Worker, message: Record) -> None:
        if "row" in message:
            worker.replies.take(message["row"])
            for entry in entries(message["row"]):
                logs.append(worker.job.log, *entry)
        elif "failure" in message:
            worker.error = api_error(message["failure"], code=message.get("code") or "")
            logs.append(worker.job.log, "error", worker.error.text)
        elif "status" in message:
            worker.outcome = _reported(worker, message)
            lacks_cause = message["status"] == "failed" and not worker.error
            delay = _STOP_DELAY if worker.outcome is STOPPED or lacks_cause else 0.0
            worker.end_at = min(worker.end_at, time.monotonic() + delay)
        elif worker.replies.verdict() is not None:
            # A turn has ended. The worker itself does not, while it has work in the background.
            worker.end_at = min(worker.end_at, time.monotonic() + _LINGER)
            checkpoints.save(worker.job, worker.ending())

    def _decision(self, worker: _Worker, message: Record) -> Record | None:
        """What the pool says to a call that the host has not denied. None leaves it to the host."""
        job, tool, verdict = worker.job, message["tool"], message["verdict"]
        subject = shell.unmarked(logs.subject_of(message["input"]))
        correction = grants.stray(job, tool, subject)
        if correction:
            return {"decision": "deny", "reason": correction}
        if verdict["decision"] != "ask":
            return None
        has_a_cause = any(verdict.get(key) for key in ("rule", "hook", "plugin", "setting"))
        if has_a_cause or _FOR_A_PERSON.search(verdict.get("reason", "")):
            worker.replies.always_asked.add(message["check"])
        elif grants.permits(grants.in_session(job, self._folder), (), tool, subject):
            return {"decision": "allow"}
        if job.permission_mode == "dontAsk":
            return {"decision": "deny", "reason": grants.NOT_ALLOWED}
        return None

    def _finish(self, worker: _Worker, total: float | None) -> None:
        if self._workers.pop(worker.job.log, None):
            before = self._counted.get(worker.id, 0.0)
            self._counted[worker.id] = max(before, total or 0.0)
            ending = worker.ending()._replace(cost=self._counted[worker.id] - before)
            checkpoints.save(worker.job, ending)
            self._end(worker.job, ending)

    def descriptors(self) -> list[int]:
        return [] if self._channel.is_closed else [self._channel.descriptor]

    def is_gone(self) -> bool:
        return self._channel.is_closed

    def has_news(self) -> bool:
        return super().has_news() or bool(self._channel.news)


def _reset_time(limits: list[Record]) -> float | None:
    """When the last of a subscription's used-up limits ends."""
    ends = [one["resetsAt"] for one in limits if one["percentUsed"] >= 100 and "resetsAt" in one]
    return datetime.fromisoformat(max(ends).replace("Z", "+00:00")).timestamp() if ends else None


def _reported(worker: _Worker, report: Record) -> Ending:
    if report["status"] == "stopped":
        return STOPPED
    if report["status"] == "failed":
        return Ending(Kind.ERROR, _API_ERROR, resets_at=_reset_time(report["limits"]))
    # In auto mode the report is what the worker handed back, or a note that it handed back nothing.
    reply = worker.replies.verdict() or worker.replies.last
    if report.get("review") == "flagged":
        return Ending(Kind.ANSWER, f"{report['warning']}\n\n{reply}", note=report["warning"])
    return Ending(Kind.ANSWER, reply)
