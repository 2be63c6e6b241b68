"""The hooks in an agent's fields that make Claude Code skip the whole agent.

It does so whenever a hook that might guard permissions cannot be loaded, and takes anything that
looks like a misplaced hook for one.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from agentgen.files import KeyPath

_GUARDING_EVENTS = ("PreToolUse", "PermissionRequest")
_NOT_SEARCHED = ("hooks", "mcpServers", "metadata")
_SEARCH_DEPTH = 5


def problems(fields: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """The place of each such hook, and what is wrong with it, with the fix."""
    hooks = fields.get("hooks")
    if isinstance(hooks, dict):
        yield from _broken_events(hooks)
    elif hooks is not None:
        yield ("hooks",), "`hooks` is no mapping of events; write `hooks: {PreToolUse: [...]}`"
    searched = {key: value for key, value in fields.items() if key not in _NOT_SEARCHED}
    for path in _misplaced(searched, ()):
        where = ".".join(map(str, path))
        yield path, f"`{where}` looks like a misplaced hook; rename it, or move it under `hooks`"


def _broken_events(hooks: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for event, groups in hooks.items():
        is_broken = event in _GUARDING_EVENTS and not _is_list_of_groups(groups)
        if is_broken or (event == "hooks" and _is_filled_list(groups)):
            form = "[{matcher: Bash, hooks: [{type: command, command: ...}]}]"
            yield ("hooks", event), f"`hooks.{event}` cannot be loaded; write an event as `{form}`"


def _is_list_of_groups(groups: object) -> bool:
    if not isinstance(groups, list):
        return False
    for group in groups:
        hooks = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(hooks, list) or not all(map(_is_hook, hooks)):
            return False
    return True


def _is_hook(hook: object) -> bool:
    if not isinstance(hook, dict) or "type" not in hook:
        return False
    return hook["type"] != "command" or isinstance(hook.get("command"), str)


def _is_filled_list(value: object) -> bool:
    return isinstance(value, list) and bool(value)


def _misplaced(value: object, path: KeyPath) -> Iterator[KeyPath]:
    if len(path) >= _SEARCH_DEPTH or not isinstance(value, dict | list):
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key in ("hooks", *_GUARDING_EVENTS) and _is_filled_list(item):
            yield (*path, key)
        else:
            yield from _misplaced(item, (*path, key))
