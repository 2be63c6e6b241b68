"""This repository as someone else would get it, and a way to install from it."""

import os
import shutil
import subprocess

from harness.machine import REPO


def copy_checkout(machine):
    """A git repository of the work tree's files, committed or not."""
    copy = machine.home / "checkout"
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=REPO)
    for name in filter(None, listed.decode().split("\0")):
        if (REPO / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, copy / name)
    machine.run("sh", "-c", "git init -q && git add -A && git commit -qm x", cwd=copy, check=True)
    return copy


def installer_env():
    """What pip needs to reach a package index. Never for a process that starts a host."""
    prefixes = ("PIP_", "SSL_CERT_", "REQUESTS_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {key: value for key, value in os.environ.items() if key.upper().startswith(prefixes)}
