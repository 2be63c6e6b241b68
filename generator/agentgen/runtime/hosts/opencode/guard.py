"""Answers the OpenCode plugin, on both versions of the host. https://opencode.ai/docs/plugins/

The plugin itself holds each agent to its list of tools. It sends these requests:

config  version 1 is starting: each agent's `permission` block and notice, and the shell to use
notice  version 2 is about to call the model: what the agent is told of its limits
shell   version 2 is about to run a read-only command: the shell to use
before  whether a call may go ahead
after   a search's results, without the files that the agent may not read
"""

from __future__ import annotations

import os
import re

from ...errors import UserError
from ...guard.decision import Verdict, decide, visible
from ...guard.notice import confinement, notice
from ...guard.policy import Policy, load
from ...guard.request import Json, serve
from ...rules import ACTIONS, ASK, DENY, Rule
from . import NAME, tools


def main(step: str, arguments: list[str]) -> int:
    [support] = arguments
    return serve(lambda request: answer(request, support))


def answer(request: Json, support: str) -> Json:
    hook = request["hook"]
    if hook == "config":
        return _config(request, support)
    policy = _load(support, request["agent"], request["directory"])
    if hook == "notice":
        return {"notice": notice(policy, confinement(policy))}
    if hook == "shell":
        return {"shell": _confining_shell(policy, request["shell"])}
    return _before(policy, request) if hook == "before" else _after(policy, request)


def _load(support: str, agent: str, directory: str) -> Policy:
    """The agent's policy, with its MCP rules spelled as the host spells those tools."""
    policy = load(support, NAME, agent, directory)
    allowed, asked, denied = (_as_spelled(policy.grants.rules(action)) for action in ACTIONS)
    return policy._replace(grants=policy.grants._replace(tools=allowed, ask=asked, deny=denied))


def _as_spelled(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
    return tuple(rule._replace(tool=tools.sanitized(rule.tool)) for rule in rules)


def _confining_shell(policy: Policy, users_shell: str | None) -> str | None:
    """The script that confines commands. Where there is none, each command is refused."""
    if not confinement(policy):
        return None
    from .shell import install

    try:
        return install(users_shell)
    except OSError:
        return None


def _config(request: Json, support: str) -> Json:
    from . import permission

    agents: Json = {}
    blocks: Json = {}  # Agents with the same rules share the work.
    shell = None
    for name, merged in request["agents"].items():
        try:
            policy = _load(support, name, request["directory"])
        except UserError as error:
            agents[name] = {"failure": str(error)}
            continue
        shell = shell or _confining_shell(policy, request["shell"])
        rules = repr((policy.grants, merged))
        if rules not in blocks:
            blocks[rules] = permission.block(policy, merged, request)
        method = confinement(policy) if shell else None
        agents[name] = {"permission": blocks[rules], "notice": notice(policy, method)}
    return {"agents": agents, "shell": shell}


def _before(policy: Policy, call: Json) -> Json:
    name = call["tool"]
    tool = tools.definition_name(policy.grants, name)
    subjects = tools.subjects(name, call["arguments"], call["version"])
    confined = tool == "Bash" and call["wrapped"] and bool(confinement(policy))
    verdict = decide(policy, tool, subjects, call["directory"], confined)
    refusal = _refusal(policy, call, subjects, verdict)
    if refusal:
        return {"refusal": refusal}
    return {
        "ask": verdict.reason if verdict.action == ASK else None,
        "confine": confined and policy.build_sandbox_spec(call["directory"]),
        "filter": name in tools.SEARCHES and policy.grants.has_patterns(tool),
    }


def _refusal(policy: Policy, call: Json, subjects: list[str], verdict: Verdict) -> str | None:
    """Why the call must not run: by the verdict, or since this host could not carry it out."""
    if verdict.action == DENY:
        return verdict.reason
    is_checked_command = tools.key_of(call["tool"]) == "bash" and policy.grants.has_patterns("Bash")
    if is_checked_command and not _is_posix(call["shell"]):
        return (
            f"{policy.name} has rules on commands, and those of PowerShell and cmd cannot be "
            "checked. The user has to set SHELL to bash, or start OpenCode in WSL."
        )
    if verdict.action == ASK:
        from .questions import host_will_ask

        if not host_will_ask(call, subjects):
            advice = "Use one plain command, or read or edit the file by its real path."
            return f"{verdict.reason} OpenCode would not ask about this form. {advice}"
    return None


def _is_posix(configured: str | None) -> bool:
    """Whether the host runs commands in a shell whose syntax the guard reads."""
    shell = configured or os.environ.get("SHELL") or ("cmd" if os.name == "nt" else "sh")
    return not re.fullmatch(r"(pwsh|powershell|cmd)(\.exe)?", os.path.basename(shell).lower())


def _after(policy: Policy, call: Json) -> Json:
    name = call["tool"]
    [searched] = tools.subjects(name, call["arguments"], call["version"])
    is_visible = visible(policy, name.title(), searched, call["directory"])
    lines = []
    count = 0
    for path, matches in _search_results(name, call["output"]):
        if os.path.exists(path) and is_visible(path):
            lines += [f"{path}:", *matches] if name == "grep" else [path]
            count += len(matches) or 1
    if name == "grep" and lines:
        lines.insert(0, f"Found {count} matches")
    if call["truncated"]:
        lines.append("\n(The search stopped early. Use a more specific path or pattern.)")
    return {"output": "\n".join(lines) or "No files found", "count": count}


def _search_results(name: str, output: str) -> list[tuple[str, list[str]]]:
    """Each file with its matching lines, which grep prints after the path and a colon."""
    found: list[tuple[str, list[str]]] = []
    for line in output.split("\n"):
        if os.path.isabs(line):
            found.append((line.removesuffix(":") if name == "grep" else line, []))
        elif found and line.startswith("  Line "):
            found[-1][1].append(line)
    return found
