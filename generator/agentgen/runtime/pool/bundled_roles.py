"""Supplies the bundled roles that a host has no agent for, without writing to the work tree.

A host loads them from a directory of the pool's, under names such as `agentgen:qa`. So they never
merge with an agent of the project or the user, which `agents.resolve` prefers.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from .. import hosts
from ..agents import IN_PLUGIN
from ..names import ROLES


class BundledRoles(NamedTuple):
    directory: str = ""  # Its layout is defined by the generator's hosts/HOST/bundled.py.
    names: tuple[str, ...] = ()  # As the host lists them.


NONE = BundledRoles()

# Writes roles, given a host, a project and the roles' names. Only the generator has one.
Renderer = Callable[[str, str, Collection[str]], BundledRoles]


def provide_roles(
    render: Renderer | None, host: str, project: str, agent_names: Iterable[str | None]
) -> BundledRoles:
    """Render each of `agent_names` that is a bundled role and has no agent file on `host`."""
    requested = {name for name in agent_names if name and name.removeprefix(IN_PLUGIN) in ROLES}
    if not render or not requested or host not in hosts.carried():
        return NONE
    missing = requested.difference(hosts.module(host, "agents").on_disk(project))
    roles = {name.removeprefix(IN_PLUGIN) for name in missing}
    return render(host, project, roles) if roles else NONE
