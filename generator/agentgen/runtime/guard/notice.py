"""What an agent is told about its limits when it starts, so that it need not find them by trial."""

from __future__ import annotations

import os
import sys

from ..rules import ALLOW, ASK, DENY
from . import confine
from .policy import Policy

_LAYERED = (
    "Your shell cannot change the project, and git commands that write (add, commit, stash, "
    "checkout) fail. Output that git ignores, such as a build, goes to a private layer that only "
    "your later commands see: read it with the shell, and `cd` into it anew in each command. Any "
    "other change to the project is discarded when the command ends. If a command writes to or "
    "adds a source file, all that it built is discarded too, even if it undid the change. Keep "
    "scratch files in $TMPDIR or /tmp, and try edits on a copy there, built there too. Restart a "
    "background process to have it see changed files. Writes outside the project are real."
)
_READ_ONLY = (
    "Your shell cannot change the project or its git folder: such writes fail, and so does "
    "installing packages into it. The usual build and cache folders that git ignores, such as "
    "dist/ and target/, are writable at any depth. Put anything else in $TMPDIR or /tmp. Writes "
    "outside the project are real."
)
_NO_PUSH = "You cannot push. Do not change a remote repository in any other way either."
_HIDDEN_PATHS = (
    "Your shell cannot read the paths that you are refused or asked about: they look empty or give "
    "`Permission denied`. Do not read them from git's history either."
)
_FIXED_FOLDERS = (
    "Those folders are made for you, so an empty one is no sign of a build. You can empty them, "
    "but not rename them."
)
_LANDLOCK = (
    "Do not use chmod, chown or touch on the project's files, since nothing would stop them. "
    "You cannot create a file directly in a folder above the project, so prefer $TMPDIR to /tmp."
)
_NO_PROCESSES = (
    "lsof, fuser and `ss -p` show only the current command's processes, so a port or file that "
    "looks free there may be in use: ask `ps` and `ss -ltn`. sudo does not work."
)
_NO_OWNERS = (
    "Files of root and other users wrongly appear to belong to nobody. If ssh reports a bad owner "
    "for that reason, give it `-F ~/.ssh/config` or `-F none`."
)
_UNCONFINED = (
    "You must not change the project. This machine cannot confine your shell, so each command "
    "is refused unless the user approves it in person, and its writes are then real. If one is "
    "refused, work with your other tools and report that you could run nothing."
)
_LABELS = {ALLOW: "Granted", ASK: "The user is asked first", DENY: "Refused"}


def confinement(policy: Policy) -> str | None:
    """The method for the agent's read-only shell, if it has such a shell and one works."""
    return confine.method() if policy.grants.confined else None


def why_unconfined(policy: Policy, cause: str = "") -> str:
    """Why a read-only shell's command does not simply run. `cause` is the host's own, if any."""
    if sys.platform == "win32":
        cause = "On Windows that needs WSL 2, so the user has to start the host there."
    return f"{policy.name} must not change the project, but its shell cannot be confined here. " + (
        cause or "`agentgen doctor` says why, and how to mend it."
    )


def notice(policy: Policy, method: str | None) -> str:
    lines = []
    if policy.grants.confined:
        lines += _about_shell(method, policy.root) if method else [_UNCONFINED]
        if method and policy.grants.read_restrictions:
            lines.append(_HIDDEN_PATHS)
    for action, label in _LABELS.items():
        rules = [f"{name}({pattern})" for name, pattern in policy.grants.rules(action) if pattern]
        if rules:
            lines.append(f"{label}: {', '.join(rules)}.")
    if policy.grants.has_patterns("Bash"):
        lines.append("Each command of a line is checked alone, so keep lines plain.")
    return "\n".join(["agentgen enforces these limits on you.", *lines]) if lines else ""


def _about_shell(method: str, project: str) -> list[str]:
    if confine.has_layer(method, project):
        lines = [_LAYERED]
    else:
        left_open = "; ".join(confine.left_open(method, project))
        lines = [_READ_ONLY, f"Take care, since {left_open}."]
        if sys.platform == "linux":
            lines.append(_FIXED_FOLDERS)
    lines.append(_NO_PUSH)
    if method == "landlock":
        lines += [_LANDLOCK, _NO_PROCESSES]
    elif method == "sandbox-exec":
        lines.append("A tool cannot start a sandbox of its own: give swift `--disable-sandbox`.")
    elif os.geteuid() != 0:
        lines += [_NO_PROCESSES, _NO_OWNERS]
    elif method == "bubblewrap":
        lines.append(_NO_PROCESSES)
    return lines
