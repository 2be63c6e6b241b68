"""Reads Claude Code's settings. https://code.claude.com/docs/en/settings"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ...guard import repository
from . import FOLDER, user_folder

Settings = dict[str, Any]

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def local_path(project: str) -> str:
    """The local settings that hold in all of a repository's folders and worktrees."""
    top = repository.work_tree(project)
    shared = repository.git_folder(top)
    if shared and os.path.basename(shared) == ".git":
        top = os.path.dirname(shared)
    if top == os.path.realpath(os.path.expanduser("~")):
        top = project
    return os.path.join(top, FOLDER, "settings.local.json")


def managed_paths() -> list[str]:
    """The files that an administrator controls. An earlier one overrides a later one."""
    folder = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
    more = os.path.join(folder, "managed-settings.d")
    names = sorted(os.listdir(more), reverse=True) if os.path.isdir(more) else []
    paths = [os.path.join(more, name) for name in names if name.endswith(".json")]
    return [*paths, os.path.join(folder, "managed-settings.json")]


def paths(started_in: str) -> list[str]:
    """Every settings file of a host that starts there. An earlier one overrides a later one."""
    own = os.path.join(started_in, FOLDER)
    found = [
        *managed_paths(),
        local_path(started_in),
        os.path.join(own, "settings.local.json"),
        os.path.join(own, "settings.json"),
        os.path.join(user_folder(), "settings.json"),
    ]
    return list(dict.fromkeys(found))


def load(path: str) -> Settings:
    """A file that is missing or does not parse sets nothing."""
    try:
        with open(path, "rb") as file:
            settings = json.loads(file.read())
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def turned_on(files: list[str], *keys: str) -> str | None:
    """The file that turns a setting on, if the first of the files that sets it does."""
    for path in files:
        value: Any = load(path)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return path if value else None
    return None


def own_sandbox(started_in: str) -> str | None:
    """The file that turns on the host's own sandbox, inside which ours cannot start."""
    return turned_on(paths(started_in), "sandbox", "enabled")


def why_hooks_are_off(started_in: str) -> str | None:
    """The setting that keeps the host from running a project's hooks, if there is one."""
    managed = managed_paths()
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        path = turned_on(managed, key)
        if path:
            return f"{path} sets {key}"
    for path in managed:
        locked = load(path).get("strictPluginOnlyCustomization")
        if locked is True or (isinstance(locked, list) and "hooks" in locked):
            return f"{path} sets strictPluginOnlyCustomization"
    # The project's shared file can switch hooks off, but cannot undo the user's doing so.
    shared = os.path.join(started_in, FOLDER, "settings.json")
    every = paths(started_in)
    personal = [path for path in every if path != shared]
    path = turned_on(every, "disableAllHooks") or turned_on(personal, "disableAllHooks")
    return f"{path} sets disableAllHooks" if path else None
