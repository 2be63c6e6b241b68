"""The files that Claude Code gets."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from agentgen import documents
from agentgen.hosts import common
from agentgen.hosts.claude import NAME, hooks, pool, settings_edits
from agentgen.hosts.claude.user_plugins import render_user_plugins as render_user_plugins
from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.output import Edit, Order, Output, Target
from agentgen.runtime.rules import ALL, Grants
from agentgen.texts import fill


def files(order: Order) -> Iterator[Output]:
    target = order.target
    yield from hooks.render_launchers(order)
    for agent in order.agents:
        yield _agent_file(target, agent)
    if target.scope != "plugin":  # A plugin cannot add rules.
        by_name = {agent.name: agent for agent in order.agents}
        guide = common.guide(by_name, order.guide, has_teams=True, has_pool=order.has_pool)
        yield Output(f"{target.folder}/rules/agentgen.md", guide)
    yield common.handoff_command(target)
    if order.has_pool:
        yield pool.render_command(target)


def list_policies(agents: Sequence[Agent]) -> dict[str, str]:
    guarded = [agent for agent in agents if agent.grants.guarded]
    return {agent.name: common.format_policy(agent.grants) for agent in guarded}


def edits(root: str, target: Target, agents: Sequence[Agent]) -> Iterator[Edit]:
    return settings_edits.edits(root, target, hooks.build_settings_hooks(target, agents))


def _agent_file(target: Target, agent: Agent) -> Output:
    fields = _frontmatter(agent) | hooks.agent_fields(target, agent)
    text = fill(
        "templates",
        "claude/agent.md.jinja",
        marker=marker(agent.source),
        frontmatter=documents.dump(fields),
        has_guest_hooks=agent.grants.guarded and target.scope == "project",
    )
    return Output(f"{target.folder}/agents/{agent.path}.md", text, agent.hosts[NAME].prompt)


def _frontmatter(agent: Agent) -> dict[str, Any]:
    variant = agent.hosts[NAME]
    fields = {"name": agent.name, **_tool_fields(agent.grants), "description": agent.description}
    if variant.model:
        fields["model"] = variant.model
    return {**fields, **variant.fields}


@cache
def _tool_fields(grants: Grants) -> Mapping[str, Any]:
    """Tools are named bare, since the host ignores a pattern here. The guard enforces those."""
    fields: dict[str, Any] = {}
    if not grants.everything:
        fields["tools"] = ", ".join(grants.names) or []
    denied = [rule.tool for rule in grants.deny if rule.pattern is None and rule.tool != ALL]
    if denied:
        fields["disallowedTools"] = ", ".join(dict.fromkeys(denied))
    return fields
