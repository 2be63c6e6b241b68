"""Which of the tasks' agents need the guard."""

from __future__ import annotations

import os

from ... import hosts
from ...guard.policy import FILE, Policy, find
from ...names import PLUGIN, SUPPORT
from . import Ending, Job, Kind


def policy_of(host: str, agent: str, file: str | None, folder: str) -> Policy | None:
    """The rules that the guard holds an agent to, if any. `file` defines it. Raises UserError."""
    support = support_of(host, file) if file else None
    return find(support, host, agent, folder) if support else None


def support_of(host: str, file: str) -> str | None:
    """The support folder that belongs with an agent's file: a project's, or the user's own."""
    folder = os.path.dirname(file)
    while folder != os.path.dirname(folder):
        above = os.path.dirname(folder)
        if any(os.path.exists(os.path.join(folder, PLUGIN, name)) for name in (FILE, "policy")):
            return os.path.join(folder, PLUGIN)
        if os.path.basename(folder) == hosts.module(host).FOLDER:
            return os.path.join(above, SUPPORT)
        folder = above
    return None


def unguarded(job: Job, cause: str) -> Ending:
    reason = f"{job.agent} was not started, since only agentgen's guard can hold it to its limits"
    return Ending(Kind.UNSAFE, f"{reason}, and {cause}")
