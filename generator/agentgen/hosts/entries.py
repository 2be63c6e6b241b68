"""Steps that every host takes to find its agents' files."""

import os
import re

from agentgen import files
from agentgen.findings import Rejected
from agentgen.model.reading import Entry, Found
from agentgen.runtime.agents import agent_files, name_field

_PROSE = re.compile(r"(?i)(readme|licen[cs]e|changelog|contributing|agents)\.md")


def entries_in(root: str, host: str, folder: str, group: str, suffix: str) -> list[Entry]:
    """An entry, still without its text, for each file with the suffix below the folder."""
    entries = []
    for below in agent_files(os.path.join(root, folder), suffix):
        entries.append(Entry(host, f"{folder}/{below}", below.removesuffix(suffix), group))
    return entries


def with_text(root: str, entry: Entry, found: Found) -> Entry | None:
    """If the file cannot be read, that is added to the findings."""
    try:
        return entry._replace(text=files.read_text(root, entry.path))
    except Rejected as rejected:
        found.findings.extend(rejected.findings)
        return None


def is_prose(entry: Entry, *other_names: str) -> bool:
    """Whether the file is a README or the like, which nobody meant as an agent."""
    name = os.path.basename(entry.path)
    if not _PROSE.fullmatch(name) and name.lower() not in other_names:
        return False
    return not entry.text.startswith("---") and not name_field(entry.text.lstrip())
