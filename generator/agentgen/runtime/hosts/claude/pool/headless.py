"""Claude Code's headless mode: https://code.claude.com/docs/en/headless"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Sequence

from .... import agents
from ....pool.bundled_roles import NONE, BundledRoles
from ....pool.launchers import Job, Launcher, conversations, grants, require_mode
from ....pool.launchers.processes import Processes, Worker, program_of
from ....pool.task import Task
from .. import GUARD_PLUGIN, NAME, POOL_PLUGIN, PROGRAM, shell
from ..agents import ask_host
from ..hooks import Hooks
from . import account, project_state
from .guarded import Roles
from .worker import ClaudeWorker, takes_requests

# With someone to answer its questions the host offers these, and a worker would wait on them.
_FOR_A_PERSON = "AskUserQuestion,EnterPlanMode,ExitPlanMode"


def launcher(folder: str, bundled: BundledRoles = NONE) -> Launcher:
    return Headless(folder, bundled)


adopter = launcher


class Headless(Processes):
    name = NAME

    def __init__(self, folder: str, bundled: BundledRoles) -> None:
        super().__init__(folder)
        self._bundled = bundled
        self._program = PROGRAM
        self._known: Collection[str] = ()

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        self._program = program_of(PROGRAM)
        require_mode(NAME, permission_mode)
        self._env_overrides = account.get_env_overrides(self.folder)
        if any(task.agent for task in tasks):
            self._known = ask_host(self.folder, self._program)
        if any(name in self._known for name in self._bundled.names):
            self._bundled = NONE  # The marketplace plugin is installed, and has the same roles.
        self._known = [*self._known, *self._bundled.names]
        self._roles = Roles(self.folder, self._bundled.directory)
        return self._known

    def describe_account(self) -> str:
        return account.describe_account(self.folder, self._env_overrides)

    def start(self, job: Job) -> int | None:
        refusal = self._roles.refusal(job, self._agent(job))
        if refusal:
            self._end(job, refusal)
            return None
        return super().start(job)

    def _agent(self, job: Job) -> str | None:
        return job.agent and (agents.resolve(job.agent, self._known) or job.agent)

    def _worker(self, job: Job, pid: int | None = None) -> Worker:
        return ClaudeWorker(job, self._ask, pid)

    def _spawn(self, job: Job) -> Worker:
        worker = ClaudeWorker(job, self._ask)
        argv = [self._program, "-p", "--verbose"]
        argv += ["--input-format", "stream-json", "--output-format", "stream-json"]
        guard, hooks = self._roles.guard_of(self._agent(job)), self._roles.hooks()
        env = {**os.environ, **job.env, **self._env_overrides}
        if hooks and not guard:
            # Only its subagents may need the guard, which would add a sixth to the host's start.
            env[shell.PREPARED] = "1"
            hook = {"type": "command", "command": shell.setup_command()}
            hooks.setdefault("SessionStart", []).append(
                {"matcher": "startup|resume", "hooks": [hook]}
            )
        argv += [*self._role(job), *self._permissions(job, hooks)]
        earlier = conversations.earlier(NAME, job)
        if earlier:
            argv += ["--resume", earlier.id]
        prompt = conversations.opening(job, bool(earlier))
        worker.start(argv, env, prompt, guard)
        return worker

    def _role(self, job: Job) -> list[str]:
        argv = [f"--model={job.model}"] if job.model else []
        agent = self._agent(job)
        if agent in self._bundled.names:
            argv.append(f"--plugin-dir={self._bundled.directory}")
        if agent:
            argv += ["--agent", agent]
            # --agent applies an agent's tools, prompt and model, but not its turn limit.
            head = self._roles.frontmatter(agent)
            turns = re.search(r"^maxTurns:[ \t]*[\"']?(\d+)", head, re.MULTILINE)
            if turns:
                argv += ["--max-turns", turns[1]]
        return argv

    def _permissions(self, job: Job, hooks: Hooks) -> list[str]:
        """The host tries the user's denies first, and the guard has its say before either."""
        rules = [*job.allow, *self._agreed]
        rules += grants.exact_rules(grants.granted_commands(job)) + grants.folder_rules(job)
        # Left open, the mode would be the user's default, or in some versions "auto".
        mode = job.permission_mode or ("acceptEdits" if job.may_edit else "default")
        argv = ["--permission-mode", mode]
        # A worker has no use for /agent-pool's mod, and `hooks` replace the guard's plugin.
        disabled_plugins = (POOL_PLUGIN, GUARD_PLUGIN) if hooks else (POOL_PLUGIN,)
        settings = {
            "permissions": {"allow": rules},
            "hooks": hooks,
            "enabledPlugins": {f"{name}@skills-dir": False for name in disabled_plugins},
            "env": self._env_overrides,
        }
        if job.off_limits:
            argv += project_state.build_arguments(self.folder, job.folder, settings)
        else:
            argv += ["--settings", json.dumps(settings)]
        if takes_requests(job):
            argv += ["--permission-prompt-tool", "stdio", f"--disallowedTools={_FOR_A_PERSON}"]
        return argv
