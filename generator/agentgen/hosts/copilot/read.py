"""What Copilot does with an agent file, and what its author would not expect."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agentgen import documents
from agentgen.findings import Finding
from agentgen.hosts import copilot, entries
from agentgen.hosts.copilot import AGENT_SUFFIX, NAME, TITLE, tool_names
from agentgen.model.document import Document
from agentgen.model.reading import Context, Entry, Found, Reading, repeated_keys
from agentgen.runtime.hosts.copilot.agents import place_of
from agentgen.runtime.rules import ALL, Grants, Rule
from agentgen.runtime.text import did_you_mean
from agentgen.yaml_read import YamlError

_SKIPS = f"{TITLE} skips this agent"


def find(root: str, folder: str, found: Found) -> None:
    for entry in entries.entries_in(root, NAME, f"{folder}/agents", folder, ".md"):
        add_file(root, entry, found)


def add_file(root: str, entry: Entry, found: Found) -> None:
    read = entries.with_text(root, entry._replace(name=place_of(entry.name)), found)
    if read and not entries.is_prose(read):
        found.entries.append(read)


def recognizes(root: str, path: str, text: str) -> bool:
    return path.endswith(AGENT_SUFFIX)


def check_settings(root: str) -> Iterable[Finding]:
    """Without its plugin an agent only has less. `doctor` reports hooks that are switched off."""
    return ()


def read(entry: Entry, context: Context) -> Reading:
    document, findings = _parse(entry)
    if document is None or findings:
        return Reading(entry, findings, is_skipped=True)
    fields = document.fields
    name = str(fields.get("name") or entry.name.replace("/", "--"))
    findings += copilot.check_fields(document, fields)
    findings += _check_tools(document, context.extra_tools)
    if name in copilot.BUILT_IN:
        message = f'"{name}" is also one of {TITLE}\'s own agents; rename it to keep both'
        findings.append(document.finding("overrides-builtin", message, "name"))
    return Reading(entry, findings, name, document, effective_grants(fields))


def written_names(fields: Mapping[str, Any]) -> list[str]:
    value = fields.get("tools", ALL)
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def effective_grants(fields: Mapping[str, Any]) -> Grants:
    tools = [tool for name in written_names(fields) for tool in tool_names.meaning(name) or ()]
    return Grants(tuple(map(Rule, dict.fromkeys(tools))))


def _parse(entry: Entry) -> tuple[Document | None, list[Finding]]:
    """The document, and each fault for which the host skips it. It repairs nothing."""
    parts = documents.split(entry.text)
    if parts is None:
        fix = "open the file with ---, `description` and `tools`, and close with ---"
        message = f"there is no frontmatter at the very top, so {_SKIPS}; {fix}"
        return None, [Finding(entry.path, 1, "no-frontmatter", message)]
    try:
        document = documents.load(entry.path, *parts)
    except YamlError as error:
        message = f"this does not parse ({error.problem}), so {_SKIPS}; put the value in quotes"
        return None, [Finding(entry.path, error.line, error.code, message)]
    findings = repeated_keys(document, f"so {_SKIPS}")
    if not document.fields.get("description"):
        message = f'`description` is missing, so {_SKIPS}; write `description: "..."`'
        findings.append(document.finding("missing-key", message, "description"))
    for keys, why in copilot.SCHEMA.bad_values(document.fields):
        findings.append(document.finding("bad-value", f"{_SKIPS}: {why}", *keys))
    return document, findings


def _check_tools(document: Document, extra: frozenset[str]) -> Iterator[Finding]:
    if "tools" not in document.fields:
        message = f"with no `tools`, {TITLE} gives this agent every tool, MCP tools too"
        yield document.finding("all-tools", f'{message}; list what it needs, or write `["*"]`')
    names = written_names(document.fields)
    for name in names:
        server_tool, *more = tool_names.meaning(name) or ("",)
        if more and server_tool.startswith("mcp__"):
            message = f"{TITLE} also takes {name} for its own tool, and adds {' and '.join(more)}"
            yield document.finding("weak-limit", f"{message}; write - in place of /", "tools")
    unknown = [name for name in names if tool_names.meaning(name) is None and name not in extra]
    if unknown:
        yield document.finding("unknown-tool", _explain(unknown), "tools")


def _explain(unknown: list[str]) -> str:
    fix = did_you_mean(unknown[0], tool_names.MEANINGS) if len(unknown) == 1 else ""
    if any(re.match(r"mcp__|\w+\(", name) for name in unknown):
        fix = "; write an MCP tool as server/tool, and put patterns in a definition"
    message = f"{TITLE} grants nothing for {', '.join(unknown)}"
    fix = fix or "; its names are read, search, edit, execute, agent and web"
    return message + fix
