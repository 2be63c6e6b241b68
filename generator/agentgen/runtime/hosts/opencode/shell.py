"""The shell that OpenCode is told to use. It confines a command when the plugin asks it to.

Wrapping the command itself would hide it from the user's own rules. The script needs nothing of
agentgen's for any other command, so that a broken runtime leaves other agents alone.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import zlib

from ...guard import system

_NOT_FOR_TOOLS = ("fish", "nu")  # OpenCode gives these to the user, and bash to agents.


def install(configured: str | None) -> str:
    """Write the script for the shell that the host would have chosen, and return its path."""
    default = "/bin/zsh" if sys.platform == "darwin" else shutil.which("bash") or "/bin/sh"
    wanted = configured or os.environ.get("SHELL")
    users = (wanted and shutil.which(wanted)) or default
    # The host goes by a shell's name. Under an unknown one it passes only `-c COMMAND`.
    name, tools = os.path.basename(users), users
    if name in _NOT_FOR_TOOLS:
        name, tools = "shell", default
    confine = shlex.join(system.own_command("confine"))
    script = f"""#!/bin/sh
# Written by agentgen whenever OpenCode starts.
case ${{AGENTGEN_CALL-}} in
'') exec {shlex.quote(users)} "$@";;
writable) exec {shlex.quote(tools)} "$@";;
esac
# The variable has two words: the session id and the sandbox spec.
set -- $AGENTGEN_CALL {shlex.quote(tools)} "$@"
export AGENTGEN_CALL=writable
exec {confine} "$@"
"""
    # Not in the cache: emptying that would take every agent's shell away in mid-session.
    shells = os.path.join(system.user_folder("XDG_STATE_HOME", "~/.local/state"), "shells")
    path = os.path.join(shells, f"{zlib.crc32(os.fsencode(script)):08x}", name)
    system.write(path, script, 0o700)
    return path
