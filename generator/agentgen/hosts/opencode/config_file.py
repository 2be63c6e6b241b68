"""opencode.json and opencode.jsonc."""

import json
from collections.abc import Iterator

from agentgen import files
from agentgen.files import KeyPath
from agentgen.findings import Finding, Rejected
from agentgen.hosts.opencode import NAME, SCHEMA
from agentgen.model.document import Document
from agentgen.model.reading import Entry
from agentgen.runtime.hosts.opencode.agents import SECTIONS, plain_json
from agentgen.runtime.json_lines import key_lines


def load(root: str, path: str) -> Document:
    """Raises Rejected."""
    text = plain_json(files.read_text(root, path))
    try:
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        message = f"OpenCode refuses to start, since this is not JSON ({error}); mend it"
        raise Rejected(Finding(path, getattr(error, "lineno", 1), "bad-syntax", message)) from None
    if not isinstance(settings, dict):
        message = "OpenCode refuses to start, since this is no JSON object; put it between { and }"
        raise Rejected(Finding(path, 1, "bad-value", message))
    config = Document(path, settings, lines=key_lines(text))
    for section in SECTIONS:
        agents = settings.get(section, {})
        if not isinstance(agents, dict) or not all(isinstance(a, dict) for a in agents.values()):
            message = f"OpenCode cannot load this; `{section}` must map each name to an object"
            raise Rejected(config.finding("bad-value", message, section))
    return config


def check(config: Document) -> Iterator[Finding]:
    """The settings that bear on every agent."""
    limits = ("permission", "permissions", "tools")
    shared = {key: value for key, value in config.fields.items() if key in limits}
    for keys, problem in SCHEMA.bad_values(shared):
        message = f"OpenCode 1 refuses to start in this project: {problem}"
        if keys[0] == "permissions":
            message = f"OpenCode 2 does not apply these rules, and {message}"
        yield config.finding("bad-value", message, *keys)
    for keys in _version_2_rules(config):
        message = "OpenCode 1 refuses to start where opencode.json has `permissions`"
        fix = "for a team with both versions, write `permission`, and agents under `agent`"
        yield config.finding("one-version", f"{message}; {fix}", *keys)


def _version_2_rules(config: Document) -> Iterator[KeyPath]:
    if isinstance(config.fields.get("permissions"), list):
        yield ("permissions",)
    for section in SECTIONS:
        for name, fields in config.fields.get(section, {}).items():
            if "permissions" in fields:
                yield section, name, "permissions"


def entries(config: Document, group: str) -> Iterator[Entry]:
    lines_by_agent: dict[KeyPath, dict[KeyPath, int]] = {}
    for keys, line in config.lines.items():
        lines_by_agent.setdefault(keys[:2], {})[keys[2:]] = line
    for section in SECTIONS:
        for name, fields in config.fields.get(section, {}).items():
            lines = lines_by_agent[section, name]
            prompt = fields.get("prompt", fields.get("system"))
            body = prompt if isinstance(prompt, str) else ""
            document = Document(config.path, fields, body, lines, lines[()])
            yield Entry(NAME, config.path, name, group, document=document, section=section)
