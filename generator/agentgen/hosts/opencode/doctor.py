"""What the installed OpenCode makes of the project."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping

from agentgen.hosts.opencode import FOLDER, PROGRAM, SCHEMA, TITLE, denies
from agentgen.model.agent import Agent
from agentgen.model.health import Check, GuardState, loaded
from agentgen.runtime.errors import UserError
from agentgen.runtime.hosts.opencode import LOCK
from agentgen.runtime.hosts.opencode.agents import Listed, ask_host, listed_by_2, version
from agentgen.runtime.hosts.opencode.permission import host_matches
from agentgen.runtime.probe import output_of

GUARD_FILES: tuple[str, ...] = ("plugins/agentgen-guard",)

_UNLOCK_SECONDS = 10  # On version 2, the plugin removes the lock just after the host has started.


def guard_state(root: str) -> GuardState:
    """No setting widens an agent: without the guard, a limited agent has no tools."""
    return GuardState()


def examine(root: str, agents: Mapping[str, Agent]) -> Iterator[Check]:
    major = version(root)
    title = f"{TITLE} {major}"
    try:
        listed, problems = _ask_version_1(root) if major == 1 else _ask_version_2(root, agents)
    except UserError as error:
        yield Check("problem", f"{title} does not start here. {error}; run `agentgen validate`")
        return
    yield loaded(title, agents, listed)
    problems += _missing_tools(agents, listed)
    problems += _extra_tools(agents, listed)
    for problem in problems:
        yield Check("problem", f"{title} {problem}")


def _ask_version_1(root: str) -> tuple[dict[str, Listed], list[str]]:
    listed = ask_host(root)
    # The screen checks the config after plugins have changed it. The other commands do not.
    _, printed = output_of([PROGRAM, "debug", "config"], root)
    start = re.search(r"^\{$", printed, re.MULTILINE)
    if start is None:
        raise UserError(f"OpenCode did not show its config: {printed[-600:]}")
    config, _ = json.JSONDecoder().raw_decode(printed, start.start())
    places = {f'the agent "{name}"': fields for name, fields in config.get("agent", {}).items()}
    places["its config"] = {"permission": config.get("permission", {})}
    faults = [
        f"{place} a value that it refuses: {fault}"
        for place, fields in places.items()
        for _, fault in SCHEMA.bad_values(fields)
    ]
    fix = f"run `agentgen generate`, and if that does not help, look in {FOLDER}/plugins"
    return listed, [
        f"exits when its screen starts, since a plugin gives {f}; {fix}" for f in faults[:1]
    ]


def _ask_version_2(root: str, agents: Mapping[str, Agent]) -> tuple[dict[str, Listed], list[str]]:
    from agentgen.hosts.opencode.private_server import private_server  # `audit` has no use for it.

    with private_server(root) as get:
        listed = listed_by_2(get("agent"))
        ours = [
            p for p in get("plugin") if "agentgen-" in os.path.basename(p["source"].get("path", ""))
        ]
        failed = [plugin for plugin in ours if plugin["state"]["status"] == "failed"]
        deadline = time.monotonic() + _UNLOCK_SECONDS
        while ours and not failed and _locked(agents, listed) and time.monotonic() < deadline:
            time.sleep(0.2)
            listed = listed_by_2(get("agent"))
    fix = "run `agentgen generate`"
    return listed, [f"cannot load {plugin['source']['path']}; {fix}" for plugin in failed]


def _locked(agents: Mapping[str, Agent], listed: Mapping[str, Listed]) -> list[str]:
    return [
        name
        for name in agents
        if name in listed and any(rule["permission"] == LOCK for rule in listed[name].rules)
    ]


def _missing_tools(agents: Mapping[str, Agent], listed: Mapping[str, Listed]) -> list[str]:
    names = ", ".join(_locked(agents, listed))
    if not names:
        return []
    fix = "unset OPENCODE_PURE" if os.environ.get("OPENCODE_PURE") else "run `agentgen generate`"
    return [f"gives {names} no tools, since agentgen's guard does not run; {fix}"]


def _extra_tools(agents: Mapping[str, Agent], listed: Mapping[str, Listed]) -> Iterator[str]:
    for name, agent in agents.items():
        if name not in listed:
            continue
        extra = [key for key in denies.keys(agent.grants) if not _is_withheld(listed[name], key)]
        if extra:
            fix = "look for another agent of that name, and run `agentgen check`"
            yield f'gives "{name}" {", ".join(extra)} too; {fix}'


def _is_withheld(agent: Listed, key: str) -> bool:
    """Whether a blanket deny has the last word on the key, apart from further denies."""
    for rule in reversed(agent.rules):
        if not host_matches(rule["permission"], key):
            continue
        if rule["action"] != "deny" or rule["pattern"] == "*":
            return rule["action"] == "deny"
    return False
