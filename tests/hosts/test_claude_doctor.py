"""`doctor` observes the guard's hook on the real Claude Code, with no model request."""

import json
import shlex

import pytest

from harness.machine import PROGRAMS, write_tree

HOOK_RAN = "ok      Claude Code ran the guard's hook\n"
HOOK_DID_NOT_RUN = "may not be enforced: Claude Code started without running the guard's hook"


@pytest.fixture(autouse=True)
def initialized_project(machine, model):
    machine.agentgen("init", "--host", "claude", "--no-pool", check=True)


def write_user_hook(machine, event, command):
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
    write_tree(machine.home, {".claude/settings.json": json.dumps({"hooks": hooks})})


@pytest.mark.parametrize("is_managed_only", [True, False])
def test_doctor_detects_policy_that_only_the_host_can_read(machine, model, is_managed_only):
    """A private /etc stands in for macOS managed preferences and server-managed settings."""
    etc = machine.home / "etc"
    policy = json.dumps({"allowManagedHooksOnly": is_managed_only})
    passwd = "root:x:0:0::/root:/bin/sh\n"
    write_tree(etc, {"passwd": passwd, "claude-code/managed-settings.json": policy})
    argv = ["bwrap", "--dev-bind", "/", "/", "--bind", str(etc), "/etc", str(PROGRAMS["claude"])]
    wrapper = machine.bin / "claude"
    wrapper.unlink()
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    wrapper.chmod(0o755)
    result = machine.agentgen("doctor")
    assert result.returncode == is_managed_only, result.stdout
    assert (HOOK_DID_NOT_RUN if is_managed_only else HOOK_RAN) in result.stdout
    assert model.requests == []


def test_doctor_detects_guard_that_fails_to_start(machine):
    assert HOOK_RAN in machine.agentgen("doctor").stdout
    (machine.runtime / "guard/cli.py").unlink()
    assert HOOK_DID_NOT_RUN in machine.agentgen("doctor").stdout


def test_doctor_observes_global_guard(machine):
    machine.agentgen("remove", check=True)
    machine.agentgen("init", "--global", "--host", "claude", check=True)
    assert HOOK_RAN in machine.agentgen("doctor", check=True).stdout


def test_doctor_starts_no_conversation_although_user_hook_supplies_prompt(machine, model):
    output = {"hookEventName": "SessionStart", "initialUserMessage": "hello"}
    write_user_hook(machine, "SessionStart", f"echo '{json.dumps({'hookSpecificOutput': output})}'")
    assert HOOK_RAN in machine.agentgen("doctor", check=True).stdout
    assert model.requests == []
    assert list(machine.home.glob(".claude/projects/*/*.jsonl")) == []


def test_doctor_does_not_run_setup_hook(machine):
    write_user_hook(machine, "Setup", "touch ~/setup-ran")
    output = machine.agentgen("doctor", check=True).stdout
    assert "note    the guard's hook was not tested, since " in output
    assert not (machine.home / "setup-ran").exists()
