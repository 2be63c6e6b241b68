"""Which agents need the guard, and the proof that it runs in a session."""

from __future__ import annotations

import glob
import os
import shlex
from typing import NamedTuple

from .... import agents, installation
from ....guard import policy, repository, system
from ....names import PLUGIN, ROLES, SUPPORT
from ....pool import relay
from ....pool.launchers import Ending, Job, roles
from .. import FOLDER, NAME, hooks, settings, shell, user_folder
from ..agents import BUILT_IN, in_folder

_NOT_STARTED = (
    "Claude Code did not start the guard. `agentgen doctor` says why; "
    "a session that was open during `agentgen init` needs a restart"
)


class _Defined(NamedTuple):
    file: str
    scope: str
    support: str


class Roles:
    """The agents that a host loads when it starts in a folder, as far as files tell."""

    def __init__(self, folder: str, bundled_directory: str = "") -> None:
        self._folder = folder
        self._defined: dict[str, _Defined] = {}
        bundled = [os.path.join(bundled_directory, "plugin")] if bundled_directory else []
        for support in bundled or _plugin_supports()[:1]:
            for role in ROLES:
                file = os.path.join(support, "agents", f"{role}.md")
                self._defined[agents.IN_PLUGIN + role] = _Defined(file, "plugin", support)
        self._add(user_folder(), "global", os.path.join(user_folder(), PLUGIN))
        top = repository.work_tree(folder)
        checkout = repository.get_main_checkout(folder)
        if checkout != top and not os.path.isdir(os.path.join(top, FOLDER, "agents")):
            # A linked worktree without agents gets those of the main checkout.
            self._add(os.path.join(checkout, FOLDER), "project", os.path.join(checkout, SUPPORT))
        for project in reversed(list(repository.ancestors(folder))):  # The nearest one wins.
            own = os.path.join(project, FOLDER)
            if repository.inside(project, top) and own != os.path.realpath(user_folder()):
                self._add(own, "project", os.path.join(project, SUPPORT))

    def _add(self, folder: str, scope: str, support: str) -> None:
        for name, file in in_folder(folder).items():
            self._defined[name] = _Defined(file, scope, support)

    @property
    def names(self) -> set[str]:
        return {*BUILT_IN, *self._defined}

    def frontmatter(self, agent: str) -> str:
        file = self._defined[agent].file if agent in self._defined else ""
        return agents.text_of(file).partition("\n---")[0]

    def guard_of(self, agent: str | None) -> str | None:
        """The scope of the guard that must run for this agent, if one must."""
        defined = self._defined.get(agent or "")
        if not agent or not defined:
            return "plugin" if agent and agent.startswith(agents.IN_PLUGIN) else None
        if defined.scope == "plugin":
            is_guarded = self._has_policy(agent)
        else:
            is_guarded = hooks.has_ours(self.frontmatter(agent))
        return defined.scope if is_guarded else None

    def _has_policy(self, agent: str) -> bool:
        name = agent.removeprefix(agents.IN_PLUGIN)
        return policy.find(self._defined[agent].support, NAME, name, self._folder) is not None

    def hooks(self) -> hooks.Hooks:
        """Return hooks that run this runtime's guard, whichever settings and plugins load."""
        if not any(self.guard_of(name) in ("project", "global") for name in self._defined):
            return {}
        script = os.path.join(system.RUNTIME, "hosts", NAME, "hook.sh")
        return hooks.build_hooks(shlex.join(["sh", script, system.RUNTIME]))

    def refusal(self, job: Job, agent: str | None, session: str | None = None) -> Ending | None:
        """Why a guarded agent must not start. Without a session, only the settings are judged."""
        scope = self.guard_of(agent)
        if not agent or not scope:
            return None
        if scope != "plugin" and not installation.find_active_runtime():
            return roles.unguarded(job, installation.NOT_INSTALLED)
        if scope != "plugin" and not self._has_policy(agent):
            return roles.unguarded(job, "its policy is missing; run `agentgen generate`")
        switch = settings.why_hooks_are_off(self._folder)
        if switch:
            return roles.unguarded(job, f"hooks are off: {switch}; remove that setting")
        if session is not None and not has_started(scope, session):
            return not_started(job)
        return None


def has_started(scope: str, session: str, since: float = 0.0) -> bool:
    return bool(session) and shell.is_in_script(shell.sign(scope), session, since)


def not_started(job: Job) -> Ending:
    return roles.unguarded(job, _NOT_STARTED)


def _plugin_supports() -> list[str]:
    """This runtime's own, if it is the plugin's, and then those of the installed plugin."""
    own = os.path.join(os.path.dirname(relay.MAIN), "..", "..", "..")
    cache = os.path.join(glob.escape(user_folder()), "plugins", "cache", PLUGIN, PLUGIN, "*")
    supports = [os.path.join(root, "plugin") for root in (own, *sorted(glob.glob(cache))[::-1])]
    return [one for one in supports if os.path.exists(os.path.join(one, policy.FILE))]
