"""Whether the pool may say yes to OpenCode's request for permission.

A session's own rules would come after the user's denies and beat them. So a job's grants are
never given to the host; they only answer what the host asks, and it never asks about a deny.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ....guard.decision import decide
from ....guard.policy import Policy
from ....guard.repository import work_tree
from ....pool.launchers import Job, Request, grants
from ....rules import ALLOW, READING
from ..agents import GENERAL, resolve_agent
from .turn import TOOLS, Asked
from .versions import Agents


class Judged(NamedTuple):
    is_granted: bool
    refused: Request  # With the narrowest rules that would pass it.
    offered: Request  # With the rules that the host's own dialog would offer.


def judge(
    job: Job,
    call: tuple[str, str],
    asked: Asked,
    agents: Agents,
    policy: Policy | None,
    agreed: Sequence[str],
) -> Judged:
    """`call` is the tool and the subject behind the request, as far as they are known."""
    tool, subject = call
    tool = tool or TOOLS.get(asked.permission, asked.permission)
    subject = subject or ", ".join(asked.patterns)
    if asked.permission == "doom_loop" or _role_asks(job, asked, agents, policy, tool, subject):
        return Judged(False, Request(tool, subject), Request(tool, subject))
    job, agreed = _with_users_rules(job, agreed, asked, agents)
    needs = _needs(job, asked, subject, tool)
    rules = tuple(rule for need in needs for rule in grants.passable(job, *need).allow)
    refused = offered = Request(tool, subject, rules)
    if TOOLS.get(asked.permission) == "Bash" and asked.always:
        offered = Request(
            tool, subject, tuple(dict.fromkeys(map(grants.command_rule, asked.always)))
        )
    return Judged(all(grants.permits(job, agreed, *need) for need in needs), refused, offered)


def _with_users_rules(
    job: Job, agreed: Sequence[str], asked: Asked, agents: Agents
) -> tuple[Job, Sequence[str]]:
    own = agents[resolve_agent(job.agent, agents)]
    if any(_last_rule(own, asked, one)[1] != "*" for one in asked.patterns):
        # The user asks about this very path or command, so only a rule of theirs passes it.
        job = job._replace(may_edit=False, permission_mode=None)
    if TOOLS.get(asked.permission) == "Bash":
        # The host asks about a whole line, though the user's rules may pass some of its commands.
        passed = [one for one in asked.patterns if _last_rule(own, asked, one)[2] == ALLOW]
        agreed = [*agreed, *grants.exact_rules(passed)]
    return job, agreed


def _needs(job: Job, asked: Asked, subject: str, tool: str) -> list[tuple[str, str]]:
    """Each tool and subject that the job must have been granted."""
    if asked.permission == "external_directory":
        use = "Read" if tool in READING else "Edit"
        return [(use, os.path.dirname(pattern)) for pattern in asked.patterns]
    if asked.permission in ("edit", "read"):
        paths = asked.patterns
        if tool in ("Read", "Edit", "Write") and len(paths) == 1 and subject != paths[0]:
            return [(TOOLS[asked.permission], subject)]
        top = work_tree(job.folder)
        return [(TOOLS[asked.permission], os.path.join(top, path)) for path in paths]
    if asked.permission in ("glob", "grep"):
        return [(tool, ".")]
    return [(TOOLS.get(asked.permission, asked.permission), subject)]


def _role_asks(
    job: Job, asked: Asked, agents: Agents, policy: Policy | None, tool: str, subject: str
) -> bool:
    """A role's `ask` is for a person. The general agent has the user's rules and no others."""
    if policy and decide(policy, tool, [subject], job.folder, True).action != ALLOW:
        return True
    if asked.permission == "external_directory" or GENERAL not in agents:
        return False
    return all(_last_rule(agents[GENERAL], asked, one)[2] == ALLOW for one in asked.patterns)


def _last_rule(rules: list[tuple[str, str, str]], asked: Asked, text: str) -> tuple[str, str, str]:
    for rule in reversed(rules):
        if _matches(rule[0], asked.permission) and _matches(rule[1], text):
            return rule
    return ("*", "*", "ask")


def _matches(pattern: str, text: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(expression, text, re.DOTALL)) or pattern == f"{text} *"
