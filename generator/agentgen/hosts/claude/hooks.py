"""The hook entries that make Claude Code run the guard, and the scripts that they start."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from agentgen.hosts import common, guest_hooks
from agentgen.hosts.claude import NAME
from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.output import Order, Output, Target
from agentgen.runtime.guard.policy import build_key
from agentgen.runtime.hosts.claude.hooks import SCRIPT_SUFFIX, SCRIPTS, Hooks, build_hooks
from agentgen.runtime.rules import WRITING, Grants
from agentgen.texts import fill, json_text

_TOOL_EVENTS = ("PreToolUse", "PostToolUse")
_PROJECT_DIRECTORY = "${CLAUDE_PROJECT_DIR}"
# The characters that sh or PowerShell would interpret between double quotes.
_SPECIAL_CHARACTER = re.compile(r'[$`"\\“”„\x00-\x1f]')


def render_launchers(order: Order) -> Iterator[Output]:
    """Yield the scripts that pass a guarded agent's calls to the runtime, or deny them."""
    guarded = [agent.name for agent in order.agents if agent.grants.guarded]
    if not guarded:
        return
    if order.target.scope == "plugin":
        yield from _render_plugin_launchers(order.target)
        return
    directory = get_scripts_directory(order.target)
    denial = common.describe_missing_runtime(order.source)
    sh = fill(
        "templates",
        "claude/hook.sh.jinja",
        # The entries that 0.2.0 left in settings.local.json search the script for this path.
        own_path=f"{SCRIPTS}/hook.sh" if order.target.scope == "project" else "this script",
        guarded=[f'"{build_key(NAME, name)}"' for name in guarded],
        denial=shlex.quote(denial),
    )
    yield Output(f"{directory}/hook.sh", sh)
    powershell = fill(
        "templates",
        "claude/hook.ps1.jinja",
        guarded=_format_powershell_value(guarded),
        denial=_format_powershell_value(denial),
    )
    yield Output(f"{directory}/hook.ps1", powershell)
    if order.target.scope == "project":
        # A script with CRLF line ends does not run.
        yield Output(f"{directory}/.gitattributes", f"# {marker()}\n* text=auto eol=lf\n")


def _render_plugin_launchers(target: Target) -> Iterator[Output]:
    """A plugin with agents has its own runtime."""
    for name in ("hook.sh", "hook.ps1"):
        template = f"claude/plugin-{name}.jinja"
        text = fill("templates", template, runtime=target.runtime, support=target.support)
        yield Output(f"{target.support}/{name}", text)
    yield Output(
        f"{target.support}/guard-hooks.json", render_plugin_hooks(f"{target.support}/hook")
    )


def render_plugin_hooks(script: str) -> str:
    """Return a hooks file that runs `script`, a path in the plugin without its suffix."""
    command = f'. "${{CLAUDE_PLUGIN_ROOT}}/{script}{SCRIPT_SUFFIX}"'
    return json_text({"description": marker(), "hooks": build_hooks(command)})


def build_settings_hooks(target: Target, agents: Sequence[Agent]) -> Hooks:
    """Return the `hooks` setting. It holds the limits where the user plugin is not loaded."""
    guarded = [agent.grants for agent in agents if agent.grants.guarded]
    if not guarded:
        return {}
    filters_searches = any(grants.has_patterns("Read") for grants in guarded)
    events = _TOOL_EVENTS if filters_searches else ("PreToolUse",)
    return build_hooks(_build_command(target, from_any_directory=False), events)


def agent_fields(target: Target, agent: Agent) -> dict[str, Any]:
    """Frontmatter to lay over a limited agent's own.

    In a trusted folder these hooks hold even where no settings are read: in a subdirectory,
    or when the host drops a settings file. The host ignores them in a plugin.
    """
    if target.scope == "plugin":
        return {}
    ours = _guard_groups(target, agent) if agent.grants.guarded else []
    refusing = _refusing_group(agent.grants) if target.scope == "project" else None
    if refusing:
        ours.append(("PreToolUse", refusing))
    merged = dict(agent.hosts[NAME].fields.get("hooks", {}))
    for event, group in ours:
        merged[event] = [*merged.get(event, ()), group]
    return {"hooks": merged} if ours else {}


def _guard_groups(target: Target, agent: Agent) -> list[tuple[str, dict[str, Any]]]:
    """A project's files also have keys for Copilot, which loads them. Claude Code skips those."""
    groups = []
    for step in guest_hooks.steps(agent):
        group: dict[str, Any] = {"hooks": [{"command": "exit 0"}]}
        if step.event in _TOOL_EVENTS and step.action == "guest":
            group = _build_agent_group(target, step.event)
        elif target.scope != "project":
            continue
        elif step.matcher:
            group["matcher"] = step.matcher
        if target.scope == "project":
            hook = group["hooks"][0] | guest_hooks.guard_entry(target, agent, step)
            group = {**group, "hooks": [hook]}
        groups.append((step.event, group))
    return groups


@cache
def _refusing_group(grants: Grants) -> dict[str, Any] | None:
    withheld = _withheld_on_a_guest(grants)
    return guest_hooks.refusing_group(withheld) if withheld else None


def _withheld_on_a_guest(grants: Grants) -> list[str]:
    """Copilot ignores `disallowedTools`, and takes some names in `tools` for several tools."""
    if grants.everything:
        return [rule.tool for rule in grants.deny if rule.pattern is None]
    withheld = []
    if grants.has("WebSearch") != grants.has("WebFetch"):
        withheld.append("WebFetch" if grants.has("WebSearch") else "WebSearch")
    return withheld + _withheld_editors(grants)


def _withheld_editors(grants: Grants) -> list[str]:
    """There, any writing tool brings both Edit and Write."""
    if not any(map(grants.has, WRITING)):
        return []
    has_neither = not grants.has("Edit") and not grants.has("Write")
    return [tool for tool in ("Edit", "Write") if has_neither or grants.denies(tool)]


@cache
def _build_agent_group(target: Target, event: str) -> dict[str, Any]:
    [group] = build_hooks(_build_command(target, from_any_directory=True), (event,))[event]
    return group


def _build_command(target: Target, from_any_directory: bool) -> str:
    """Return a line that runs the launcher, in sh and in PowerShell alike.

    The host reads a project's settings only in its root, but loads its agents in subdirectories.
    """
    script = f"{get_scripts_directory(target)}/hook"
    if target.scope == "global":
        if _SPECIAL_CHARACTER.search(script):
            return f". {shlex.quote(script)}{SCRIPT_SUFFIX}"  # Only sh can run this form.
        return f'. "{script}{SCRIPT_SUFFIX}"'
    if from_any_directory and not _SPECIAL_CHARACTER.search(target.prefix):
        top = f'$(git -C "{_PROJECT_DIRECTORY}" rev-parse --show-cdup)'
        script = f"{top}{target.prefix}{script}"
    return f'. "{_PROJECT_DIRECTORY}/{script}{SCRIPT_SUFFIX}"'


def get_scripts_directory(target: Target) -> str:
    """A project's scripts are beside its agents, so that they still work without .agentgen/."""
    return SCRIPTS if target.scope == "project" else target.support


def _format_powershell_value(value: object) -> str:
    """Windows PowerShell does not read scripts as UTF-8, and takes curly quotes for quotes."""
    escaped = json.dumps(value).replace("'", "''")
    return f"(ConvertFrom-Json '{escaped}')"
