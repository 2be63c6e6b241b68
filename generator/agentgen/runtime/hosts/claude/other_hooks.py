"""Lets the guard be the last of a call's hooks to answer.

The host runs them together and keeps only the last rewritten command, so a slower hook of the
user's would drop the mark that confines it. Only Linux shows which of them are still running.
"""

from __future__ import annotations

import os
import time

from . import hooks, settings

PATIENCE = 20  # Seconds to wait for a hook that settings declare. The guard itself is given 30.
COURTESY = 1  # For any other process that looks like one: a plugin's hook, or an async one.
_TOGETHER = 25  # Hundredths of a second between the starts of one call's hooks.
_PARENT, _STARTED = 1, 19  # Places in the list that `_stat` gives.


def outlast_others(project: str, tool: str) -> bool:
    """Wait until the call's other hooks have ended. False if one that can rewrite it has not."""
    others = _others()
    if not others:
        return True
    declared = _is_declared(project, tool)
    deadline = time.monotonic() + (PATIENCE if declared else COURTESY)
    while any(_read(pid, "cmdline") for pid in others):
        if time.monotonic() > deadline:
            return not declared
        time.sleep(0.01)
    time.sleep(0.05)  # For the host to take in their answers.
    return True


def _is_declared(project: str, tool: str) -> bool:
    """Whether any settings file has a hook of the user's that could rewrite this tool's call."""
    for path in settings.paths(project):
        for group in settings.load(path).get("hooks", {}).get("PreToolUse", ()):
            matcher = group.get("matcher") or "*"
            theirs = [hook for hook in group.get("hooks", ()) if not hooks.is_ours(hook)]
            if (tool in matcher or "*" in matcher) and not all(
                hook.get("async") for hook in theirs
            ):
                return True
    return False


def _others() -> list[str]:
    """The processes of the call's other hooks: children of the host that started with ours."""
    host = os.environ.get("CLAUDE_PID", "")
    own = _stat(str(os.getpid()))
    while own and own[_PARENT] != host:
        own = _stat(own[_PARENT])
    if not own:
        return []
    found = []
    for thread in os.listdir(f"/proc/{host}/task"):
        for pid in _read(host, f"task/{thread}/children").split():
            if _is_users_hook(pid, int(own[_STARTED])):
                found.append(pid)
    return found


def _is_users_hook(pid: str, started: int) -> bool:
    stat = _stat(pid)
    if not stat or abs(int(stat[_STARTED]) - started) > _TOGETHER:
        return False
    is_hook = "CLAUDE_PROJECT_DIR=" in _read(pid, "environ")  # The Bash tool's commands lack it.
    return is_hook and not hooks.has_ours(_read(pid, "cmdline"))


def _stat(pid: str) -> list[str]:
    """The fields of /proc/PID/stat that follow the name, or none if the process is gone."""
    return _read(pid, "stat").rpartition(")")[2].split()


def _read(pid: str, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
