"""The files that are alike on every host: policies, the delegation guide and /handoff."""

import json
import re
import shlex
import textwrap
from collections.abc import Hashable, Mapping
from functools import cache

from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.output import Output, Target
from agentgen.runtime.guard import policy
from agentgen.runtime.installation import SH_LAUNCHER
from agentgen.runtime.rules import Grants
from agentgen.runtime.text import printable
from agentgen.texts import fill

POOL_HELPER = f"python3 -I -S {SH_LAUNCHER} pool"
GUIDE_AGENTS = 30  # The guide is in every conversation, and the hosts list all agents anyway.


def how_to_install(source: str = "") -> str:
    """`source` is the setting of that name."""
    install = "&& agentgen install"
    how = f"Clone the repository of agentgen, and run: pipx install --force PATH_TO_CLONE {install}"
    if source:
        how = f"Run: pipx install --force {shlex.quote(printable(source))} {install}"
    return f"{how}\nThe package named agentgen on PyPI is not this one."


def describe_missing_runtime(source: str) -> str:
    """Return the message for a guarded agent on a machine where agentgen is not installed."""
    problem = "This agent needs the agentgen guard, which is not installed. Tell the user:"
    return f"{problem}\n{how_to_install(source)}"


def render_policies(target: Target, policies: Mapping[str, str]) -> Output:
    """Return policy.json. `policies` has the results of `format_policy`, by `policy.build_key`."""
    lines = [f"    {json.dumps(key, ensure_ascii=False)}: {text}" for key, text in policies.items()]
    head = f'  "about": "{marker()}",\n  "format": {policy.FORMAT},\n  "agents": {{\n'
    return Output(
        f"{target.support}/{policy.FILE}", "{\n" + head + ",\n".join(lines) + "\n  }\n}\n"
    )


@cache
def format_policy(grants: Grants, **host_fields: Hashable) -> str:
    """Return an agent's rules as one line of JSON."""
    fields: dict[str, object] = {"shell": grants.shell}
    for key in policy.KEYS:
        fields[key] = [str(rule) for rule in getattr(grants, key)]
    return json.dumps(fields | host_fields, ensure_ascii=False)


def guide(
    agents: Mapping[str, Agent], thresholds: Mapping[str, int], has_teams: bool, has_pool: bool
) -> str:
    """The text that tells the main conversation when to use the agents, which are by name."""
    listed = {name: _summary(agents[name].description) for name in list(agents)[:GUIDE_AGENTS]}
    return fill(
        "templates",
        "guide.md.jinja",
        agents=listed,
        more=len(agents) - len(listed),
        has_reviewer="reviewer" in agents,
        has_teams=has_teams,
        has_pool=has_pool,
        **thresholds,
    )


@cache
def _summary(description: str) -> str:
    """One line of text. A host could read an `@path` in it as a file to include."""
    sentence = re.split(r"(?<=[.!?])\s", description[:1000], maxsplit=1)[0]
    line = printable(textwrap.shorten(sentence, 200, placeholder="..."))
    return re.sub(r"[@<]", r"\\\g<0>", line)


def handoff_command(target: Target) -> Output:
    text = fill("commands", "handoff.md")
    return Output(f"{target.folder}/commands/handoff.md", text, optional=True)
