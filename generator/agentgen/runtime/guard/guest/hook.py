"""Answers the hooks in an agent's own file."""

from __future__ import annotations

import os
import signal
import sys

from ... import hosts
from ...names import SUPPORT
from ...rules import ALLOW, DENY, READING, Grants, Rule
from ...text import printable
from .. import policy as policies
from .. import repository
from ..decision import Verdict, decide, visible
from ..notice import confinement, notice
from ..policy import Policy
from ..request import Json, serve
from ..searches import visible_lines
from . import calls, shell

_PATIENCE = 30  # Seconds. A guest lets a call pass when its hook times out, so we give up first.
_POWERS = (*READING, "Edit", "Write", "Bash", "Agent", "WebFetch", "WebSearch")
# The whole of a long search result is saved to such a file, before the guard can filter it.
_SAVED_RESULTS = Rule("Read", "*-tool-output-*.txt")
_TOO_MANY = "There are too many results to check against your rules. Narrow the search."


def main(arguments: list[str], only_asks: bool) -> int:
    support, host, name = arguments
    if sys.platform != "win32":
        signal.alarm(_PATIENCE)

    def respond(event: Json) -> Json:
        directory = _find_support(event["cwd"], host, name) if support == SUPPORT else support
        return answer(event, policies.load(directory, host, name, event["cwd"]), only_asks)

    return serve(respond)


def _find_support(cwd: str, host: str, name: str) -> str:
    """Return the nearest support directory, from `cwd` up, that has the agent's policy.

    The hook starts at the top of the repository, and the project may be further down.
    """
    supports = [os.path.join(directory, SUPPORT) for directory in repository.ancestors(cwd)]
    candidates = [support for support in supports if policies.find(support, host, name, cwd)]
    for support in candidates:  # A policy with no agents beside it may be a stale copy.
        if os.path.isdir(os.path.join(support, "..", hosts.module(host).FOLDER)):
            return support
    return candidates[0] if candidates else SUPPORT


def answer(event: Json, policy: Policy, only_asks: bool) -> Json:
    if "tool_name" not in event:
        return {"additionalContext": notice(policy, confinement(policy))}
    spec = policy.build_sandbox_spec(event["cwd"])  # Before `_SAVED_RESULTS` is added.
    policy = policy._replace(grants=_as_the_guest_spells(policy.grants))
    tool = calls.definition_name(event["tool_name"])
    if event["hook_event_name"] == "PostToolUse":
        return _after(policy, tool, event)
    return _before(policy, _either_editor(policy.grants, tool), event, spec, only_asks)


def _as_the_guest_spells(grants: Grants) -> Grants:
    tools, ask, deny = (
        tuple(rule._replace(tool=calls.spelled(rule.tool)) for rule in rules)
        for rules in (grants.tools, grants.ask, grants.deny)
    )
    if grants.has_patterns("Read"):
        deny += (_SAVED_RESULTS,)
    return Grants(tools, ask, deny, grants.shell)


def _either_editor(grants: Grants, tool: str) -> str:
    """Here Edit cannot make a file, nor Write replace one, so a grant of either stands for both."""
    other = {"Edit": "Write", "Write": "Edit"}.get(tool)
    return other if other and not grants.has(tool) and not grants.denies(tool) else tool


def _before(policy: Policy, tool: str, event: Json, spec: str, only_asks: bool) -> Json:
    """A question would undo the rewrite that confines a command, so a hook of its own asks it."""
    grants, given = policy.grants, event["tool_input"]
    if not (tool in _POWERS or grants.has(tool) or grants.denies(tool)):
        return {}  # The guest's own plumbing, such as the tool that reads a command's output.
    is_confined = tool == "Bash" and bool(confinement(policy))
    verdict = _verdict(policy, tool, event, is_confined)
    if is_confined and verdict.action != DENY and not only_asks:
        command = shell.marked(given["command"], event["session_id"], spec)
        return {"modifiedArgs": {**given, "command": command}}
    if verdict.action == ALLOW:
        return {}  # Answering "allow" would beat the user's own denials.
    reason = printable(f"agentgen: {verdict.reason}")
    return {"permissionDecision": verdict.action, "permissionDecisionReason": reason}


def _verdict(policy: Policy, tool: str, event: Json, is_confined: bool) -> Verdict:
    if tool == "Bash" and sys.platform == "win32" and policy.grants.has_patterns(tool):
        return Verdict(DENY, "PowerShell's commands cannot be checked; start the host in WSL.")
    subjects = calls.subjects(tool, event["tool_input"])
    if tool == "Agent" and any(name.lower() in calls.OWN_AGENTS for name in subjects):
        advice = "do the work yourself, or start one of the project's agents"
        return Verdict(DENY, f"That agent would have your tools without your limits; {advice}.")
    return decide(policy, tool, subjects, event["cwd"], is_confined)


def _after(policy: Policy, tool: str, event: Json) -> Json:
    """Takes the files that the agent may not read out of a search's results."""
    cwd, text = event["cwd"], event["tool_result"]["text_result_for_llm"]
    searched = calls.subjects(tool, event["tool_input"])
    checks = [visible(policy, tool, path, cwd) for path in searched]

    def is_visible(path: str) -> bool:
        return all(check(path) for check in checks)

    if text.startswith(("[grep ", "[glob ", "Output too large")):  # A summary, in another form.
        lines = [_TOO_MANY]
    elif tool == "Grep" and event["tool_input"].get("output_mode") in ("content", "count"):
        lines = visible_lines(text, cwd, is_visible)
    else:
        paths = (line for line in text.split("\n") if os.path.isfile(os.path.join(cwd, line)))
        lines = list(filter(is_visible, paths))
    shown = "\n".join(lines) or "No matches found."
    return {"modifiedResult": {"resultType": "success", "textResultForLlm": shown}}
