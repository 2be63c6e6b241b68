"""Finds settings files that Claude Code would drop whole, with their hooks and their denials.

One invalid value is enough, and a headless run says nothing. The keys here are the usual ones,
and a test compares each with the real host. `doctor` asks the host itself about the rest.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

from agentgen import files
from agentgen.findings import Finding, Rejected
from agentgen.hosts.claude import FOLDER, SETTINGS
from agentgen.runtime.hosts.claude import settings
from agentgen.schema_check import Schema

_KEYS_BY_TYPE = {
    "string": """$schema agent apiKeyHelper autoMemoryDirectory awsAuthRefresh awsCredentialExport
        language minimumVersion model otelHeadersHelper outputStyle plansDirectory""",
    "boolean": """alwaysThinkingEnabled autoCompactEnabled autoMemoryEnabled disableAllHooks
        enableAllProjectMcpServers fastMode includeCoAuthoredBy includeGitInstructions
        respectGitignore showThinkingSummaries showTurnDuration skipWebFetchPreflight
        spinnerTipsEnabled verbose""",
    "object": """autoMode env fileSuggestion modelOverrides pluginConfigs skillOverrides
        spinnerVerbs worktree""",
}
_LISTS_OF_TEXT = """allowedHttpHookUrls availableModels claudeMdExcludes companyAnnouncements
    disabledMcpjsonServers enabledMcpjsonServers"""
_MODES = ["default", "manual", "acceptEdits", "auto", "dontAsk", "plan", "bypassPermissions"]

_TEXT = {"type": "string"}
_LIST = {"type": "array"}
_TEXTS = {"type": "array", "items": _TEXT}
_COMMAND = 'a mapping such as {"type": "command", "command": "..."}'


def _mapping(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _schema() -> dict[str, Any]:
    keys: dict[str, Any] = dict.fromkeys(_LISTS_OF_TEXT.split(), _TEXTS)
    for kind, names in _KEYS_BY_TYPE.items():
        keys |= dict.fromkeys(names.split(), {"type": kind})
    command = {"type": "object", "required": ["type", "command"], "errorMessage": _COMMAND}
    is_command = {"properties": {"type": {"const": "command"}}}
    group = _mapping(matcher=_TEXT, hooks=_LIST | {"items": {"if": is_command, "then": command}})
    keys |= {
        "attribution": _mapping(commit=_TEXT, pr=_TEXT) | {"type": ["object", "boolean"]},
        "cleanupPeriodDays": {"type": "integer", "minimum": 1},
        "defaultShell": {"enum": ["bash", "powershell"]},
        "enabledPlugins": {
            "type": "object",
            "additionalProperties": {"type": ["boolean", "array"]},
        },
        "hooks": {"properties": {"PreToolUse": _LIST | {"items": group}}},
        "permissions": _mapping(
            allow=_LIST,
            ask=_LIST,
            deny=_LIST,
            additionalDirectories=_TEXTS,
            defaultMode={"enum": _MODES},
            disableBypassPermissionsMode={"enum": ["disable"]},
        ),
        "sandbox": _mapping(enabled={"type": "boolean"}),
        "statusLine": command,
    }
    return _mapping(**keys)


SCHEMA = Schema(_schema)


def check_settings(root: str) -> Iterator[Finding]:
    """A fault in the personal file is only a warning, since it must not stop a commit."""
    yield from problems(root, f"{FOLDER}/{SETTINGS}")
    for finding in problems(root, files.shown_path(root, settings.local_path(root))):
        yield finding._replace(code="ignored-value")


def problems(root: str, path: str) -> list[Finding]:
    if not os.path.exists(os.path.join(root, path)):
        return []
    dropped = "Claude Code drops this whole file, with its hooks and rules"
    try:
        text = files.read_text(root, path)
        fields = json.loads(text) if text.strip() else {}
    except Rejected as rejected:
        return list(rejected.findings)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        return [Finding(path, line, "bad-syntax", f"{dropped}: it is not JSON ({error}); mend it")]
    if not isinstance(fields, dict):
        return [Finding(path, 1, "bad-value", f"{dropped}: it must be one JSON object")]
    return [
        Finding(path, files.line_of(text, keys), "bad-value", f"{dropped}: {problem}")
        for keys, problem in SCHEMA.bad_values(fields)
    ]
