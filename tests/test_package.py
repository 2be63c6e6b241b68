"""The wheel, the git URL and the plugin, away from this checkout."""

import json
import shutil
import sys

import pytest

from agentgen.hosts import HOSTS
from harness.agents import start_each
from harness.checkout import copy_checkout, installer_env
from harness.machine import REPO


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(machine, kind):
    checkout, venv = copy_checkout(machine), machine.home / "venv"
    pip = {"env": installer_env(), "timeout": 600, "check": True}
    source = f"git+file://{checkout}"
    if kind == "wheel":
        machine.run(sys.executable, "-m", "build", "--outdir", "dist", cwd=checkout, **pip)
        [source] = checkout.glob("dist/*.whl")
    machine.run(sys.executable, "-m", "venv", "--without-pip", venv, check=True)
    machine.run(
        sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", source, **pip
    )
    checkout.rename(machine.home / "gone")
    machine.write({"tasks.json": '{"tasks": [{"id": "a", "prompt": "Go."}]}'})

    for command in ("init", "validate", "audit", "import", "schema", "pool plan tasks.json"):
        machine.run(venv / "bin/agentgen", *command.split(), check=True)
    machine.agentgen("check", check=True)
    shutil.rmtree(venv)
    machine.run("python3", machine.launcher, "pool", "plan", "tasks.json", check=True)
    assert "is already installed" in machine.agentgen("install", check=True).stdout


def test_the_plugin_installs_with_six_agents_and_no_raw_source(machine, model):
    checkout = copy_checkout(machine)
    for target in (checkout, checkout / ".claude-plugin/plugin.json"):
        machine.run("claude", "plugin", "validate", "--strict", target, check=True)
    machine.run("claude", "plugin", "marketplace", "add", checkout, check=True)
    machine.run("claude", "plugin", "install", "agentgen@agentgen", check=True)

    listed = machine.run("claude", "-p", "x", "--agent", "none").stderr.strip().split(", ")
    roles = ["builder", "investigator", "planner", "qa", "reviewer", "security"]
    assert [name.split("agentgen:")[1] for name in listed if "agentgen:" in name] == roles
    seen = start_each(machine, model, "claude", ["agentgen:reviewer"])
    assert seen["agentgen:reviewer"].tools == {"Read", "Glob", "Grep"}


def test_the_tested_versions_are_the_pinned_ones():
    pinned = json.loads((REPO / "tests/harness/package.json").read_text())["dependencies"]
    tested = [version for host in HOSTS.values() for version in host.TESTED_VERSIONS]
    assert sorted(pinned.values()) == sorted(tested)
