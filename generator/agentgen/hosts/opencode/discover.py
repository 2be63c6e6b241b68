"""Finding the files that OpenCode would read as agents, and the agents in its config files."""

import os
import re

from agentgen.findings import Rejected
from agentgen.hosts import entries
from agentgen.hosts.opencode import (
    AGENT_FOLDERS,
    AGENT_SUFFIX,
    CONFIG_FILES,
    FOLDER,
    NAME,
    config_file,
    declared_name,
)
from agentgen.model.reading import Entry, Found

_OWN_KEY = re.compile(
    r"^(mode|permission|temperature|top_p|steps|hidden|disable):|^tools: *\n +\S+: *(true|false)"
    r"|^permissions: *\n *- *\{? *(action|effect|resource):",
    re.MULTILINE,
)


def find(root: str, folder: str, found: Found) -> None:
    first = len(found.entries)
    configs = [f"{folder}/{name}" for name in CONFIG_FILES]
    if folder == FOLDER:
        configs = [*CONFIG_FILES, *configs]
    for path in configs:
        if os.path.isfile(os.path.join(root, path)):
            _add_config(root, path, folder, found)
    for agents in AGENT_FOLDERS:
        for entry in entries.entries_in(root, NAME, f"{folder}/{agents}", folder, AGENT_SUFFIX):
            add_file(root, entry, found)
    found.entries[first:] = _with_namesakes_joined(found.entries[first:])


def add_file(root: str, entry: Entry, found: Found) -> None:
    """OpenCode makes an agent even of a README in its folder."""
    if os.path.basename(entry.path) in CONFIG_FILES:
        _add_config(root, entry.path, entry.group, found)
        return
    with_text = entries.with_text(root, entry, found)
    if with_text:
        found.entries.append(with_text)


def recognizes(root: str, path: str, text: str) -> bool:
    return _OWN_KEY.search(text.partition("\n---")[0]) is not None


def _add_config(root: str, path: str, group: str, found: Found) -> None:
    try:
        config = config_file.load(root, path)
    except Rejected as rejected:
        found.findings.extend(rejected.findings)
        return
    found.findings.extend(config_file.check(config))
    found.settings.setdefault(NAME, {}).update(config.fields)
    found.entries.extend(config_file.entries(config, group))


def _with_namesakes_joined(found: list[Entry]) -> list[Entry]:
    """The host lays a Markdown file over the agent of the same name in a config file."""
    in_config = {entry.name: index for index, entry in enumerate(found) if entry.document}
    if not in_config:
        return found
    joined = list(found)
    for index, entry in enumerate(found):
        other = in_config.get(declared_name(entry.name, entry.text) or "")
        if entry.document or other is None:
            continue
        document = found[other].document
        assert document
        joined[other] = found[other]._replace(absorbed=True)
        joined[index] = entry._replace(under=document.fields)
    return joined
