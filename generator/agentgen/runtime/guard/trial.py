"""Tries a method of confinement on a scratch project."""

from __future__ import annotations

import os
import subprocess
import tempfile

from . import system
from .spec import encode_spec

# It only shows that it ran in the project. Whether its writes landed is checked from outside.
_SCRIPT = """
{ echo changed >file; chmod 777 file; echo new >new; echo changed >.git/HEAD; } 2>/dev/null
cat secret 2>/dev/null
test -r file && echo ran
"""


def problem_with(name: str) -> str | None:
    with tempfile.TemporaryDirectory(prefix="agentgen-") as scratch:
        project, cache = os.path.join(scratch, "project"), os.path.join(scratch, "cache")
        env = {**os.environ, "XDG_CACHE_HOME": cache}
        for file in ("file", "secret", ".git/HEAD"):
            system.write(os.path.join(project, file), "kept")
        before = _state(project, name)
        spec = encode_spec([project], ["/secret"])
        argv = system.own_command("try", name, spec, "/bin/sh", "-c", _SCRIPT)
        try:
            done = _run_to_the_end(argv, project, env)
        except subprocess.TimeoutExpired:
            return "its self-test timed out"
        if _state(project, name) != before:
            return "a write got through"
    if done.stdout.startswith(b"kept"):
        return "a denied file was readable"
    if done.stdout != b"ran\n":
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return last.rpartition("failed to start: ")[2] or "its self-test did not run"
    return None


def _run_to_the_end(
    argv: list[str], cwd: str, env: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """The supervisor tidies its layer after the command has ended. It holds this pipe till then."""
    ended, held = os.pipe()
    with open(ended, "rb") as end:
        with open(held, "wb"):
            done = subprocess.run(
                argv, cwd=cwd, env=env, input=b"", capture_output=True, timeout=10, pass_fds=[held]
            )
        end.read()
    return done


def _state(project: str, name: str) -> dict[str, tuple[bytes, int]]:
    """The content and mode of each file. Landlock does not guard modes, as `left_open` says."""
    state = {}
    for folder, _, files in os.walk(project):
        for path in (os.path.join(folder, file) for file in files):
            state[path] = (system.read(path), 0 if name == "landlock" else os.stat(path).st_mode)
    return state
