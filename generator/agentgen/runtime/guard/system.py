"""Small jobs that the read-only shell's modules share.

They run before every command, so they do without `subprocess`, which takes as long to import as
Python takes to start.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

RUNTIME = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
NOT_RUN = 126
SIGKILL = 9
# Python ignores SIGPIPE and SIGXFSZ, and a child would inherit that.
IGNORED_SIGNALS = (13, 25)


def own_command(*arguments: str) -> list[str]:
    return [sys.executable, "-I", "-S", os.path.join(RUNTIME, "main.py"), "guard", *arguments]


def user_folder(variable: str, default: str) -> str:
    """agentgen's folder under one of the XDG base folders."""
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "agentgen")


def words(command: str) -> list[str]:
    """Roughly the words of a shell command, which is enough to see which paths it mentions."""
    return command.translate({ord(char): " " for char in "\"'`;&|()<>=,"}).split()


def tell(message: str) -> None:
    """Add a line to the command's output, where the agent reads it."""
    print(f"agentgen: {message}", file=sys.stderr, flush=True)


def not_run(why: object) -> int:
    tell(f"the command was not run, since the read-only shell failed to start: {why}")
    return NOT_RUN


def fork(job: Callable[[], int]) -> int:
    """Start a child process that does `job` and exits with its result. Return the child's id."""
    pid = os.fork()
    if pid:
        return pid
    code = NOT_RUN
    try:
        code = job()
    except Exception as error:
        not_run(error)
    finally:
        os._exit(code)


def exit_code(status: int) -> int:
    """The exit code in a wait status, as a shell would report it."""
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def wait(pid: int) -> int:
    return exit_code(os.waitpid(pid, 0)[1])


def write(path: str, content: str | bytes, mode: int = 0o600) -> None:
    """Replace a file in one step, since other sessions may be reading it."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{path}.{os.getpid()}"
    with open(temporary, "wb") as file:
        file.write(os.fsencode(content))
    os.chmod(temporary, mode)
    os.replace(temporary, path)


def read(path: str) -> bytes:
    """A file's content, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def remove(path: str) -> None:
    """Remove a file or a whole folder. Links are never followed.

    `shutil.rmtree` stops at a read-only folder, and every overlay leaves one behind.
    """
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)
