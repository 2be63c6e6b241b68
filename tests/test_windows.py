"""A teammate on Windows: its Python under Wine, and the real Claude Code with PowerShell hooks."""

import json
import shutil

import pytest

from guard.support import MAIN, Claude, Session, definition, generate
from harness import samples
from harness.machine import Machine, read_tree
from harness.windows import PWSH, Windows, needs_windows, windows_path

pytestmark = needs_windows

FRONT = definition(
    tools="Read, Grep, Edit(frontend/**), Write", deny="Read(secrets/**), Read(*.key)"
)
SOURCES = {
    "agents/team/base-front.md": FRONT,
    "agents/base-검토.md": definition(tools="Read, Bash(git diff *)"),
    "agents/base-made.md": definition(tools="Read", template=True)
    + '{% include "docs/rules.md" %}',
    "docs/rules.md": "Naïve rules for {{ host }}.\r\n",
    ".claude/settings.json": '{\r\n  "model": "haiku"\r\n}\r\n',
    ".claude/agents/team/mine.md": samples.claude("tools: Read, Bash(ls *)"),
    "opencode.json": '{"agent": {"j": {"description": "d", "prompt": "{file:./docs/rules.md}"}}}',
}


@pytest.fixture
def windows(machine):
    return Windows(machine)


def test_every_command_gives_the_same_bytes(machine, windows):
    linux = Machine(machine.home / "linux")
    for each in (machine, linux):
        each.write(SOURCES)
    for command in (
        "init",
        "check",
        "validate",
        "validate .claude/agents/team docs/../agents --format json",
        "import",
        "generate",
        "new team/docs",
        "generate --dry-run",
        "remove",
    ):
        there, here = windows.agentgen(*command.split()), linux.agentgen(*command.split())
        assert (there.returncode, there.stderr) == (here.returncode, here.stderr), command
        assert read_tree(machine.project) == read_tree(linux.project), command
        # Only on Windows does `init` add that the read-only shell needs WSL.
        assert there.stdout == here.stdout or (command == "init" and "WSL" in there.stdout)


def test_audit_differs_only_in_the_read_only_shell(machine, windows):
    machine.write(SOURCES)
    machine.agentgen("init", check=True)
    before = read_tree(machine.project)
    assert "up to date" in windows.agentgen("generate", check=True).stdout
    assert read_tree(machine.project) == before
    audits = (each.agentgen("audit", "--json", check=True).stdout for each in (windows, machine))
    there, here = (json.loads(text)["agents"] for text in audits)
    for rows in (there, here):
        confined = [row for row in rows if row["abilities"]["shell"]["access"] == "read-only"]
        reasons = [row["abilities"].pop("shell")["why"] for row in confined]
        assert {"WSL" in why for why in reasons} == {rows is there}
    assert there == here


def test_what_cannot_run_names_wsl(machine, windows):
    machine.agentgen("init", check=True)
    machine.write({"tasks.json": '{"tasks": [{"id": "a", "prompt": "Go."}]}'})
    windows.agentgen("validate", "tasks.json", check=True)
    for done in (
        windows.agentgen("pool", "run", "tasks.json"),
        windows.python("-I", "-S", windows_path(MAIN), "pool", "start", "claude"),
    ):
        assert done.returncode == 2 and "WSL" in done.stderr, done.stderr
    assert "WSL" in windows.agentgen("doctor").stdout
    for tool in ("Bash", "PowerShell"):
        answer = ask_guard(windows, "qa", tool, {"command": "ls"})
        assert answer.get("permissionDecision") == "deny"
    assert "WSL" in ask_guard(windows, "qa", "Bash", {"command": "ls"})["permissionDecisionReason"]


def test_a_template_that_never_ends_is_stopped(machine, windows):
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    machine.write({"agents/base-x.md": definition(tools="Read", template=True) + loop})
    assert "it runs for over" in windows.agentgen("generate").stdout


def ask_guard(windows, agent, tool, given, **more):
    root = windows_path(windows.machine.project)
    event = {"hook_event_name": "PreToolUse", "agent_type": agent, "session_id": "s", "cwd": root}
    event |= {"tool_name": tool, "tool_input": given, **more}
    guard = ("-I", "-S", windows_path(MAIN), "guard", "claude")
    env = {"CLAUDE_PROJECT_DIR": root}
    done = windows.python(*guard, stdin=json.dumps(event), env=env, check=True)
    return json.loads(done.stdout).get("hookSpecificOutput", {})


