"""Finding the files that Claude Code would read as agents, in a project or in a plugin."""

import json
import os
import posixpath

from agentgen import files
from agentgen.findings import Rejected
from agentgen.hosts import entries
from agentgen.hosts.claude import AGENT_SUFFIX, FOLDER, NAME
from agentgen.model.reading import Entry, Found

MANIFEST = ".claude-plugin/plugin.json"


def find(root: str, folder: str, found: Found) -> None:
    unread = entries.entries_in(root, NAME, f"{folder}/agents", folder, AGENT_SUFFIX)
    if folder == FOLDER:
        unread += _plugin_agents(root)
    for entry in unread:
        _add(root, entry, found)


def add_file(root: str, entry: Entry, found: Found) -> None:
    _add(root, entry._replace(plugin=_is_in_plugin(root, entry.path)), found)


def recognizes(root: str, path: str, text: str) -> bool:
    return _is_in_plugin(root, path)


def _add(root: str, unread: Entry, found: Found) -> None:
    entry = entries.with_text(root, unread, found)
    if entry and not entries.is_prose(entry, "claude.md"):
        found.entries.append(entry)


def _is_in_plugin(root: str, path: str) -> bool:
    plugin, agents, _ = posixpath.join(root, path).rpartition("/agents/")
    return bool(agents) and os.path.isfile(os.path.join(plugin, MANIFEST))


def _plugin_agents(root: str) -> list[Entry]:
    """If the project is a plugin: the agents that its manifest lists, or else all in agents/."""
    try:
        listed = json.loads(files.read_text(root, MANIFEST)).get("agents")
    except (Rejected, ValueError, AttributeError):
        return []  # `claude plugin validate` judges manifests.
    if listed is None:
        unlisted = entries.entries_in(root, NAME, "agents", MANIFEST, AGENT_SUFFIX)
        # Files named base-*.md are definitions, which are judged as such.
        listed = [entry.path for entry in unlisted if "/base-" not in entry.path]
    found = []
    for path in listed if isinstance(listed, list) else [listed]:
        if isinstance(path, str):
            name = posixpath.splitext(posixpath.basename(path))[0]
            found.append(Entry(NAME, posixpath.normpath(path), name, MANIFEST, plugin=True))
    return found
