"""Our entries in a settings file's `hooks`. The rest of the file keeps its exact text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from . import FOLDER

# For each event, a list of groups, each of the form {"matcher": ..., "hooks": [...]}.
Hooks = dict[str, list[dict[str, Any]]]

SCRIPTS = f"{FOLDER}/agentgen"
EVENTS = ("PreToolUse", "PostToolUse", "SessionStart", "SubagentStart")
TIMEOUT = 30  # Seconds. The host denies a call if the guard takes longer.
# In sh this expands to ".sh". In PowerShell it is empty, and "hook" then resolves to hook.ps1.
SCRIPT_SUFFIX = "${0+.sh}"
# A seal in a hook's command proves it ours and unedited. Release 0.1.0 wrote `agentgen:1:HASH`.
BLANK_SEAL = "agentgen " + "0" * 16
_SEAL = re.compile(r"(agentgen |agentgen:1:)([0-9a-f]{16})")


class Edited(Exception):
    """Someone has changed one of our entries."""


class Malformed(Exception):
    """The file is JSON, but its `hooks` are not what the host expects."""


def build_hooks(command: str, events: tuple[str, ...] = EVENTS) -> Hooks:
    """Return the `hooks` setting that runs the shell line `command` at each of `events`."""
    hooks = {}
    for event in events:
        hook = {"type": "command", "command": f"{command} # {BLANK_SEAL}", "timeout": TIMEOUT}
        if event.endswith("ToolUse"):
            hook["onFailure"] = "block"
        # Only a search's results need filtering.
        matcher = {"matcher": "Grep|Glob"} if event == "PostToolUse" else {}
        hooks[event] = [sealed(event, {**matcher, "hooks": [hook]})]
    return hooks


def has_ours(text: str) -> bool:
    return _SEAL.search(text) is not None


def is_ours(hook: dict[str, Any]) -> bool:
    return has_ours(hook.get("command", ""))


def sealed(event: str, group: dict[str, Any]) -> dict[str, Any]:
    """The group with the seal of its one hook filled in."""
    [entry] = _our_entries({event: [group]})
    return {**group, "hooks": [{**group["hooks"][0], "command": json.loads(_seal(entry))[0]}]}


def merge(wanted: Hooks, text: str | None, force: bool = False) -> str | None:
    """The text with `wanted` in place of our old entries; None if nothing is left of the file.

    Raises Edited, Malformed or json.JSONDecodeError.
    """
    if not wanted and not has_ours(text or ""):
        return text
    original = text if text and text.strip() else "{}\n"
    try:
        old: Hooks = json.loads(original).get("hooks", {})
        ours = sorted(_our_entries(old))
    except (AttributeError, TypeError, RecursionError):
        raise Malformed from None
    if ours == sorted(_our_entries(wanted)):
        return text
    if not force and any(_seal(entry) != entry for entry in ours):
        raise Edited
    from ...json_edit import with_member  # The guard must start fast.

    merged = with_member(original, "hooks", _replace_ours(old, wanted) or None)
    return merged if json.loads(merged) else None


def _replace_ours(old: Hooks, wanted: Hooks) -> Hooks:
    hooks = {}
    for event in {**old, **wanted}:
        groups = [*_without_ours(old.get(event, [])), *wanted.get(event, [])]
        if groups or old.get(event) == []:
            hooks[event] = groups
    return hooks


def _without_ours(groups: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for group in groups:
        theirs = [hook for hook in group.get("hooks", ()) if not is_ours(hook)]
        if len(theirs) == len(group.get("hooks", ())):
            yield group
        elif theirs:
            yield {**group, "hooks": theirs}


def _our_entries(hooks: Hooks) -> Iterator[str]:
    """For each hook of ours, all that its seal vouches for, as one text."""
    for event, groups in hooks.items():
        for group in groups:
            for hook in filter(is_ours, group.get("hooks", ())):
                rest = {key: value for key, value in hook.items() if key != "command"}
                parts = [hook["command"], event, group.get("matcher"), rest]
                yield json.dumps(parts, sort_keys=True)


def _seal(entry: str) -> str:
    import hashlib  # The guard must start fast, and needs this only to write hooks.

    blank = _SEAL.sub(r"\g<1>" + "0" * 16, entry, 1)
    digest = hashlib.sha256(f"\n{blank}".encode()).hexdigest()[:16]
    return _SEAL.sub(rf"\g<1>{digest}", entry, 1)
