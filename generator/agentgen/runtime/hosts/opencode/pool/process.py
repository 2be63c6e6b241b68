"""One `opencode run` for each job, where the host cannot run the pool's plugin.

https://opencode.ai/docs/cli/#run
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Sequence
from typing import Any

from ....errors import UserError
from ....pool.launchers import INTERRUPTED, Ending, Job, Kind, Request, conversations, roles
from ....pool.launchers.api_errors import api_error
from ....pool.launchers.done import Done
from ....pool.launchers.logs import Record, subject_of
from ....pool.launchers.processes import Processes, Worker, program_of
from ....pool.task import Task
from ....pool.verdicts import join_parts
from .. import FOLDER, NAME, PROGRAM
from ..agents import GENERAL, Listed, ask_host, on_disk
from . import packages
from .sessions import NO_GUARD, check_tasks
from .turn import FORBIDDEN, REJECTED, TOOLS, TRUNCATED
from .versions import error_of

CONFIG = "OPENCODE_CONFIG_CONTENT"


def users_config() -> dict[str, Any]:
    """What the user has put in the variable through which the pool adds its own settings."""
    try:
        return dict(json.loads(os.environ.get(CONFIG) or "{}"))
    except (ValueError, TypeError):
        raise UserError(f"{CONFIG} must be a plain JSON object") from None


class ProcessEach(Processes):
    name = NAME

    def __init__(self, folder: str, has_guard: bool = False, is_version_2: bool = False) -> None:
        super().__init__(folder)
        self._has_guard, self._is_version_2 = has_guard, is_version_2

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        self._program = program_of(PROGRAM)
        self._config = users_config()
        self._agents: dict[str, Listed] = ask_host(self.folder, self._program)
        self._files = on_disk(self.folder)
        check_tasks(tasks, permission_mode, self._agents)
        return self._agents

    def describe_account(self) -> str:
        return "Account: the OpenCode provider of each task's model; see `opencode auth list`."

    def start(self, job: Job) -> int | None:
        agent = job.agent or GENERAL
        if not self._has_guard and roles.policy_of(NAME, agent, self._files.get(agent), job.folder):
            self._end(job, roles.unguarded(job, NO_GUARD))
            return None
        return super().start(job)

    def _worker(self, job: Job, pid: int | None = None) -> Worker:
        return _Run(job, pid)

    def _spawn(self, job: Job) -> Worker:
        agent = job.agent or GENERAL
        self._require_file(agent, job.folder)
        packages.share(self.folder, job.folder)
        argv = [self._program, "run", "--format", "json"]
        argv += [f"--agent={agent}", f"--title=pool {job.task}"]
        if job.model:
            argv.append(f"--model={job.model}")
        env = {**os.environ, **job.env}
        if self._is_version_2:
            argv.append("--standalone")  # Never the shared service.
        else:
            argv += ["--dir", job.folder, "--print-logs", "--log-level", "ERROR"]
            env[CONFIG] = json.dumps(self._config_for(agent))
        conversations.opening(job, is_continued=False)
        worker = _Run(job)
        worker.child.start(argv, job.folder, env, conversations.prompt_path(job), fence=job.fence)
        return worker

    def _config_for(self, agent: str) -> dict[str, Any]:
        """`run` swaps a subagent for its all-tools agent, so this makes ours a primary one."""
        own = {**self._config.get("agent", {}).get(agent, {}), "mode": "all", "hidden": False}
        listed = self._agents[agent]
        if listed.mode == "subagent" and all(rule["permission"] != "task" for rule in listed.rules):
            own["permission"] = {**own.get("permission", {}), "task": "deny"}
        # Naming it the default turns any such swap into an error.
        agents = {**self._config.get("agent", {}), agent: own}
        return {**self._config, "default_agent": agent, "agent": agents}

    def _require_file(self, agent: str, folder: str) -> None:
        """Without its file, our entry in the configuration would define an all-tools agent."""
        path = self._files.get(agent, "")
        if path.startswith(os.path.join(self.folder, FOLDER)):
            path = os.path.join(folder, os.path.relpath(path, self.folder))
        if path and not os.path.isfile(path):
            raise UserError(f"{path} is missing, and the worker would have no role")


class _Run(Worker):
    def __init__(self, job: Job, pid: int | None = None) -> None:
        super().__init__(job, pid)
        self._outcome = INTERRUPTED
        self._texts: list[str] = []
        self._truncated_text = ""  # Of the steps that the current one continues.
        self._cost = 0.0
        self._refusals: list[Request] = []
        self._done = Done(job)
        self._is_refused = False  # In the latest step.

    def take(self, record: Record) -> None:
        kind, part = record.get("type"), record.get("part", {})
        if kind == "step_start":
            self._is_refused = False
        elif kind == "text":
            self._texts.append(part["text"])
        elif kind == "step_finish":
            self._cost += part.get("cost") or 0.0
            self._finish_step(part.get("reason"))
        elif kind == "tool_use":
            self._take_call(TOOLS.get(part["tool"], part["tool"]), part["state"])
        elif kind == "error":
            self._outcome = error_of(record["error"])

    def _finish_step(self, reason: str | None) -> None:
        reply = join_parts(self._truncated_text, "\n".join(self._texts))
        self._texts, self._truncated_text = [], reply if reason == "length" else ""
        if reason == "stop":
            self._outcome = Ending(Kind.ANSWER, reply)

    def _take_call(self, tool: str, state: Record) -> None:
        subject, error = subject_of(state.get("input", {})), str(state.get("error", ""))
        if FORBIDDEN.search(error) or REJECTED.search(error):
            self._refusals.append(Request(tool, subject))
            self._is_refused = True
        else:
            self._done.add(tool, subject, has_failed=bool(error))

    def ending(self) -> Ending:
        outcome = self._outcome
        # The host obeys Retry-After in silence, for hours if told to. Only its log says why.
        waits = re.findall(r'message="stream error".* error\.error="(.*)"', self.child.output(8192))
        if outcome is INTERRUPTED and waits and api_error(waits[-1]).kind is Kind.LIMITED:
            outcome = api_error(waits[-1])
        elif outcome is INTERRUPTED and self._truncated_text and not self.is_stopped:
            outcome = TRUNCATED
        elif outcome is INTERRUPTED and self._is_refused and not self.is_stopped:
            # Version 1 ends the turn at a prompt that nobody answers, and would do so again.
            outcome = Ending(Kind.STOPPED, "the worker stopped at a permission prompt")
        return self._done.onto(outcome)._replace(cost=self._cost, refusals=tuple(self._refusals))
