"""Earlier releases of agentgen, from this repository's history."""

import shlex
import subprocess
import sys

from harness.machine import REPO

COMMITS = {"0.1.0": "96ebd2f", "0.2.0": "d9214be"}


def install_release(machine, version):
    """Return a function that runs `version` on the machine. Its program is `.program`."""
    folder = machine.home / "release"
    folder.mkdir()
    parts = ("generator", "agents", "commands", "templates")
    archive = subprocess.run(
        ["git", "archive", COMMITS[version], *parts], cwd=REPO, capture_output=True
    )
    assert archive.returncode == 0, "this needs the repository's history; git fetch --unshallow"
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    for data in parts[1:]:
        (folder / data).rename(folder / "generator/agentgen" / data)
    program = folder / "agentgen"
    path, python = shlex.quote(f"{folder}/generator"), shlex.quote(sys.executable)
    start = f"PYTHONPATH={path} exec {python} -P -m agentgen"
    program.write_text(f'#!/bin/sh\n{start} "$@"\n')
    program.chmod(0o755)

    def run(*args, **options):
        return machine.run(program, *args, **options)

    run.program = program
    assert run("--version").stdout == f"agentgen {version}\n"
    return run
