"""Workers as sessions of one OpenCode process, reached through plugin/index.js."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial
from typing import Any

from ....errors import UserError
from ....guard.policy import Policy
from ....pool import children
from ....pool.launchers import (
    INTERRUPTED,
    Ending,
    Job,
    Kind,
    Launcher,
    Question,
    checkpoints,
    conversations,
    grants,
    logs,
    require_mode,
    roles,
)
from ....pool.launchers.channel import Channel
from ....pool.task import Task
from .. import NAME
from ..agents import GENERAL, on_disk, resolve_agent
from . import account, packages, permissions
from .turn import Asked, Turn
from .versions import Agents, Call, One, Two

NO_GUARD = "OpenCode did not load the guard's plugin; `agentgen doctor` says why"

_ABORT_SECONDS = 10

# Each step of a worker's start is a call to the host, and gets that call's result.
_Steps = Generator[Call, Any, None]


class _Refused(Exception):
    """The host answered a call with an error."""


def check_tasks(tasks: Sequence[Task], permission_mode: str | None, known: Collection[str]) -> None:
    require_mode(NAME, permission_mode)
    for task in tasks:
        if task.model and "/" not in task.model:
            raise UserError(
                f'task "{task.id}": OpenCode needs a model as provider/id, not "{task.model}"; '
                "write it so, or map the name under [models] in agentgen.toml"
            )
    if GENERAL not in known and not all(task.agent for task in tasks):
        raise UserError('OpenCode\'s "general" agent is disabled; give each task an agent')


class _Worker:
    def __init__(self, job: Job) -> None:
        self.turn = Turn(job)
        self.agents: Agents = {}
        self.policy: Policy | None = None
        self.is_prompted = False
        self.calls_open = 0
        self.is_leaving = False
        self.wait_until = float("inf")
        self.commands: children.Child | None = None  # Once they are being stopped.


class Sessions(Launcher):
    """Inside the user's session, the workers are its children, and the host asks the user."""

    name = NAME
    head_start = 1.0

    def __init__(self, channel: Channel, hello: logs.Record, folder: str) -> None:
        super().__init__()
        self._channel, self._folder = channel, folder
        self._version: One | Two = One() if hello["version"] == 1 else Two()
        self._parent: str | None = hello.get("session")
        self._host_asks = bool(hello.get("canAsk"))
        self._files = on_disk(folder)
        self._workers: dict[str, _Worker] = {}
        self._loaded: set[str] = set()  # Each folder costs the host memory until it is released.

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        call = self._version.list_agents._asdict()
        reply = self._channel.call("call", directory=self._folder, **call) or {}
        if "data" not in reply:
            raise UserError(f"OpenCode did not list its agents: {reply.get('error', 'it ended')}")
        known = self._version.agents_in(reply["data"])
        check_tasks(tasks, permission_mode, known)
        self._tasks = [task._replace(agent=resolve_agent(task.agent, known)) for task in tasks]
        return known

    def describe_account(self) -> str:
        def query(method: str) -> Any:
            reply = self._channel.call("call", directory=self._folder, **Call(method)._asdict())
            return (reply or {}).get("data") or {}

        if isinstance(self._version, One):
            return account.describe_account(self._tasks, account.query_v1_providers(query))
        providers = account.query_v2_providers(query)
        if self._parent:  # A child session can inherit the model of its parent.
            providers = providers._replace(default="")
        return account.describe_account(self._tasks, providers)

    def start(self, job: Job) -> None:
        self._release_removed_folders()
        self._loaded.add(job.folder)
        packages.share(self._folder, job.folder)
        worker = self._workers[job.log] = _Worker(job)
        checkpoints.save(job, worker.turn.ending())
        self._step(worker, self._begin(worker), {"data": None})

    def _begin(self, worker: _Worker) -> _Steps:
        turn, version = worker.turn, self._version
        worker.agents = version.agents_in((yield version.list_agents))
        job, agent = turn.job, resolve_agent(turn.job.agent, worker.agents)
        worker.policy = roles.policy_of(NAME, agent, self._files.get(agent), job.folder)
        if agent not in worker.agents:
            turn.finish(Ending(Kind.UNSAFE, f'OpenCode has no agent "{agent}" in {job.folder}'))
            return
        if worker.policy and not (yield Call("guarded")):
            turn.finish(roles.unguarded(job, NO_GUARD))
            return
        session = yield from self._earlier_session(job)
        prompt = conversations.opening(job, is_continued=bool(session))
        if not session:
            withheld = _withheld(worker.agents[agent])
            session = yield version.create(job, agent, self._parent, withheld)
            move = version.move(job, session)
            if move:
                yield move
        turn.session = session["id"]
        env = {**job.env, children.MARK: job.log}
        self._channel.tell(
            "watch", session=turn.session, worker=job.log, env=env, directory=job.folder
        )
        checkpoints.save(job, turn.ending())
        worker.is_prompted = True
        yield version.prompt(job, agent, turn.session, prompt)

    def _earlier_session(self, job: Job) -> Generator[Call, Any, Any]:
        earlier = conversations.earlier(NAME, job)
        try:
            return (yield self._version.find(earlier.id)) if earlier else None
        except _Refused:
            return None

    def _step(self, worker: _Worker, steps: _Steps, reply: logs.Record) -> None:
        """Give the steps a call's result, and make their next call."""
        if worker.turn.outcome:
            return
        try:
            if "error" in reply:
                call = steps.throw(_Refused(reply["error"]))
            else:
                call = steps.send(reply.get("data"))
        except StopIteration:
            return
        except (_Refused, UserError) as error:
            worker.turn.finish(Ending(Kind.FATAL, f"OpenCode could not start a worker: {error}"))
            return
        self._call(worker, call, partial(self._step, worker, steps))

    def _call(
        self, worker: _Worker, call: Call, then: Callable[[logs.Record], None] | None = None
    ) -> None:
        def heard(reply: logs.Record) -> None:
            worker.calls_open -= 1
            if then:
                then(reply)

        worker.calls_open += 1
        self._channel.order("call", heard, directory=worker.turn.job.folder, **call._asdict())

    def _release_removed_folders(self) -> None:
        for folder in [folder for folder in self._loaded if not os.path.isdir(folder)]:
            self._loaded.remove(folder)
            if self._version.release:
                call = self._version.release._asdict()
                self._channel.order("call", lambda _: None, directory=folder, **call)

    def stop(self, job: Job) -> None:
        if job.log in self._workers:
            self._workers[job.log].turn.finish(INTERRUPTED)

    def _advance(self) -> None:
        self._channel.receive()
        news, self._channel.news = self._channel.news, []
        changed = {}
        for message in news:
            worker = self._workers.get(message["worker"])
            if worker:
                self._version.take(worker.turn, message["type"], message["data"])
                changed[message["worker"]] = worker
        for worker in changed.values():
            checkpoints.save(worker.turn.job, worker.turn.ending())
        children.reap()
        for worker in list(self._workers.values()):
            for asked in worker.turn.new_requests():
                self._consider(worker, asked)
            if self._channel.is_closed:
                worker.turn.finish(INTERRUPTED)
            if worker.turn.outcome:
                self._wind_up(worker)

    def _consider(self, worker: _Worker, asked: Asked) -> None:
        turn, job = worker.turn, worker.turn.job
        if self._parent:
            job = grants.in_session(job, self._folder)
        call = turn.call(asked.call)
        correction = grants.stray(job, *call)
        if correction:
            self._call(worker, self._version.reply(asked, correction))
            return
        judged = permissions.judge(job, call, asked, worker.agents, worker.policy, self._agreed)

        def reply(is_allowed: bool) -> None:
            if not is_allowed:
                turn.refusals[asked.call or asked.id] = judged.refused
            self._call(
                worker, self._version.reply(asked, None if is_allowed else grants.NOT_ALLOWED)
            )

        if judged.is_granted:
            reply(True)
            return
        turn.asked_about[asked.call] = judged.refused
        logs.append(job.log, "note", f"asks to use {judged.refused.tool} {judged.refused.subject}")
        if job.permission_mode == "dontAsk" or not (job.can_ask or self._host_asks):
            reply(False)
        elif not self._host_asks:
            self._ask(Question(turn.job, judged.offered, asked.id), reply)

    def _wind_up(self, worker: _Worker) -> None:
        """End the session's work, then the commands that it left, and only then the job."""
        turn, job = worker.turn, worker.turn.job
        if worker.is_prompted and not self._has_retired(worker):
            return
        if not worker.commands:
            worker.commands = children.Child(job.log)
            worker.commands.stop(job.folder if self._parent else None)
        if worker.commands.is_gone():
            del self._workers[job.log]
            checkpoints.save(job, turn.ending())
            self._end(job, turn.ending())

    def _has_retired(self, worker: _Worker) -> bool:
        """The abort waits for the worker's open calls, or it could overtake the prompt."""
        is_late = time.monotonic() > worker.wait_until or self._channel.is_closed
        if not worker.is_leaving and (is_late or not worker.calls_open):
            worker.is_leaving = True
            self._channel.tell("retire", session=worker.turn.session)
            self._call(worker, self._version.abort(worker.turn.session))
        worker.wait_until = min(worker.wait_until, time.monotonic() + _ABORT_SECONDS)
        return is_late or not worker.calls_open

    def descriptors(self) -> list[int]:
        return [] if self._channel.is_closed else [self._channel.descriptor]

    def has_news(self) -> bool:
        return super().has_news() or bool(self._channel.news)

    def is_gone(self) -> bool:
        return self._channel.is_closed


def _withheld(rules: list[tuple[str, str, str]]) -> list[str]:
    """What a subagent would not be offered either, unless its own rules name the tool."""
    named = {permission for permission, _, action in rules if action != "deny"}
    return ["question", *(name for name in ("task", "subagent") if name not in named)]
