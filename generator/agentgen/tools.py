"""The tool names that definitions use. Each host's folder maps them to its own."""

import re
from collections.abc import Collection

from agentgen.runtime.rules import ALL, READING, SHELLS, WRITING
from agentgen.runtime.text import did_you_mean

WEB = ("WebFetch", "WebSearch")
TODO = ("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate")
TAKES_PATTERN = ("Bash", "Read", *WRITING, "Agent")

_OTHERS = """
    Agent AskUserQuestion CronCreate CronDelete CronList DesignSync EnterPlanMode EnterWorktree
    ExitPlanMode ExitWorktree ListAgents ListMcpResourcesTool LSP McpTaskCheck PushNotification
    ReadMcpResourceTool RemoteTrigger ReportFindings ScheduleWakeup SendMessage Skill TaskStop
    ToolSearch Workflow
"""
KNOWN = frozenset((*READING, *WRITING, *SHELLS, *WEB, *TODO, *_OTHERS.split()))
ALIASES = {"Task": "Agent", "KillBash": "TaskStop", "KillShell": "TaskStop", "all": ALL}

# Tools that do the work of others, and so would undo a denial of those.
SIDE_DOORS = {
    "Monitor": ("Bash",),
    "PowerShell": ("Bash",),
    "NotebookEdit": ("Edit", "Write"),
    "Workflow": ("Agent",),
}

# Names that resolve to nothing now, and the tool that does their job.
OLD = {
    "BashOutput": "Read",
    "LS": "Glob",
    "MultiEdit": "Edit",
    "NotebookRead": "Read",
    "SlashCommand": "Skill",
    "TaskOutput": "Read",
    "TeamCreate": "Agent",
    "TeamDelete": "Agent",
    "TodoRead": "TaskList",
}

_MCP = re.compile(r"mcp__[\w.-]+\*?|mcp__\*")


def is_mcp(tool: str) -> bool:
    return _MCP.fullmatch(tool) is not None


def is_known(tool: str, extra: Collection[str] = ()) -> bool:
    return tool in KNOWN or tool == ALL or tool in extra or is_mcp(tool)


def explain_unknown(tool: str, extra: Collection[str]) -> str:
    """Why the name means nothing, and the fix."""
    if tool in OLD:
        return f'"{tool}" no longer exists; "{OLD[tool]}" does its job'
    fix = did_you_mean(tool, sorted({*KNOWN, *extra}))
    fix = fix or "; if it is real, add it to `tools` under [validate] in agentgen.toml"
    return f'no tool is named "{tool}"{fix}'
