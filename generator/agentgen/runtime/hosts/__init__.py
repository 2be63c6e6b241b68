"""One folder for each host.

Shared code reaches a host through `module`, and never by name. Each folder has:

__init__.py  TITLE, PROGRAM (its command) and FOLDER (where a project keeps its files),
             `user_folder()`, and `list_plugin_directories()` if `agentgen install` adds plugins
agents.py    BUILT_IN, `on_disk(project)` and `ask_host(project)`, which find its agents
guard.py     `main(action, arguments)`, which answers the host's hook or plugin
confined.py  `prepare(scope)`, if a command in the read-only shell needs anything for this host
pool/        its workers
"""

from __future__ import annotations

import os
import sys
from types import ModuleType


def carried() -> list[str]:
    """The names of the hosts, in alphabetical order."""
    folder = os.path.dirname(__file__)
    return sorted(
        name for name in os.listdir(folder) if os.path.exists(f"{folder}/{name}/__init__.py")
    )


def module(host: str, part: str = "") -> ModuleType:
    """A host's package, or one of its parts, such as "guard"."""
    name = f"{__name__}.{host}.{part}" if part else f"{__name__}.{host}"
    __import__(name)
    return sys.modules[name]
