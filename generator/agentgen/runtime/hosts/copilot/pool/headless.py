"""One `copilot` process for each job, which writes JSON lines to the job's log."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from .... import agents, installation
from ....errors import UserError
from ....guard.guest.calls import GUARDED
from ....pool import store
from ....pool.bundled_roles import NONE, BundledRoles
from ....pool.launchers import (
    Job,
    Launcher,
    conversations,
    require_mode,
    roles,
)
from ....pool.launchers.processes import Processes, Worker, program_of
from ....pool.task import Task
from ....probe import output_of
from .. import GUARDED_FOLDER, NAME, PROGRAM, TITLE
from ..agents import GENERAL, ask_host, on_disk
from . import gate, trust
from .guarded import is_guarded, lacks_twin, plugin_with_twin, project_of
from .worker import Run

_OLDEST = (1, 0, 97)  # The first version that runs the hooks in an agent's file.
# In order of precedence, above a stored login; see `copilot help environment`.
_TOKEN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")


def launcher(folder: str, bundled: BundledRoles = NONE) -> Launcher:
    return Headless(folder, bundled)


adopter = launcher


class Headless(Processes):
    name = NAME

    def __init__(self, folder: str, bundled: BundledRoles) -> None:
        super().__init__(folder)
        self._bundled = bundled
        self._known = [GENERAL, *bundled.names]

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        self._program = program_of(PROGRAM)
        require_mode(NAME, permission_mode)
        _, printed = output_of([self._program, "--version"], self.folder)
        version = re.search(r"(\d+)\.(\d+)\.(\d+)", printed)
        if not version or tuple(map(int, version.groups())) < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise UserError(f"the pool needs {TITLE} {oldest} or later; run `copilot update`")
        if not any(task.agent for task in tasks):
            return self._known
        # The host also lists other hosts' agents, which nothing would guard in an untrusted folder.
        own = on_disk(project_of(self.folder))
        self._known += [name for name in ask_host(self.folder, self._program) if name in own]
        return self._known

    def describe_account(self) -> str:
        """The host has no command that prints its account, so this applies its documented order."""
        provider_url = os.environ.get("COPILOT_PROVIDER_BASE_URL")
        if provider_url:  # Only the hostname, because a URL can contain a credential.
            hostname = urlsplit(provider_url).hostname
            return f"Account: your provider at {hostname} (COPILOT_PROVIDER_BASE_URL)."
        variable = next((name for name in _TOKEN_VARIABLES if os.environ.get(name)), None)
        credential = f"the token in {variable}" if variable else "your stored GitHub login"
        return f"Account: the Copilot plan of {credential}."

    def start(self, job: Job) -> int | None:
        if lacks_twin(job):
            cause = f"{GUARDED_FOLDER}/ lacks it; run `agentgen generate`"
            self._end(job, roles.unguarded(job, cause))
            return None
        if is_guarded(job) and not installation.find_active_runtime():
            self._end(job, roles.unguarded(job, installation.NOT_INSTALLED))
            return None
        return super().start(job)

    def _worker(self, job: Job, pid: int | None = None) -> Worker:
        return Run(job, self._ask, pid)

    def _spawn(self, job: Job) -> Worker:
        hooks, variables = gate.install(job, self._agreed)
        argv = [self._program, "--output-format=json", "--no-ask-user"]
        argv += [f"--plugin-dir={hooks}", *self._build_role_arguments(job)]
        argv += _permissions(job, self._agreed)
        trust_arguments = trust.build_arguments(self.folder, job.folder) if job.off_limits else []
        if trust_arguments and job.conversation and trust.has_user_config(job.folder):
            # A resumed session cannot be trusted, so it would skip the user's hooks.
            job = job._replace(conversation="")
        earlier = conversations.earlier(NAME, job)
        if earlier:  # Without its --agent again, a resumed worker would have every tool.
            argv.append(f"--resume={earlier.id}")
        else:
            argv += trust_arguments
        conversations.opening(job, bool(earlier))
        store.write_text(f"{hooks}/prompt", gate.STAND_IN)
        worker = Run(job, self._ask)
        env = {**os.environ, **job.env, **variables}
        worker.child.start(argv, job.folder, env, f"{hooks}/prompt", fence=job.fence)
        return worker

    def _build_role_arguments(self, job: Job) -> list[str]:
        argv = [f"--model={job.model}"] if job.model else []
        agent = agents.resolve(job.agent or GENERAL, self._known)
        if agent in self._bundled.names:
            return [*argv, f"--plugin-dir={self._bundled.directory}", f"--agent={agent}"]
        plugin = plugin_with_twin(job)
        if plugin:
            return [*argv, f"--plugin-dir={plugin}", f"--agent={GUARDED}{job.agent}"]
        return argv if job.agent in (None, GENERAL) else [*argv, f"--agent={job.agent}"]


def _permissions(job: Job, agreed: list[str]) -> list[str]:
    """The gate judges commands, files and addresses. The host judges MCP tools itself."""
    argv = list(gate.FLAGS)
    if job.permission_mode == "bypassPermissions":
        argv.append("--allow-all-tools")
    for rule in (*job.allow, *agreed):
        if rule.startswith("mcp__"):
            server, _, tool = rule.removeprefix("mcp__").removesuffix("__*").partition("__")
            argv.append(f"--allow-tool={server}({tool})" if tool else f"--allow-tool={server}")
    return argv
