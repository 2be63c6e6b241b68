"""The per-user installation. Its data directory contains:

versions/NAME/runtime/  one copy of the runtime for each build, so an upgrade changes no live run
current                 one line: the absolute path of the active runtime
main.py                 a fixed entry point, which runs the active runtime
locks/                  one file for each tool call that the guard is checking

Generated hooks and plugins depend on `current` and `main.py`, so those names must not change.
"""

from __future__ import annotations

import os

from . import hosts
from .guard import repository, system

POINTER = "current"
LAUNCHER = "main.py"
VERSIONS = "versions"
LOCKS = "locks"
# The path of the fixed entry point, as one word in sh and in PowerShell.
SH_LAUNCHER = '"${XDG_DATA_HOME:-$HOME/.local/share}/agentgen/main.py"'
POWERSHELL_LAUNCHER = (
    '"$(if ($env:XDG_DATA_HOME) {$env:XDG_DATA_HOME} else {"$HOME/.local/share"})/agentgen/main.py"'
)
NOT_INSTALLED = "agentgen's runtime is not installed for this user; run `agentgen install`"


def get_data_directory() -> str:
    return system.user_folder("XDG_DATA_HOME", "~/.local/share")


def find_active_runtime() -> str | None:
    """Return the directory of the runtime that hooks and plugins run, if it exists."""
    pointer = os.path.join(get_data_directory(), POINTER)
    runtime = os.fsdecode(system.read(pointer)).removesuffix("\n")
    return runtime if runtime and os.path.isfile(os.path.join(runtime, LAUNCHER)) else None


def is_installed_copy(runtime: str) -> bool:
    """Return False if `runtime` is outside the data directory, as a marketplace plugin's is."""
    versions = os.path.join(get_data_directory(), VERSIONS)
    return repository.inside(os.path.realpath(runtime), os.path.realpath(versions))


def activate_runtime(runtime: str) -> bool:
    """Make `runtime` the active one, in one rename. Return whether any file changed."""
    directory = get_data_directory()
    os.makedirs(os.path.join(directory, LOCKS), exist_ok=True)
    launcher = system.read(os.path.join(runtime, LAUNCHER))
    pointer = os.fsencode(runtime.replace(os.sep, "/") + "\n")
    has_new_launcher = update_file(os.path.join(directory, LAUNCHER), launcher)
    return update_file(os.path.join(directory, POINTER), pointer) or has_new_launcher


def activate_as_fallback() -> None:
    """Activate this runtime in place, unless `agentgen install` has installed one."""
    active = find_active_runtime()
    if active and is_installed_copy(active):
        return
    try:
        activate_runtime(system.RUNTIME)
    except OSError:
        return  # Projects' hooks then deny guarded agents, with the install command.


def update_file(path: str, content: bytes) -> bool:
    """Atomically replace the file at `path` if it differs. Return whether it did."""
    if system.read(path) == content and os.path.exists(path):
        return False
    system.write(path, content, 0o644)
    return True


def list_protected_directories() -> list[str]:
    """Return the real paths of the guard's own code, which a guarded agent must not change."""
    directories = [get_data_directory()]
    for host in hosts.carried():
        directories += getattr(hosts.module(host), "list_plugin_directories", list)()
    if not is_installed_copy(system.RUNTIME):
        directories.append(system.RUNTIME)
    return [os.path.realpath(directory) for directory in directories]