def test_path_rules_hold_however_a_path_is_spelt(machine, windows):
    generate(machine, front=FRONT)
    machine.write({"secrets/token": "", "src/a.key": "", "src/a.py": "", "frontend/a": ""})
    root = windows_path(machine.project)
    calls = {
        ("Read", rf"{root}\src\a.py"): None,
        ("Read", rf"{root}\secrets\token"): "deny",
        ("Read", rf"{root.lower()}/SECRETS/Token"): "deny",
        ("Read", rf"\\?\{root}\secrets\token"): "deny",
        ("Read", r"src\..\secrets.\token"): "deny",
        ("Read", r"src\a.key::$DATA"): "deny",
        ("Read", f"/z{machine.project}/secrets/token"): "deny",
        ("Read", r"C:\elsewhere\b.key"): "deny",
        ("Write", rf"{root}\frontend\new\b"): None,
        ("Write", r"Frontend\a"): None,
        ("Write", rf"{root}\frontend\..\src\a.py"): "deny",
        ("Write", r"C:\frontend\a"): "deny",
    }
    for (tool, path), expected in calls.items():
        answer = ask_guard(windows, "front", tool, {"file_path": path})
        assert answer.get("permissionDecision") == expected, path

    found = {
        "filenames": [],
        "content": f"src\\a.py:1:x\nsrc\\a.key:1:x\n{root}\\secrets\\token:1:x",
    }
    search = {"hook_event_name": "PostToolUse", "tool_response": found}
    shown = ask_guard(windows, "front", "Grep", {"pattern": "x"}, **search)["updatedToolOutput"]
    assert shown["content"] == "src\\a.py:1:x"


def use_powershell(machine):
    """Have the real host run our hooks in PowerShell, as it does on Windows without Git Bash."""
    machine.env["PATH"] += f":{PWSH.parent}"
    plugin = machine.home / ".claude/skills/agentgen-guard"
    for path in (machine.project / ".claude/settings.json", plugin / "hooks/hooks.json"):
        path.write_text(path.read_text().replace('"type": ', '"shell": "powershell", "type": '))
    for path in (machine.project / ".claude/agents").iterdir():
        entry = "    - type: command\n"
        path.write_text(path.read_text().replace(entry, f"{entry}      shell: powershell\n"))
    for path in (machine.project / ".claude/agentgen/hook.sh", plugin / "hook.sh"):
        path.write_text(f"exit 2\n{path.read_text()}")


@pytest.mark.parametrize(("is_trusted", "directory"), [(False, "sub [1]"), (True, "sub 1")])
def test_under_powershell_path_rules_hold_and_everyone_else_works(
    machine, model, is_trusted, directory
):
    front = definition(tools="Read, Edit(화면/**), Write")
    generate(machine, front=front, builder=definition(tools="all"))
    use_powershell(machine)
    machine.write({f"{directory}/keep": ""})
    if is_trusted:
        machine.trust()
    root = machine.project
    session = Session(
        model,
        main=[Claude.agent(name, name) for name in ("front", "builder")] + [Claude.write("main")],
        front=[Claude.write(root / "화면/a"), Claude.write(root / "backend/a")],
        builder=[Claude.write("builder")],
    )
    Claude.run(machine, "main", "--add-dir", root, cwd=root / directory)
    assert "is not granted to front" in session.results("front")[1]
    assert "agentgen enforces these limits" in session.last("front").text
    assert (root / "화면/a").exists() and not (root / "backend").exists()
    assert (root / directory / "main").exists() and (root / directory / "builder").exists()


@pytest.mark.parametrize("missing", ["policy", "runtime", "installation"])
def test_under_powershell_a_missing_guard_refuses_a_guarded_agent(machine, model, missing):
    generate(machine, front=FRONT, builder=definition(tools="all"))
    use_powershell(machine)
    shutil.rmtree(machine.project / ".agentgen" if missing == "policy" else machine.runtime)
    if missing == "installation":
        shutil.rmtree(machine.home / ".claude/skills")
    main = [Claude.agent("front", "front"), Claude.agent("builder", "builder")]
    jobs = {name: [Claude.write(f"frontend/by-{name}")] for name in ("front", "builder")}
    session = Session(model, main=[*main, Claude.write("frontend/by-main")], **jobs)
    Claude.run(machine, "main")
    assert len(session.results("front")) == 1
    written = {path.name for path in machine.project.glob("frontend/*")}
    assert written == {"by-main", "by-builder"}
    assert missing != "installation" or "agentgen install" in session.results("front")[0]


def test_host_runs_powershell_hooks_with_execution_policy_bypass(machine, model):
    """The hooks run script files, which the default policy of Windows would reject."""
    generate(machine, front=FRONT)
    use_powershell(machine)
    (machine.bin / "pwsh").write_text('#!/bin/sh\necho "$@" >"$HOME/arguments"\n')
    (machine.bin / "pwsh").chmod(0o755)
    machine.claude("hello")
    assert "-ExecutionPolicy Bypass" in (machine.home / "arguments").read_text()
