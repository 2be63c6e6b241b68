"""The files that Copilot gets.

In a folder that the user has not trusted, the host loads a project's agents and skips their hooks.
So a project's agent gets no tool that needs the guard. Its twin has them all, with the hooks, and
lives in a plugin, which the host loads only in a trusted folder.
"""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from agentgen import documents
from agentgen.hosts import common, guest_hooks
from agentgen.hosts.copilot import AGENT_SUFFIX, NAME, TOOLS, settings, tool_names
from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.limits import Limit, narrow
from agentgen.model.output import Edit, Order, Output, Target
from agentgen.runtime.guard.guest.calls import GUARDED
from agentgen.runtime.hosts.copilot import GUARDED_FOLDER
from agentgen.runtime.installation import POWERSHELL_LAUNCHER, SH_LAUNCHER
from agentgen.texts import fill, json_text

_UP = "../../"  # A plugin's hooks run in its folder.


def files(order: Order) -> Iterator[Output]:
    target = order.target
    guarded = _guarded(order.agents)
    if guarded and target.scope == "project":
        yield from _plugin(target, guarded)
    for agent in order.agents:
        yield _agent_file(target, agent)
    by_name = {agent.name: agent for agent in order.agents}
    guide = common.guide(by_name, order.guide, has_teams=False, has_pool=order.has_pool)
    path = f"{target.folder}/instructions/agentgen.instructions.md"
    yield Output(path, f'---\napplyTo: "**"\n---\n{guide}')
    yield _skill(target, "handoff", common.handoff_command(target).text)._replace(optional=True)
    if order.has_pool:
        yield _skill(target, "agent-pool", _pool_command())


def list_policies(agents: Sequence[Agent]) -> dict[str, str]:
    return {agent.name: common.format_policy(agent.grants) for agent in _guarded(agents)}


def render_user_plugins(has_pool: bool) -> dict[str, list[Output]]:
    return {}


def edits(root: str, target: Target, agents: Sequence[Agent]) -> list[Edit]:
    return [settings.edit(root, bool(_guarded(agents)))] if target.scope == "project" else []


def _guarded(agents: Sequence[Agent]) -> list[Agent]:
    return [agent for agent in agents if tool_names.needs_guard(agent.grants)]


def _pool_command() -> str:
    return fill(
        "commands",
        "agent-pool.md",
        helper=common.POOL_HELPER,
        host=NAME,
        fields="\nname: agent-pool\ndisable-model-invocation: true",
        timeout="with an `initial_wait` of 600",
        follow="continue to wait with read_bash",
    )


def _skill(target: Target, name: str, text: str) -> Output:
    """The host fills nothing into a skill. It adds the arguments at the end."""
    text = text.replace("$ARGUMENTS", "<the ARGUMENTS at the end, or nothing>")
    return Output(f"{target.folder}/skills/{name}/SKILL.md", text)


def _plugin(target: Target, guarded: Sequence[Agent]) -> Iterator[Output]:
    about = {"description": marker()}
    plugin = {"name": settings.PLUGIN, **about}
    yield Output(f"{GUARDED_FOLDER}/plugin.json", json_text(plugin))
    plugins = [{"name": settings.PLUGIN, "source": "./"}]
    market = {"name": settings.MARKET, **about, "owner": {"name": "agentgen"}, "plugins": plugins}
    yield Output(f"{GUARDED_FOLDER}/marketplace.json", json_text(market))
    hook = {
        "type": "command",
        "bash": f"python3 -I -S {SH_LAUNCHER} guard {NAME}; exit 0",
        "powershell": f"py -I -S {POWERSHELL_LAUNCHER} guard {NAME}; exit 0",
    }
    hooks = {**about, "hooks": {"PreToolUse": [{"matcher": "Agent", **hook}]}}
    yield Output(f"{GUARDED_FOLDER}/hooks.json", json_text(hooks))
    for agent in guarded:
        fields = _with_guard(target, agent)
        fields["description"] = f"{agent.name} with its guard. Asking for {agent.name} starts this."
        yield _file(f"{GUARDED_FOLDER}/agents/{agent.name}{AGENT_SUFFIX}", agent, fields)


def _agent_file(target: Target, agent: Agent) -> Output:
    path = f"{target.folder}/agents/{agent.path}{AGENT_SUFFIX}"
    whole = tool_names.listed(agent.grants, has_guard=True)
    if not tool_names.needs_guard(agent.grants):
        return _file(path, agent, _frontmatter(agent, whole))
    if target.scope == "global":  # The hooks of the user's own agents need no trust.
        return _file(path, agent, _with_guard(target, agent))
    narrowed = narrow(agent.grants, {Limit.TOOL_LIST: "host"}, TOOLS).grants
    fields = _frontmatter(agent, tool_names.listed(narrowed, has_guard=False))
    return _file(path, agent, fields, twin=GUARDED + agent.name)


def _file(path: str, agent: Agent, fields: dict[str, Any], twin: str = "") -> Output:
    text = fill(
        "templates",
        "copilot/agent.md.jinja",
        marker=marker(agent.source),
        frontmatter=documents.dump(fields),
        prompt=agent.hosts[NAME].prompt,
        twin=twin,
    )
    return Output(path, text)


def _frontmatter(agent: Agent, tools: list[str]) -> dict[str, Any]:
    variant = agent.hosts[NAME]
    fields: dict[str, Any] = {"name": agent.name, "description": agent.description, "tools": tools}
    if variant.model:
        fields["model"] = variant.model
    return {**fields, **variant.fields}


def _with_guard(target: Target, agent: Agent) -> dict[str, Any]:
    """Ours come after the definition's own hooks, and so judge a call as those have left it."""
    fields = _frontmatter(agent, tool_names.listed(agent.grants, has_guard=True))
    hooks = dict(fields.get("hooks", {}))
    if target.scope == "project":
        hooks = {event: list(map(_from_the_project, own)) for event, own in hooks.items()}
    for step in guest_hooks.steps(agent):
        entry = guest_hooks.guard_entry(
            target, agent, step, _UP if target.scope == "project" else ""
        )
        if step.matcher:
            entry["matcher"] = step.matcher
        hooks[step.event] = [*hooks.get(step.event, ()), entry]
    return {**fields, "hooks": hooks}


def _from_the_project(entry: Any) -> Any:
    """One of the definition's own hooks, or a group of them, which must not start in the plugin."""
    if not isinstance(entry, dict):
        return entry
    if isinstance(entry.get("hooks"), list):
        return {**entry, "hooks": list(map(_from_the_project, entry["hooks"]))}
    commands = [key for key in ("command", "bash", "powershell") if key in entry]
    moved = {key: value for key, value in entry.items() if key != "cwd"}
    folder = shlex.quote(posixpath.join(_UP, str(entry.get("cwd", ""))))
    return moved | {key: f"cd {folder}; {entry[key]}" for key in commands}
