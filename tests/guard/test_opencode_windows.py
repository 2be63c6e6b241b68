"""The requests of OpenCode's plugin, answered by Windows Python under Wine."""

import json

import pytest

from agentgen.runtime.hosts.opencode.permission import action_of, rules_for
from guard.support import MAIN, definition, generate
from harness.windows import Windows, needs_windows, windows_path

pytestmark = needs_windows

FRONT = definition(
    tools="Read, Grep, Glob, Edit(frontend/**)",
    ask="Edit(frontend/**/*.lock), Read(//c/notes/**)",
    deny="Read(secrets/**)",
)


@pytest.fixture
def ask(machine):
    windows = Windows(machine)
    root = windows_path(machine.project)
    guard = ("-I", "-S", windows_path(MAIN), "guard", "opencode", rf"{root}\.agentgen")

    def ask(**request):
        request = {"directory": root, "worktree": root, "shell": None, "wrapped": True, **request}
        done = windows.python(*guard, stdin=json.dumps(request), env={"SHELL": ""}, check=True)
        return json.loads(done.stdout)

    return ask


def test_path_rules_hold_with_drives_and_backslashes(machine, ask):
    generate(machine, front=FRONT)
    machine.write({"secrets/token": "", "src/a.py": "", "frontend/a": ""})
    root = windows_path(machine.project)
    started = ask(hook="config", agents={"front": {}}, permission={}, servers=[])
    block = started["agents"]["front"]["permission"]
    assert action_of(rules_for("edit", block), r"frontend\deep\x.lock") == "ask"

    def outcome(version, tool, path):
        arguments = {"filePath" if version == 1 else "path": path}
        call = {"tool": tool, "hostTool": tool, "arguments": arguments, "permission": block}
        answer = ask(hook="before", agent="front", version=version, **call)
        return "deny" if "refusal" in answer else answer["ask"] and "ask"

    assert outcome(1, "read", rf"{root}\src\a.py") is None
    assert outcome(1, "read", rf"{root}\secrets\token") == "deny"
    assert outcome(2, "read", f"/mnt/z{machine.project}/secrets/token") == "deny"
    assert outcome(2, "write", r"frontend\new") is None
    assert outcome(1, "write", rf"{root}\frontend\deep\x.lock") == "ask"
    assert outcome(1, "read", r"C:\notes\a") == "ask"

    def shown(tool, output):
        call = {"tool": tool, "arguments": {}, "output": output, "truncated": False}
        return ask(hook="after", agent="front", version=2, **call)["output"]

    hidden, plain = rf"{root}\secrets\token", rf"{root}\src\a.py"
    assert shown("glob", f"{hidden}\n{plain}") == plain
    found = f"Found 2 matches\n{hidden}:\n  Line 1: key\n\n{plain}:\n  Line 1: x\n"
    assert shown("grep", found) == f"Found 1 matches\n{plain}:\n  Line 1: x"


def test_a_shell_that_cannot_be_confined_or_checked_is_refused(machine, ask):
    careful = definition(tools="all", deny="Bash(git push *)")
    generate(machine, qa=definition(tools="Read, Bash"), careful=careful)
    assert ask(hook="config", agents={"qa": {}}, permission={}, servers=[])["shell"] is None

    def refusal(agent, shell=None):
        call = {"tool": "shell", "arguments": {"command": "ls"}, "shell": shell}
        return ask(hook="before", agent=agent, version=2, **call).get("refusal")

    assert "WSL" in refusal("qa")
    assert "PowerShell and cmd cannot be checked" in refusal("careful")
    assert refusal("careful", r"C:\Program Files\Git\bin\bash.exe") is None
