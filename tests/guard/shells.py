"""Runs commands in the read-only shell, with no host."""

import os
import shutil
import time

from guard.support import MAIN

LINUX_METHODS = ["namespaces", "bubblewrap", "landlock"]
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def command_line(machine, command, owner="qa", method=None, main=MAIN, prefix=(), spec=None):
    """Without `method`, the machine's best is used. With it, the method's name is the owner."""
    how = ("try", method) if method else ("confine", owner)
    guard = ("python3", "-I", "-S", main, "guard", *how, spec or machine.project)
    return [*prefix, *guard, "bash", "-c", command]


def confined(machine, command, env=None, stdin="", **how):
    return machine.run(*command_line(machine, command, **how), env=env, stdin=stdin)


def as_ordinary_user(machine):
    """Give the machine to a user other than root, and return the options to run as that user."""
    root = machine.project.parent
    options = {"main": shutil.copytree(MAIN.parent, root / "runtime") / "main.py"}
    if os.geteuid() == 0:
        (machine.bin / "python3").unlink()  # It may lie in root's home folder.
        machine.run("chown", "-R", "65534:65534", root, check=True)
        options["prefix"] = NOBODY
    return options


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
