"""Gets a guest's command into the read-only shell with the user's own rules intact.

The guest judges those rules on the command as a hook rewrote it, so a wrapper would lose them.
The command stays as it is, below a first line that hands the whole script to `run`.
"""

from __future__ import annotations

import os

from .. import confine, system

_END = " # agentgen's read-only shell\n"


def marked(command: str, owner: str, spec: str) -> str:
    import shlex  # It is slow to import, and `run` has no need of it.

    # With this Python's own path, which is outside the project, the user would be asked about it.
    start = ["python3", *system.own_command("guest-shell", owner, spec)[1:]]
    return f'exec {shlex.join(start)} "$BASH_EXECUTION_STRING"{_END}{command}'


def unmarked(script: str) -> str:
    return script.split(_END, 1)[-1]


def run(owner: str, spec: str, script: str) -> int:
    if _END not in script:
        return system.not_run("it needs bash, started with -c")
    bash = "/bin/bash" if os.path.exists("/bin/bash") else "bash"
    argv = [bash, "--norc", "--noprofile", "-c", unmarked(script)]
    return confine.run(confine.method(), "".join(filter(str.isalnum, owner)), spec, argv)
