"""On a machine where no method works, only a person can let a read-only shell's command run."""

import json

import pytest

from guard.support import (
    MAIN,
    Claude,
    OpenCode,
    OpenCode2,
    Session,
    definition,
    generate,
    no_confinement,
)
from harness.windows import Windows, needs_windows

QA = definition(tools="Read, Bash", opencode={"mode": "all"})
AUTOMATIC = {
    "claude-bypass": (Claude, "--permission-mode", "bypassPermissions"),
    "claude-auto": (Claude, "--permission-mode", "auto"),
    "claude-allow-rule": (Claude, "--permission-mode", "default", "--allowedTools", "Bash"),
    "opencode-auto": (OpenCode, "--auto"),
    "opencode2-auto": (OpenCode2, "--auto"),
}


@pytest.mark.parametrize("way", AUTOMATIC)
def test_an_automatic_yes_does_not_run_the_command(machine, model, monkeypatch, way):
    host, *flags = AUTOMATIC[way]
    generate(machine, qa=QA)
    OpenCode.configure(machine, permission={"bash": "allow"})
    if host is OpenCode2:
        machine.use_opencode_2()
    machine.env |= {"IS_SANDBOX": "1", "CLAUDE_CODE_AUTO_MODE_SERVER": "0"}
    run, prefix = machine.run, no_confinement(machine)
    monkeypatch.setattr(machine, "run", lambda *argv, **options: run(*prefix, *argv, **options))
    session = Session(model, qa=[host.bash("touch made"), host.bash("> made")])
    # Auto mode asks the model how risky a command is, in a request that has no tools.
    model.script = lambda asked: session.reply(asked) if asked.tools else "<severity>0</severity>"
    if host is Claude:
        machine.claude("job:qa.", "--agent", "qa", *flags)
    else:
        host.run(machine, "qa", "--agent", "qa", *flags)
    assert ["cannot be confined" in result for result in session.results("qa")] == [True, True]
    assert "This machine cannot confine your shell" in session.last("qa").text
    assert not (machine.project / "made").exists()


@pytest.mark.parametrize(
    ("mode", "action"),
    [("default", "ask"), ("acceptEdits", "ask"), ("bypassPermissions", "deny"), ("new", "deny")],
)
def test_claude_code_asks_only_where_a_person_answers(machine, mode, action):
    generate(machine, qa=QA)
    event = {"hook_event_name": "PreToolUse", "agent_type": "qa", "permission_mode": mode}
    event |= {"cwd": str(machine.project), "tool_name": "Bash", "tool_input": {"command": "ls"}}
    hook = ("python3", MAIN, "guard", "claude")
    done = machine.run(*no_confinement(machine), *hook, stdin=json.dumps(event), check=True)
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == action


IMPORT_ALL = """
import importlib, pkgutil
from agentgen.runtime import guard
for module in pkgutil.iter_modules(guard.__path__):
    importlib.import_module(f"{guard.__name__}.{module.name}")
print(guard.confine.method(), guard.confine.probe().fix)
"""


@needs_windows
def test_on_windows_every_module_imports_and_the_probe_names_wsl(machine):
    done = Windows(machine).python("-c", IMPORT_ALL, check=True)
    assert done.stdout.startswith("None Start the host in WSL 2")
