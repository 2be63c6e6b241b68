"""Reads the records of `copilot --output-format json`."""

from __future__ import annotations

from ....guard.guest import calls, shell
from ....pool.launchers.logs import Entry, Record, subject_of

# The host's tools, as a definition names them.
_TOOLS = {
    "apply_patch": "Edit",
    "bash": "Bash",
    "create": "Write",
    "edit": "Edit",
    "glob": "Glob",
    "grep": "Grep",
    "rg": "Grep",
    "task": "Agent",
    "view": "Read",
    "web_fetch": "WebFetch",
    "web_search": "WebSearch",
}


def call_in(data: Record) -> tuple[str, list[str]]:
    """The tool that starts, and what it acts on."""
    if "mcpServerName" in data:
        return f"mcp__{data['mcpServerName']}__{data['mcpToolName']}", [""]
    name: str = data["toolName"]
    tool, given = _TOOLS.get(name, name), data.get("arguments")
    subjects = calls.subjects(tool, given) or [subject_of(given) if isinstance(given, dict) else ""]
    return tool, list(map(shell.unmarked, subjects))


def entries(record: Record) -> list[Entry]:
    kind, data = record.get("type"), record.get("data", {})
    if kind == "assistant.message" and data["content"]:
        return [Entry("say", data["content"])]
    if kind == "session.error":
        return [Entry("error", data["message"])]
    if kind == "tool.execution_start":
        tool, subjects = call_in(data)
        return [Entry("call", " ".join([tool, *subjects]).strip())]
    if kind != "tool.execution_complete":
        return []
    if "error" in data:
        return [Entry("error", data["error"]["message"])]
    return [Entry("result", data.get("result", {}).get("content", ""))]
