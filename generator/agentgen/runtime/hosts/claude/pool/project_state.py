"""Passes the state of the user's checkout to a Claude Code that starts in a private repository.

The host keys local settings, trust and MCP choices by the main checkout's root. It finds that
root from a linked worktree, but a private repository is an unrelated, untrusted project to it.
"""

from __future__ import annotations

import functools
import json
import os
import re
from typing import Any

from .... import agents
from ....guard import repository, system
from ....pool.trees import memory
from .. import FOLDER, hooks, settings
from ..agents import in_folder
from ..settings import Settings
from . import account

_LOCAL_SETTINGS = f"{FOLDER}/settings.local.json"
_GRANT_KEYS = ("allow", "additionalDirectories")
_RESTRICTION_KEYS = ("deny", "ask")
_ANCHORED_RULE = re.compile(r"^(Read|Edit|Write|NotebookEdit|Glob|Grep)\(/(?!/)")
_TRUSTED_FIELD = re.compile(r"^[\"']?(hooks|mcpServers)[\"']?[ \t]*:", re.MULTILINE)


def build_arguments(project: str, directory: str, pool_settings: Settings) -> list[str]:
    """Return the options that give a worker in `directory` `pool_settings` and `project`'s state.

    Settings and MCP servers can contain secrets, so they go into files in the private git
    directory, which is deleted with the task's worktree.
    """
    main_checkout, top = repository.get_main_checkout(project), repository.work_tree(directory)
    state = (account.load_user_state().get("projects") or {}).get(main_checkout) or {}
    is_trusted = state.get("hasTrustDialogAccepted") is True
    config_root = _find_config_root(project, main_checkout) if is_trusted else None

    merged = _load_unread_settings(project, directory, config_root)
    rules = _collect_rules(project, directory, is_trusted)
    merged["permissions"] = _get_permissions(merged) | rules
    disabled_servers = state.get("disabledMcpServers") or []
    mcp_settings = {
        "disabledMcpjsonServers": state.get("disabledMcpjsonServers") or [],
        "deniedMcpServers": [{"serverName": name} for name in disabled_servers],
    }
    merged = _merge_settings(_merge_settings(merged, mcp_settings), pool_settings)

    arguments = [f"--settings={_write_config(top, 'settings', merged)}"]
    servers = state.get("mcpServers") or {}
    servers = {name: servers[name] for name in servers if name not in disabled_servers}
    if servers:
        arguments.append(f"--mcp-config={_write_config(top, 'mcp', {'mcpServers': servers})}")
    if config_root:
        arguments.append(f"--project-config-root={config_root}")
    return arguments


def _find_config_root(project: str, main_checkout: str) -> str | None:
    """Return the directory to load `.claude` from, if an agent has frontmatter that needs trust.

    `--project-config-root` makes the host check that directory's trust. It also redirects
    CLAUDE_PROJECT_DIR from the worktree to the user's checkout, so it is not the default.
    """
    top = repository.work_tree(project)
    roots = {project: project, top: project}
    if not os.path.isdir(f"{top}/{FOLDER}/agents"):
        roots.setdefault(main_checkout, main_checkout)
    for root, config_root in roots.items():
        for path in in_folder(os.path.join(root, FOLDER)).values():
            frontmatter = agents.text_of(path).partition("\n---")[0]
            if _TRUSTED_FIELD.search(frontmatter) and not hooks.has_ours(frontmatter):
                return config_root
    return None


def _load_unread_settings(project: str, directory: str, config_root: str | None) -> Settings:
    """Merge the settings of `project` that a host in `directory` would not read by itself.

    Other files are left out, because one invalid value makes the host drop all of `--settings`.
    """
    if config_root:
        read_paths = _list_own_settings(config_root)
        paths = [path for path in _list_settings(project) if path not in read_paths]
        return functools.reduce(_merge_settings, map(settings.load, paths), {})
    local = settings.load(settings.local_path(project))
    roots = (repository.work_tree(directory), directory)
    if local not in [settings.load(f"{root}/{_LOCAL_SETTINGS}") for root in roots]:
        return local
    # `git clean` can delete the copy. The host skips an invalid hook, and runs duplicates once.
    return {"hooks": local["hooks"]} if isinstance(local.get("hooks"), dict) else {}


def _list_own_settings(root: str) -> list[str]:
    return [f"{root}/{FOLDER}/settings.json", f"{root}/{_LOCAL_SETTINGS}"]


def _list_settings(project: str) -> list[str]:
    """Return the project's settings files. A later one overrides an earlier one."""
    return list(dict.fromkeys([*_list_own_settings(project), settings.local_path(project)]))


def _collect_rules(project: str, directory: str, is_trusted: bool) -> dict[str, list[str]]:
    """Return the project's restrictions, and its grants if `is_trusted`.

    Unlike the worktree's copies of the settings files, these rules outlast a `git clean`.
    """
    # In a rule, "/path" starts at the working directory, but in --settings at the file's own.
    prefix = re.sub(r"([\\*?\[\]()])", r"\\\1", directory)
    rules: dict[str, list[str]] = {key: [] for key in (*_RESTRICTION_KEYS, *_GRANT_KEYS)}
    for path in _list_settings(project):
        permissions = _get_permissions(settings.load(path))
        for key in rules if is_trusted else _RESTRICTION_KEYS:
            values = permissions.get(key)
            for rule in values if isinstance(values, list) else ():
                anchored = _ANCHORED_RULE.sub(lambda match: f"{match[1]}(/{prefix}/", str(rule))
                rules[key].append(anchored)
    return rules


def _get_permissions(values: Settings) -> Settings:
    permissions = values.get("permissions")
    return permissions if isinstance(permissions, dict) else {}


def _merge_settings(base: Any, override: Any) -> Any:
    """Merge as the host merges its sources: objects by key, and arrays by concatenation."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: _merge_settings(base.get(key), override[key]) for key in override}
    if isinstance(base, list) and isinstance(override, list):
        return base + [item for item in override if item not in base]
    return override


def _write_config(top: str, name: str, content: Settings) -> str:
    path = memory.path(top, f"claude-{name}.json")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.chmod(os.path.dirname(path), 0o700)
    system.write(path, json.dumps(content))
    return path
