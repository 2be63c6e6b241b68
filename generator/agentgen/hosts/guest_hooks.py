"""The hooks by which an agent's own file holds its limits on a guest.

A guest is a program that loads the agent files of a host other than itself; see
runtime/guard/guest/. It takes a hook's `bash` or `powershell` before its `command`, so one entry
can serve both it and the file's host.
"""

import json
import re
import shlex
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from agentgen.model.agent import Agent
from agentgen.model.output import Target
from agentgen.runtime.guard.guest.calls import spelled
from agentgen.runtime.installation import POWERSHELL_LAUNCHER, SH_LAUNCHER

SEARCHES = "Grep|Glob"

_FAILED = "The guard of agentgen is missing or failed. Ask the user to run: agentgen install"
_DENIAL = {"permissionDecision": "deny", "permissionDecisionReason": _FAILED}
_NO_RESULTS = {"modifiedResult": {"resultType": "failure", "textResultForLlm": _FAILED}}
# What to do if the guard fails. Only the notice at the start may be lost.
_OTHERWISE = {
    "PreToolUse": f"echo '{json.dumps(_DENIAL)}'; exit 2",
    "PostToolUse": f"echo '{json.dumps(_NO_RESULTS)}'",
    "UserPromptSubmit": "exit 0",
}
_NEVER = 86400  # A call would pass after this many seconds. The guard ends itself long before.


class Step(NamedTuple):
    event: str
    matcher: str = ""
    action: str = "guest"  # The guard's entry point.


def steps(agent: Agent) -> list[Step]:
    """The hooks that this agent needs, in order."""
    wanted = [Step("PreToolUse"), Step("UserPromptSubmit")]
    if agent.grants.confined and agent.grants.ask:
        # A guest drops the rewritten command of a hook that also asks, so another hook asks.
        wanted.insert(0, Step("PreToolUse", "Bash", "guest-ask"))
    if agent.grants.has_patterns("Read"):
        wanted.append(Step("PostToolUse", SEARCHES))
    return wanted


def guard_entry(target: Target, agent: Agent, step: Step, up: str = "") -> dict[str, Any]:
    """`up` leads from the hook's directory to the project. Without it, the guard searches."""
    words = [up + target.support, target.host, agent.name]
    sh_main, powershell_main = SH_LAUNCHER, POWERSHELL_LAUNCHER
    if target.runtime:
        main = f"{target.runtime}/main.py"
        sh_main, powershell_main = shlex.quote(main), _for_powershell(main)
    sh = f"python3 -I -S {sh_main} guard {step.action} {shlex.join(words)}"
    quoted = " ".join(map(_for_powershell, words))
    powershell = f"py -I -S {powershell_main} guard {step.action} {quoted}"
    otherwise = _OTHERWISE[step.event]
    return {
        "type": "command",
        "bash": f"{sh} || {{ {otherwise}; }}",
        "powershell": f"{powershell}; if (!$?) {{ {otherwise} }}",
        "timeoutSec": _NEVER,
    }


@cache
def _for_powershell(word: str) -> str:
    return "'" + re.sub("['‘-‛]", r"\g<0>\g<0>", word) + "'"


def refusing_group(tools: Iterable[str]) -> dict[str, Any]:
    """A hook that refuses these whole tools. It needs no Python, and no other call starts it."""
    names = dict.fromkeys(map(_as_pattern, tools))
    reason = "agentgen: this agent does not have that tool; work with the tools it has."
    answer = json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason})
    hook = {"type": "command", "command": f"echo '{answer}'"}
    return {"matcher": f"^({'|'.join(names)})$", "hooks": [hook]}


def _as_pattern(tool: str) -> str:
    name = {"Skill": "skill", "LSP": "lsp", "mcp__*": "*-*"}.get(tool) or spelled(tool)
    return name.removeprefix("mcp__").replace(".", "[.]").replace("*", ".*")
