"""OpenCode. https://opencode.ai/docs/agents/"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentgen.files import read_bundled_json
from agentgen.findings import Finding
from agentgen.hosts.base import Products
from agentgen.hosts.opencode.denies import KEYS
from agentgen.hosts.stray_keys import stray_keys
from agentgen.model.document import Document
from agentgen.model.limits import Enforcer, Limit
from agentgen.runtime.hosts import opencode as runtime
from agentgen.runtime.hosts.opencode import agents
from agentgen.runtime.rules import Grants
from agentgen.schema_check import Schema

NAME = runtime.NAME
TITLE = runtime.TITLE
PROGRAM = runtime.PROGRAM
TESTED_VERSIONS: tuple[str, ...] = ("1.19.5", "2.2.5")

FOLDER = runtime.FOLDER
SHARES_FOLDER = False
AGENT_FOLDERS: tuple[str, ...] = agents.AGENT_FOLDERS
OTHER_FOLDERS: tuple[str, ...] = ("commands", "plugins")
AGENT_SUFFIX = ".md"
CONFIG_FILES: tuple[str, ...] = agents.CONFIG_FILES
OTHER_READERS = ""
WITHOUT_GUARD = "has no tools, until you take the last denial out of its frontmatter."

BUILT_IN: tuple[str, ...] = (
    *agents.BUILT_IN,
    "compaction",
    "title",
    "summary",
    "reasoning-summary",
)
NEVER_STARTED: tuple[str, ...] = ()
MERGES_NAMESAKES = True
PREFERS_GLOBAL = False
TOOLS = frozenset(tool for tools in KEYS.values() for tool in tools)
ENFORCES: Mapping[Limit, Enforcer] = {
    Limit.TOOL_LIST: "host",
    Limit.EXCEPTIONS: "host",
    Limit.ASK: "guard",
    Limit.COMMAND_PATTERNS: "guard",
    Limit.PATH_PATTERNS: "guard",
    Limit.AGENT_PATTERNS: "guard",
    Limit.READ_ONLY_SHELL: "os",
}

SCHEMA = Schema(lambda: read_bundled_json("hosts.opencode", "schema.json"))
LIMITS_KEY = "permission"
RESERVED: Mapping[str, str] = {
    "name": "name",
    "description": "description",
    "tools": "tools",
    "prompt": "the body",
    "permissions": "tools",
    "system": "the body",
    "request": "`options`",
    "disabled": "`disable`",
}
# With any of these, version 2 reads the agent in its own format, and ignores `permission`.
VERSION_2_FIELDS = ("permissions", "system", "request", "disabled")
EXAMPLE_FIELDS = "`mode` or `temperature`"
MODEL_SCHEMA: Mapping[str, str] = {
    "description": "provider/id.",
    "type": "string",
    "pattern": "^[^/]+/.+",
    "errorMessage": "of the form provider/id",
}

# The limits that an agent takes on with a built-in's name.
BUILT_IN_RULES: Mapping[str, Mapping[str, str]] = {
    "plan": {"edit": "deny"},
    "explore": {
        "*": "deny",
        **dict.fromkeys(("read", "glob", "grep", "bash", "webfetch", "websearch"), "allow"),
    },
    **{name: {"*": "deny"} for name in ("compaction", "title", "summary")},
}
# Permissions that no tool name stands for. A definition may deny them under `opencode`.
OWN_PERMISSIONS = ("external_directory", "doom_loop", "plan_enter", "plan_exit")

declared_name = agents.declared_name


def global_folder() -> str:
    return runtime.user_folder()


def product_folder(name: str) -> str:
    """The config folder of a product built on OpenCode: a path, or `helpycode[=APP_DATA]`."""
    preset, _, app_data = name.partition("=")
    if preset.lower() == "helpycode":
        name = os.path.join(app_data or "~/.helpycode", "opencode/config/opencode")
    folder = os.path.abspath(os.path.expanduser(name))
    return os.path.dirname(folder) if os.path.basename(folder) in AGENT_FOLDERS else folder


PRODUCTS = Products(
    NAME,
    "--opencode-dir",
    "Like --global, for a product built on OpenCode: its config folder, `helpycode`, "
    "or `helpycode=APP_DATA` for HelpyCode's desktop app.",
    product_folder,
)


def name_of(path: str) -> str:
    return path


def own_model(name: str) -> str | None:
    return name if "/" in name and not name.startswith("arn:") else None


def model_problem(model: str) -> tuple[str, str] | None:
    if re.fullmatch(r"[^/\s]+/\S.*", model):
        return None
    problem = f'on the model "{model}", OpenCode 1 fails every run and OpenCode 2 uses its default'
    return "bad-model", f"{problem}; write provider/id, or remove `model`"


def check_fields(document: Document, fields: Mapping[str, Any], *at: str) -> Iterator[Finding]:
    """The fields that an agent file and a definition's `opencode` key share."""
    for keys, message in SCHEMA.bad_values(fields):
        if keys == ("permissions",):
            message = "OpenCode 1 ignores `permissions`, and OpenCode 2 skips an agent in which it "
            message += "is no list; write this under `permission`"
            yield document.finding("ignored-restriction", message, *at, *keys)
        else:
            message = f"{_effect_of_bad(str(keys[0]), fields)}: {message}"
            yield document.finding("bad-value", message, *at, *keys)
    yield from stray_keys(document, fields, *at, known=SCHEMA.keys, host=TITLE, limits=LIMITS_KEY)


def _effect_of_bad(key: str, fields: Mapping[str, Any]) -> str:
    if key in VERSION_2_FIELDS:
        return "OpenCode 2 skips this agent"
    is_older_format = "permission" in fields or "tools" in fields
    if key == "permission" or not is_older_format or not set(fields).isdisjoint(VERSION_2_FIELDS):
        return "OpenCode 1 refuses to start in this project"
    return "OpenCode 1 refuses to start in this project, and OpenCode 2 skips this agent"


def check_definition(
    document: Document, fields: Mapping[str, Any], grants: Grants
) -> Iterator[Finding]:
    own = fields.get("permission", {})
    if not isinstance(own, dict) or any(
        key not in OWN_PERMISSIONS or action != "deny" for key, action in own.items()
    ):
        message = (
            f"`permission` here can only deny {', '.join(OWN_PERMISSIONS)}; "
            "write other rules under `tools`, `ask` and `deny`"
        )
        yield document.finding("bad-value", message, NAME, "permission")
    others = {key: value for key, value in fields.items() if key not in (*RESERVED, "permission")}
    yield from check_fields(document, others, NAME)
    yield from _check_edit_and_write(document, grants)


def _check_edit_and_write(document: Document, grants: Grants) -> Iterator[Finding]:
    for kept, denied in (("Edit", "Write"), ("Write", "Edit")):
        if grants.deny and grants.denies(denied) and grants.has(kept):
            message = (
                f"OpenCode has one permission for Edit and Write, so denying {denied} "
                f"takes {kept} away there too; to keep it, leave {denied} out of `deny`"
            )
            yield document.finding("narrowed", message, "deny")
