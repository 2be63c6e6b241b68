"""Finding a project's agents. Each host says where it looks, in hosts/NAME/agents.py."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator

from . import hosts
from .names import PLUGIN, ROLES

IN_PLUGIN = f"{PLUGIN}:"  # A host puts this before the names of the plugin's agents.

_NAME = re.compile(r"---[ \t]*\n(?:(?!---).*\n)*?name:[ \t]*[\"']?([^\"'#\n]*)")


def known_names(project: str) -> set[str]:
    """Every agent that some host may offer here, as far as files tell without starting one."""
    names = {IN_PLUGIN + role for role in ROLES}
    for host in hosts.carried():
        finder = hosts.module(host, "agents")
        names.update(finder.BUILT_IN, finder.on_disk(project))
    return names


def resolve(name: str, known: Collection[str]) -> str | None:
    """The project's or the user's agent of this name, or else the plugin's."""
    return next((one for one in (name, IN_PLUGIN + name) if one in known), None)


def agent_files(folder: str, suffix: str = ".md", follow_links: bool = True) -> Iterator[str]:
    """The files with a suffix below a folder, in order, as paths from it with forward slashes.

    The hosts follow links to folders. One level of them is followed here, so a loop ends.
    """
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if not entry.is_dir():
            if entry.name.endswith(suffix):
                yield entry.name
        elif follow_links or not entry.is_symlink():
            for below in agent_files(entry.path, suffix, follow_links and not entry.is_symlink()):
                yield f"{entry.name}/{below}"


def text_of(path: str) -> str:
    """The start of an agent's file, or nothing if it cannot be read, as for a broken link."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(1024 * 1024)
    except OSError:
        return ""


def name_field(text: str) -> str | None:
    """The frontmatter's `name`, even where the rest of the frontmatter is broken."""
    match = _NAME.match(text)
    return match[1].strip() if match else None
