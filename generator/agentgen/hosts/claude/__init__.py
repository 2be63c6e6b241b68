"""Claude Code. https://code.claude.com/docs/en/sub-agents"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from agentgen.files import read_bundled_json
from agentgen.findings import Finding
from agentgen.hosts.claude import hook_fields
from agentgen.hosts.stray_keys import stray_keys
from agentgen.model.document import Document
from agentgen.model.limits import Enforcer, Limit
from agentgen.runtime.hosts import claude as runtime
from agentgen.runtime.hosts.claude import agents
from agentgen.runtime.rules import Grants
from agentgen.runtime.text import nearest
from agentgen.schema_check import Schema
from agentgen.tools import KNOWN

NAME = runtime.NAME
TITLE = runtime.TITLE
PROGRAM = runtime.PROGRAM
TESTED_VERSIONS: tuple[str, ...] = ("2.1.358",)

FOLDER = runtime.FOLDER
SHARES_FOLDER = False
AGENT_FOLDERS: tuple[str, ...] = agents.AGENT_FOLDERS
# Releases up to 0.2.0 wrote the pool's mod to skills/agentgen, and `generate` removes it.
OTHER_FOLDERS: tuple[str, ...] = ("agentgen", "commands", "rules", "skills/agentgen")
AGENT_SUFFIX = ".md"
CONFIG_FILES: tuple[str, ...] = ()
OTHER_READERS = (
    "Copilot CLI also loads .claude/agents. A generated agent's limits hold there in a trusted "
    "folder with hooks on; otherwise only a list of tools does. "
    "VS Code and Cursor load them too, untested: "
    "expect patterns and read-only shells not to hold in VS Code, and no limit to hold in Cursor."
)
WITHOUT_GUARD = "is refused every tool, until you take agentgen's hooks out of its frontmatter."

BUILT_IN: tuple[str, ...] = agents.BUILT_IN
NEVER_STARTED: tuple[str, ...] = ()
MERGES_NAMESAKES = False
PREFERS_GLOBAL = False
TOOLS = KNOWN
ENFORCES: Mapping[Limit, Enforcer] = {
    Limit.TOOL_LIST: "host",
    Limit.EXCEPTIONS: "host",
    Limit.ASK: "guard",
    Limit.COMMAND_PATTERNS: "guard",
    Limit.PATH_PATTERNS: "guard",
    Limit.AGENT_PATTERNS: "guard",
    Limit.READ_ONLY_SHELL: "os",
}

SCHEMA = Schema(lambda: read_bundled_json("hosts.claude", "schema.json"))
LIMITS_KEY = "tools"
RESERVED: Mapping[str, str] = {
    "name": "name",
    "description": "description",
    "tools": "tools",
    "disallowedTools": "deny",
}
EXAMPLE_FIELDS = "`maxTurns` or `skills`"
MODEL_SCHEMA: Mapping[str, str] = {"description": "An alias or a model id.", "type": "string"}

SETTINGS = "settings.json"
MODEL_ALIASES = (*runtime.MODELS, "inherit", "opusplan", "best")
MEMORY_TOOLS = ("Edit", "Write")

global_folder = runtime.user_folder
declared_name = agents.declared_name


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def own_model(name: str) -> str | None:
    name = name.removeprefix("anthropic/")
    return name if "/" not in name or name.startswith("arn:") else None


@cache
def model_problem(model: str) -> tuple[str, str] | None:
    """Whatever is not an alias goes to the API as it is, where a gateway may know it."""
    name = model.removesuffix("[1m]")
    if name.lower() in MODEL_ALIASES or re.fullmatch(r"arn:\S+|([\w.]+\.)?claude-\S+", name):
        return None
    problem = f'Claude Code sends the model "{model}" to the API unchanged'
    close = nearest(name, MODEL_ALIASES)
    if close:
        return "bad-model", f'{problem}, and every run fails; did you mean "{close}"?'
    fix = "use opus, sonnet, haiku, fable, inherit or a full id"
    if " " in name or name == "default":
        return "bad-model", f"{problem}, and every run fails; {fix}"
    return "unknown-model", f"{problem}; unless your gateway knows it, {fix}"


def inline_servers(fields: Mapping[str, Any]) -> list[str]:
    """The MCP servers whose tools the host adds, whatever `tools` says."""
    servers = fields.get("mcpServers")
    entries = servers if isinstance(servers, list) else []
    return [f"mcp__{name}" for entry in entries if isinstance(entry, dict) for name in entry]


def check_fields(document: Document, fields: Mapping[str, Any], *at: str) -> Iterator[Finding]:
    """The optional fields, which an agent file and a definition's `claude` key share."""
    optional = {key: value for key, value in fields.items() if key not in RESERVED}
    for keys, problem in hook_fields.problems(fields):
        optional.pop(str(keys[0]), None)
        message = f"Claude Code skips this agent silently, since {problem}"
        yield document.finding("bad-hook", message, *at, *keys)
    for keys, message in SCHEMA.bad_values(optional):
        yield document.finding("ignored-value", f"Claude Code ignores this: {message}", *at, *keys)
    yield from stray_keys(document, fields, *at, known=SCHEMA.keys, host=TITLE, limits=LIMITS_KEY)


def check_definition(
    document: Document, fields: Mapping[str, Any], grants: Grants
) -> Iterator[Finding]:
    if fields:
        yield from _check_own_fields(document, fields, grants)
    for rule in grants.tools + grants.ask:
        if rule.is_partial:
            message = f"Claude Code takes * only for a whole name, so {rule} grants nothing there"
            yield document.finding("unknown-tool", f"{message}; name each tool", "tools")
    if _cannot_search(grants):
        message = (
            "Claude Code drops Glob and Grep beside Bash; "
            "to let the agent search there, grant Bash(rg *) or Bash(grep *)"
        )
        yield document.finding("narrowed", message, "tools")


def _check_own_fields(
    document: Document, fields: Mapping[str, Any], grants: Grants
) -> Iterator[Finding]:
    others = dict(fields)
    if "hooks" in others:
        # The guard's hooks are added to these, so a bad value here is an error.
        for keys, message in SCHEMA.bad_values({"hooks": others["hooks"]}):
            others.pop("hooks", None)
            yield document.finding("bad-value", message, NAME, *keys)
    yield from check_fields(document, others, NAME)
    added = {
        "memory": MEMORY_TOOLS if "memory" in fields else (),
        "mcpServers": inline_servers(fields),
    }
    for key, tools in added.items():
        lacking = [tool for tool in tools if not grants.has(tool) and not grants.denies(tool)]
        if lacking:
            message = f"`{key}` gives the agent {' and '.join(lacking)}; grant that in `tools`"
            yield document.finding("adds-tools", f"{message}, or remove `{key}`", NAME, key)


@cache
def _cannot_search(grants: Grants) -> bool:
    if {"Glob", "Grep"}.isdisjoint(grants.names) or not grants.has("Bash"):
        return False
    patterns = [rule.pattern for rule in grants.tools + grants.ask if rule.covers("Bash")]
    return all(p and not p.startswith(("rg", "grep", "git grep")) for p in patterns)
