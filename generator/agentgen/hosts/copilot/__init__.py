"""GitHub Copilot CLI. https://docs.github.com/en/copilot/reference/custom-agents-configuration"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentgen.files import read_bundled_json
from agentgen.findings import Finding
from agentgen.hosts.copilot import tool_names
from agentgen.hosts.stray_keys import stray_keys
from agentgen.model.document import Document
from agentgen.model.limits import Enforcer, Limit
from agentgen.runtime.guard.guest.calls import OWN_AGENTS
from agentgen.runtime.hosts import copilot as runtime
from agentgen.runtime.hosts.copilot import agents
from agentgen.runtime.rules import Grants
from agentgen.schema_check import Schema

NAME = runtime.NAME
TITLE = runtime.TITLE
PROGRAM = runtime.PROGRAM
TESTED_VERSIONS: tuple[str, ...] = ("1.0.102",)

FOLDER = runtime.FOLDER
SHARES_FOLDER = True
AGENT_FOLDERS: tuple[str, ...] = ("agents",)
OTHER_FOLDERS: tuple[str, ...] = ("agentgen", "instructions", "skills/agent-pool", "skills/handoff")
AGENT_SUFFIX = agents.SUFFIX
CONFIG_FILES: tuple[str, ...] = ()
OTHER_READERS = (
    "VS Code and Copilot's cloud agent also load .github/agents, untested. A generated file there "
    "lists only tools that need no guard."
)
WITHOUT_GUARD = (
    "works on with the tools in its file, and its twin no longer loads. "
    "A global one is refused its tools, until you take agentgen's hooks out of its frontmatter."
)

BUILT_IN: tuple[str, ...] = OWN_AGENTS
NEVER_STARTED: tuple[str, ...] = OWN_AGENTS
MERGES_NAMESAKES = False
PREFERS_GLOBAL = True
TOOLS = frozenset(tool_names.WRITTEN)
ENFORCES: Mapping[Limit, Enforcer] = {
    Limit.TOOL_LIST: "host",
    Limit.EXCEPTIONS: "guard",
    Limit.ASK: "guard",
    Limit.COMMAND_PATTERNS: "guard",
    Limit.PATH_PATTERNS: "guard",
    Limit.AGENT_PATTERNS: "guard",
    Limit.READ_ONLY_SHELL: "os",
}

SCHEMA = Schema(lambda: read_bundled_json("hosts.copilot", "schema.json"))
LIMITS_KEY = "tools"
RESERVED: Mapping[str, str] = {"name": "name", "description": "description", "tools": "tools"}
EXAMPLE_FIELDS = "`reasoning-effort` or `mcp-servers`"
MODEL_SCHEMA: Mapping[str, str] = {"description": "An id such as gpt-5.4.", "type": "string"}

# Its ids are like gpt-5-mini. Other products write a version such as 4.6 as 4-6, or give none.
_MODEL = re.compile(r"(?!.*\d-\d)[a-z]+-[a-z0-9.-]*\d[a-z0-9.-]*")

global_folder = runtime.user_folder
declared_name = agents.declared_name


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def own_model(name: str) -> str | None:
    return name if _MODEL.fullmatch(name) else None


def model_problem(model: str) -> tuple[str, str] | None:
    """The models depend on the user's plan or provider, so none is known to be wrong."""
    return None


def check_fields(document: Document, fields: Mapping[str, Any], *at: str) -> Iterator[Finding]:
    """The optional fields, which an agent file and a definition's `copilot` key share."""
    optional = {key: value for key, value in fields.items() if key not in RESERVED}
    for keys, message in SCHEMA.bad_values(optional):
        yield document.finding("bad-value", f"{TITLE} skips this agent: {message}", *at, *keys)
    yield from stray_keys(document, fields, *at, known=SCHEMA.keys, host=TITLE, limits=LIMITS_KEY)


def check_definition(
    document: Document, fields: Mapping[str, Any], grants: Grants
) -> Iterator[Finding]:
    if fields:
        yield from check_fields(document, fields, NAME)
    for tool in grants.names:
        if tool.startswith("mcp__") and tool_names.mcp_name(tool) is None:
            message = f"{TITLE} takes a whole server or one tool, so the agent goes without {tool}"
            yield document.finding("narrowed", f"{message} there", "tools")
    for rule in grants.tools + grants.ask:
        if rule.tool == "Agent" and (rule.pattern or "").lower() in OWN_AGENTS:
            message = f"{TITLE}'s own agents would escape this one's limits, so {rule} is refused"
            yield document.finding("narrowed", f"{message} there", "tools")
