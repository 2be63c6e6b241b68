"""Answers Claude Code's hooks. https://code.claude.com/docs/en/hooks"""

from __future__ import annotations

import os
import re
import sys

from ...guard import paths, repository
from ...guard.decision import Verdict, decide, visible
from ...guard.notice import confinement, notice, why_unconfined
from ...guard.policy import Policy
from ...guard.request import Json, serve
from ...guard.searches import visible_lines
from ...rules import ALLOW, ASK, DENY, READING, SHELLS, WRITING
from . import agents, local_settings, other_hooks, settings, shell
from .identity import policy_for

_TOO_SLOW = (
    "agentgen: a PreToolUse hook of the user's is still running and could lift the read-only "
    "shell. If this is refused, tell the user that the hook must end within 20 seconds."
)
# In these permission modes only a person can answer a hook's question.
_ASKING_MODES = ("default", "acceptEdits", "plan")
_PATH_KEYS = ("file_path", "notebook_path", "path")
# The host offers only what the agent's file lists, and some plumbing of its own, such as
# SendMessage for a teammate. Should it ever offer more, these are not plumbing.
_POWERS = (*READING, *WRITING, *SHELLS, "Agent", "Workflow", "WebFetch", "WebSearch")


def main(step: str, arguments: list[str]) -> int:
    """With no step, this answers a hook's event."""
    support, scope = arguments
    return serve(lambda event: answer(event, os.path.realpath(support), scope))


def answer(event: Json, support: str, scope: str) -> Json:
    started_in = os.environ.get("CLAUDE_PROJECT_DIR") or event["cwd"]
    kind = event["hook_event_name"]
    if kind == "SessionStart":
        _prepare_shell(event, scope)
    if scope == "project":
        local_settings.restore(support, update=kind == "SessionStart")
    policy = policy_for(event, support, scope, started_in)
    if policy is None:
        return {}
    if kind == "PreToolUse":
        output = _before(policy, event)
    elif kind == "PostToolUse":
        output = _after(policy, event)
    else:
        output = {"additionalContext": notice(policy, _confinement(policy))}
    return {"hookSpecificOutput": {"hookEventName": kind, **output}} if any(output.values()) else {}


def _prepare_shell(event: Json, scope: str) -> None:
    """Add our lines to the script that the host runs before each command."""
    path = os.environ.get("CLAUDE_ENV_FILE")
    # After a compaction the host would not load the script, though the guard would find it.
    if path and event.get("source") != "compact" and sys.platform != "win32":
        shell.install_script(path, scope)


def _get_session_directory(event: Json) -> str:
    """Return the directory that `/cd` last selected, which CLAUDE_PROJECT_DIR does not follow.

    `cwd` can be a subdirectory of it. The transcript's parent directory is named after it.
    """
    cwd: str = event["cwd"]
    encoded_name = os.path.basename(os.path.dirname(event.get("transcript_path") or ""))
    for directory in repository.ancestors(cwd):
        if re.sub("[^a-zA-Z0-9]", "-", directory) == encoded_name:
            return directory
    return cwd


def _confinement(policy: Policy) -> str | None:
    method = confinement(policy)
    return None if method and settings.own_sandbox(policy.started_in) else method


def _subjects(tool: str, given: Json) -> list[str]:
    """What a call acts on: its command, its paths, or the agent that it starts."""
    if tool in SHELLS:
        return [given["command"]] if "command" in given else []
    if tool == "Agent":
        return [given.get("subagent_type") or agents.GENERAL]
    if tool not in READING and tool not in WRITING:
        return []
    typed = [given[key].strip() for key in _PATH_KEYS if given.get(key)]
    if not typed and tool in ("Grep", "Glob"):
        return ["."]
    return [paths.native(os.path.expanduser(path)) for path in typed]


def _before(policy: Policy, event: Json) -> Json:
    tool, given = event["tool_name"], event["tool_input"]
    is_power = tool in _POWERS or tool.startswith("mcp__")
    if not (is_power or policy.grants.has(tool) or policy.grants.bare(DENY, tool)):
        return {}
    subjects = _subjects(tool, given)
    confined = bool(tool in SHELLS and subjects and _confinement(policy))
    verdict = decide(policy, tool, subjects, event["cwd"], confined=True)
    if tool in SHELLS and policy.grants.confined and not confined and verdict.action != DENY:
        verdict = _unconfined(policy, event)
    output: Json = {}
    if verdict.action != ALLOW:  # Answering "allow" would skip the user's own prompts.
        from ...text import printable

        output["permissionDecision"] = verdict.action
        output["permissionDecisionReason"] = printable(f"agentgen: {verdict.reason}")
    if confined and verdict.action != DENY:
        session = event["session_id"]
        owner = event.get("agent_id") or session
        spec = policy.build_sandbox_spec(_get_session_directory(event))
        command = shell.marked(given["command"], owner, session, spec)
        output["updatedInput"] = {**given, "command": command}
        if not other_hooks.outlast_others(policy.started_in, tool):
            output["permissionDecision"] = ASK
            output["permissionDecisionReason"] = _TOO_SLOW
    return output


def _unconfined(policy: Policy, event: Json) -> Verdict:
    """A command that nothing confines may run only if a person approves that very command."""
    path = settings.own_sandbox(policy.started_in)
    cause = f"It cannot start inside Claude Code's sandbox, which {path} turns on." if path else ""
    may_ask = event.get("permission_mode") in _ASKING_MODES and sys.platform != "win32"
    return Verdict(ASK if may_ask else DENY, why_unconfined(policy, cause))


def _after(policy: Policy, event: Json) -> Json:
    """Takes the files that the agent may not read out of a search's results."""
    tool, cwd, result = event["tool_name"], event["cwd"], event["tool_response"]
    if tool not in ("Grep", "Glob") or not policy.grants.has_patterns(tool):
        return {}
    searched = _subjects(tool, event["tool_input"])[0]
    is_visible = visible(policy, tool, searched, cwd)
    if os.path.isfile(os.path.join(cwd, searched)):
        return {}
    # Totals would tell whether a hidden file matches.
    shown = {key: value for key, value in result.items() if not key.startswith("total")}
    shown["filenames"] = list(filter(is_visible, result["filenames"]))
    shown["numFiles"] = len(shown["filenames"])
    if "content" in result:
        lines = visible_lines(result["content"], cwd, is_visible)
        shown["content"] = "\n".join(lines)
        if result.get("mode") == "count":
            shown["numFiles"] = len(lines)
            shown["numMatches"] = sum(int(n) for n in re.findall(r"(?m):(\d+)$", shown["content"]))
        else:
            shown["numLines"] = len(lines)
    return {"updatedToolOutput": shown}
