"""Passes the saved trust of the user's checkout to a Copilot that starts in a private repository.

Saved trust covers linked worktrees only. Without trust, the host silently skips the project's
hooks, settings and MCP servers.
"""

from __future__ import annotations

import glob
import json
import os
import re
from typing import Any

from ....guard import repository, system
from .. import FOLDER, user_folder

_MCP_PATTERNS = (".mcp.json", f"{FOLDER}/mcp.json")
_SETTINGS_PATTERNS = (f"{FOLDER}/copilot/settings*.json",)
_HOOK_PATTERNS = (f"{FOLDER}/hooks/*.json", ".claude/settings*.json")
_GUARD_HOOK = re.compile(r"agentgen( |:1:)[0-9a-f]{16}")
_GUARD_MARKETPLACE = "agentgen-project"


def build_arguments(project: str, directory: str) -> list[str]:
    """Return the options that trust `directory` if `project` is trusted. --resume rejects them."""
    trusted = _load_config(os.path.join(user_folder(), "config.json")).get("trustedFolders") or ()
    roots = (os.path.realpath(project), repository.get_main_checkout(project))
    if not any(repository.inside(root, os.path.realpath(one)) for root in roots for one in trusted):
        return []
    # In a subdirectory, --trust-folder alone misses the hooks at the top.
    top = repository.work_tree(directory)
    return ["--trust-folder", *([f"--add-dir={top}"] if directory != top else [])]


def has_user_config(directory: str) -> bool:
    """Return True if trust loads MCP servers, settings or hooks other than agentgen's own."""
    roots = {glob.escape(root) for root in (directory, repository.work_tree(directory))}

    def find_files(patterns: tuple[str, ...]) -> list[str]:
        return [path for root in roots for one in patterns for path in glob.glob(f"{root}/{one}")]

    for path in find_files(_HOOK_PATTERNS):
        config = _load_config(path)
        if not config:  # The host may accept syntax that `_load_config` rejects.
            return True
        events = config.get("hooks")
        for entries in events.values() if isinstance(events, dict) else ():
            if isinstance(entries, list) and not all(map(_GUARD_HOOK.search, map(str, entries))):
                return True
    return bool(find_files(_MCP_PATTERNS)) or not all(
        _is_generated(_load_config(path)) for path in find_files(_SETTINGS_PATTERNS)
    )


def _is_generated(settings: dict[str, Any]) -> bool:
    """Return True if `settings` has only the entries that enable the guarded agents' plugin."""
    return bool(settings) and all(
        isinstance(value, dict) and all(key.endswith(_GUARD_MARKETPLACE) for key in value)
        for value in settings.values()
    )


def _load_config(path: str) -> dict[str, Any]:
    """Parse a JSON object that may have comment lines. Return {} if it is missing or invalid."""
    try:
        return dict(json.loads(re.sub(rb"(?m)^\s*//.*$", b"", system.read(path))))
    except (TypeError, ValueError):
        return {}
