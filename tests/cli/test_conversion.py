"""`generate` converts the projects of releases that committed the runtime."""

import json
from pathlib import Path

import pytest

from guard.support import Claude, Session
from harness.machine import Machine, read_tree
from harness.release import COMMITS, install_release
from pool.support import qa_beside_a_builder, status

LOCAL = ".claude/settings.local.json"


@pytest.mark.parametrize("version", COMMITS)
def test_converted_project_equals_new_project_and_old_release_stops(machine, cli, version):
    release = install_release(machine, version)
    release("init", check=True)
    machine.run("python3", ".agentgen/runtime/main.py", "pool", "--help", check=True)  # Bytecode.
    assert cli("check")[0] == 1
    assert cli("generate")[0] == 0

    converted = read_tree(machine.project)
    fresh = Machine(machine.home / "fresh")
    fresh.write({path: data for path, data in converted.items() if path.startswith("agent")})
    fresh.agentgen("generate", check=True)
    assert converted == read_tree(fresh.project)
    assert not (machine.project / ".agentgen/runtime").exists()
    assert "agentgen" not in machine.read(".git/info/exclude")
    assert release("generate").returncode == 1
    assert read_tree(machine.project) == converted


def test_conversion_keeps_edited_runtime_file(machine, cli):
    install_release(machine, "0.2.0")("init", check=True)
    path = ".agentgen/runtime/rules.py"
    machine.write({path: machine.read(path) + "# Mine.\n"})
    before = read_tree(machine.project)
    code, output = cli("generate")
    assert code == 1 and output.startswith(f"{path}:1: error conflict")
    assert read_tree(machine.project) == before


def test_conversion_keeps_users_local_settings_and_keeps_them_ignored(machine, cli):
    own = '{\n  "permissions": {"allow": ["Bash(ls)"]}\n}\n'
    machine.write({LOCAL: own})
    install_release(machine, "0.2.0")("init", check=True)
    assert "agentgen" in machine.read(LOCAL)
    assert cli("generate")[0] == 0
    assert machine.read(LOCAL) == own
    assert machine.run("git", "check-ignore", LOCAL).returncode == 0


@pytest.mark.parametrize("neighbour", ["package", "worktree"])
def test_local_hooks_stay_until_last_neighbour_is_converted(machine, neighbour):
    release = install_release(machine, "0.2.0")
    machine.write({"a/package.json": "{}\n", "b/package.json": "{}\n"})
    first, second = machine.project / "a", machine.project / "b"
    release("init", cwd=first, check=True)
    machine.commit()
    if neighbour == "package":
        release("init", cwd=second, check=True)
    else:
        machine.run("git", "worktree", "add", "../linked", check=True)
        second = machine.project.parent / "linked/a"
    before = machine.read(LOCAL)
    machine.agentgen("generate", cwd=first, check=True)
    assert machine.read(LOCAL) == before
    machine.agentgen("generate", cwd=second, check=True)
    assert not (machine.project / LOCAL).exists()


def test_global_conversion_removes_runtime(machine, cli):
    install_release(machine, "0.2.0")("init", "--global", check=True)
    assert [cli("generate", "--global")[0], cli("check", "--global")[0]] == [0, 0]
    assert not list(machine.home.glob(".c*/**/agentgen/runtime"))
    assert list(json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]) == [
        "PreToolUse"
    ]


@pytest.mark.parametrize(
    ("version", "state"),
    [
        ("0.1.0", "unconverted"),
        ("0.2.0", "unconverted"),
        ("0.2.0", "old local hooks"),
        ("0.2.0", "old local hooks, not installed"),
    ],
)
def test_qa_is_guarded_midway_through_upgrade(machine, model, version, state):
    """A user has installed but not converted, or has pulled a teammate's conversion."""
    install_release(machine, version)("init", check=True)
    if state == "unconverted":
        machine.agentgen("install", check=True)
    else:
        local_settings = machine.read(LOCAL)
        machine.agentgen("generate", check=True)
        machine.write({LOCAL: local_settings})
    if "not installed" in state:
        machine.agentgen("uninstall", check=True)
    main = [Claude.agent("qa", "qa"), Claude.agent("builder", "builder"), Claude.bash("touch by-m")]
    jobs = {name: [Claude.bash(f"touch by-{name}")] for name in ("qa", "builder")}
    session = Session(model, main=main, **jobs)
    Claude.run(machine, "main")
    assert sorted(path.name for path in machine.project.glob("by-*")) == ["by-builder", "by-m"]
    expected = "agentgen install" if "not installed" in state else "discarded: by-qa"
    assert expected in session.results("qa")[0]


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("host_name", ["claude", "opencode"])
def test_stored_run_resumes_guarded_after_conversion(machine, model, host_name, is_committed):
    """The run's branch has the files of 0.2.0, and borrows only uncommitted conversions."""
    release = install_release(machine, "0.2.0")
    release("init", check=True)
    qa_beside_a_builder(machine, model)
    machine.commit()
    workers = model.script
    model.script = lambda request: "POOL_RESULT: failed: later"
    options = ("--host", host_name, "--allow", "Bash", "--isolation", "worktree", "--retries", "0")
    assert release("pool", "run", "tasks.json", *options).returncode == 1

    machine.agentgen("generate", check=True)
    if is_committed:
        machine.commit()
    model.script = workers
    machine.agentgen("pool", "resume", "--retry-failed", check=True)
    result = status(machine)
    assert "it-2-ran" in Path(result["tasks"][0]["answer"]).read_text()
    assert [task["changed"] for task in result["tasks"]] == [[], ["by-builder.txt"]]
