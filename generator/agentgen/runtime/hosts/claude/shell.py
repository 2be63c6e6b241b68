"""Gets a Claude Code command into the read-only shell with the user's own rules intact.

The host judges those rules on the command as a hook rewrote it, so a wrapper would lose them.
The hook only adds a comment. A script that the host runs before each command sees the comment,
and starts the shell again, confined. The script outlives `/cd` and `--resume`, so it names no
project: the comment has the sandbox spec.
"""

from __future__ import annotations

import os

from ...guard import confine, system
from . import user_folder

# With this variable, the pool tells hook.sh that a hook of its own prepares the session.
PREPARED = "AGENTGEN_SESSION_IS_PREPARED"

_MARK = "# agentgen sandbox for "
_SIGNATURE = "# agentgen: sandboxes the commands that its guard has marked.\n"
# Set in the confined shell and never exported, so that a host started from there is guarded anew.
_INSIDE = "agentgen_confined"
_SCRIPT = '"${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}"'


def _restart() -> str:
    import shlex  # It is slow to import, and `run` has no need of it.

    command = shlex.join(system.own_command("claude-shell"))
    return f'[ -n "${{{_INSIDE}-}}" ] || {{ exec {command} "$0" {_SCRIPT}; exit 126; }}'


def setup_script() -> str:
    # This script is part of the text that it searches, so it spells the mark in two pieces.
    mark = f"'{_MARK[:5]}''{_MARK[5:]}'"
    return f"{_SIGNATURE}case {_SCRIPT} in *{mark}[a-z0-9]*) {_restart()};; esac"


def install_script(path: str, scope: str) -> None:
    """Add the setup script to the session's environment file at `path`.

    A resumed session still has the previous script, whose runtime may have been moved or deleted.
    """
    before, _, rest = os.fsdecode(system.read(path)).partition(_SIGNATURE)
    after = rest.partition(";; esac\n")[2]
    with open(path, "wb") as file:
        file.write(os.fsencode(f"{before}{after}{setup_script()}\n{sign(scope)}"))


def setup_command() -> str:
    """A SessionStart hook that adds the script with no Python."""
    import shlex

    # A host that one of the session's commands starts must prepare itself.
    script = f"{setup_script()}\nunset {PREPARED}\n"
    return f'printf %s {shlex.quote(script)} >> "$CLAUDE_ENV_FILE"'


def marked(command: str, owner: str, session: str, spec: str) -> str:
    """If the set-up never ran, the command does its work itself, at the price of a prompt."""
    owner = "".join(char for char in owner.lower() if char.isascii() and char.isalnum()) or "agent"
    restart = "" if _is_set_up(session) else f"{_restart()}\n"
    return f"{_MARK}{owner} {spec}\n{restart}{command}"


def _is_set_up(session: str) -> bool:
    if os.environ.get("CLAUDE_CODE_SHELL_PREFIX"):
        return False  # The script may then run where it cannot see the command.
    return is_in_script(_SIGNATURE, session)


def sign(scope: str) -> str:
    """A line by which the pool knows that the guard runs in a session."""
    return f"# agentgen: the {scope} guard has started.\n"


def is_in_script(text: str, session: str, since: float = 0.0) -> bool:
    """Whether a SessionStart hook has put the text in the session's script, after a given time."""
    folder = os.path.join(user_folder(), "session-env", session)
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.startswith("sessionstart-hook-"):
            with open(os.path.join(folder, name), "rb") as file:
                if text.encode() in file.read() and os.fstat(file.fileno()).st_mtime >= since:
                    return True
    return False


def unmarked(command: str) -> str:
    """A command as the agent wrote it."""
    if not command.startswith(_MARK):
        return command
    rest = command.partition("\n")[2]
    return rest.partition("\n")[2] if rest.startswith(f'[ -n "${{{_INSIDE}-}}" ]') else rest


def run(shell: str, script: str) -> int:
    if _MARK not in script:
        return system.not_run("it needs bash or zsh, started with -c")
    owner, _, spec = script.partition(_MARK)[2].partition("\n")[0].partition(" ")
    owner = "".join(filter(str.isalnum, owner[:64]))
    return confine.run(confine.method(), owner, spec, [shell, "-c", f"{_INSIDE}=1; {script}"])
