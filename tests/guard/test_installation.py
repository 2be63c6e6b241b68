"""The per-user installation on the real hosts."""

import json
import os
import shlex
import shutil

import pytest

from guard.support import Claude, Copilot, Session, definition, generate, prepared
from harness.checkout import copy_checkout
from harness.machine import Machine, read_tree, write_tree
from harness.screen import Screen

QA = definition(tools="Read, Bash")
BUILDER = definition(tools="all")


def run_all_agents(machine, model, host, *arguments, **options):
    """Return qa's last request, after checking that everyone but qa could write."""
    main = [host.agent("qa", "qa"), host.agent("builder", "builder"), host.bash("touch by-main")]
    jobs = {name: [host.bash(f"touch by-{name}")] for name in ("qa", "builder")}
    Session(model, main=main, **jobs)
    host.run(machine, "main", *arguments, **options)
    written = sorted(machine.project.rglob("by-*"))
    assert [path.name for path in written] == ["by-builder", "by-main"]
    for path in written:
        path.unlink()
    return [request for request in model.requests if "job:qa." in request.prompt][-1]


def test_second_users_clone_denies_qa_until_install(machine, model, host):
    author = Machine(machine.home.parent / "author")
    source = "git+https://example.com/a'b$(touch by-source)"
    author.write({"agentgen.toml": f'hosts = ["{host.name}"]\nsource = "{source}"\n'})
    generate(author, qa=QA, builder=BUILDER)
    author.commit()
    (machine.project / "agentgen.toml").unlink(missing_ok=True)
    machine.run("git", "pull", "--quiet", author.project, "main", check=True)
    shutil.rmtree(author.home.parent)

    request = run_all_agents(machine, model, host)
    message = request.system + "".join(request.results)
    assert "agentgen install" in message
    assert host is Copilot or "$(touch by-source)" in message
    machine.agentgen("install", check=True)
    assert "discarded: by-qa" in run_all_agents(machine, model, host).results[0]
    assert machine.run("git", "status", "--porcelain").stdout == ""


def test_guard_runs_from_xdg_data_home(machine, model, host):
    machine.env["XDG_DATA_HOME"] = str(machine.home / "my $data")
    machine.env["CLAUDE_CONFIG_DIR"] = str(machine.home / "my $config")
    generate(machine, qa=QA, builder=BUILDER)
    assert not machine.launcher.exists()
    assert "discarded: by-qa" in run_all_agents(machine, model, host).results[0]


def test_guarded_agent_cannot_change_installation(machine, model, host):
    generate(machine, x=definition(tools="Bash, Write", shell="read-only"))
    machine.agentgen("install", check=True)
    directories = (machine.launcher.parent, machine.home / ".claude/skills/agentgen-guard")
    calls = []
    for directory in directories:
        # Claude Code itself asks about a plain `touch` in its own directory.
        command = shlex.join(["sh", "-c", ': >"$0"', str(directory / "by-shell")])
        calls += [host.write(directory / "by-write"), host.bash(command)]
    if host.name == "opencode":
        host.configure(machine, permission={"external_directory": "allow"})
    session = Session(model, x=calls)
    host.run(machine, "x", "--agent", "x")
    assert not list(machine.home.rglob("by-*"))
    assert all("agentgen: " in result for result in session.results("x")[::2])
    for result in session.results("x")[1::2]:
        assert "Read-only file system" in result


@pytest.mark.parametrize("start_directory", [".", "sub"])
def test_marketplace_plugin_alone_serves_generated_project(machine, model, start_directory):
    generate(machine, qa=QA, builder=BUILDER)
    machine.agentgen("uninstall", check=True)
    machine.write({"sub/keep": ""})
    machine.run("claude", "plugin", "marketplace", "add", copy_checkout(machine), check=True)
    machine.run("claude", "plugin", "install", "agentgen@agentgen", check=True)
    machine.trust()
    cwd = machine.project / start_directory
    request = run_all_agents(machine, model, Claude, cwd=cwd)
    assert "discarded: " in request.results[0]
    report = json.loads(machine.agentgen("audit", "--json", cwd=cwd, check=True).stdout)
    [row] = [row for row in report["agents"] if (row["agent"], row["host"]) == ("qa", "claude")]
    assert row["abilities"]["shell"]["enforced_by"] == "os"


def test_guard_runs_once_per_call_with_both_plugins(machine, model):
    generate(machine, qa=QA, builder=BUILDER)
    machine.trust()
    installed_runtime = machine.runtime
    # The delay keeps the first hook alive until the others have started, even under load.
    wrapper = machine.home / "bin/python3"
    script = """#!/bin/sh
[ "$5" = claude ] || exec "$REAL_PYTHON" "$@"
event=$(cat); printf '%s\\n' "$event" >>"$HOME/events"; sleep 2
printf %s "$event" | "$REAL_PYTHON" "$@"
"""
    write_tree(wrapper.parent, {wrapper.name: script})
    wrapper.chmod(0o755)
    machine.env["REAL_PYTHON"] = str(machine.bin / "python3")
    machine.env["PATH"] = f"{wrapper.parent}:{machine.env['PATH']}"
    request = run_all_agents(machine, model, Claude, "--plugin-dir", copy_checkout(machine))
    assert "discarded: by-qa" in request.results[0]
    events = [json.loads(line) for line in (machine.home / "events").read_text().splitlines()]
    assert [(e["hook_event_name"], e["agent_type"]) for e in events if "agent_type" in e] == [
        ("SubagentStart", "qa"),
        ("PreToolUse", "qa"),
    ]
    assert machine.runtime == installed_runtime
    assert os.listdir(machine.launcher.with_name("locks")) == []


def test_lock_of_dead_process_does_not_skip_guard(machine):
    generate(machine, x=definition(tools="Bash(ls)", shell="writable"))
    event = {"session_id": "s", "cwd": str(machine.project), "agent_type": "x"}
    event |= {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
    event |= {"tool_input": {"command": "rm a"}, "tool_use_id": "t"}
    lock = machine.launcher.with_name("locks") / "s--t"

    def run_hook(owner):
        lock.write_text(f"{owner}\n")
        script = machine.runtime / "hosts/claude/hook.sh"
        return machine.run("sh", script, stdin=json.dumps(event, separators=(",", ":"))).stdout

    assert run_hook(os.getpid()) == ""
    assert '"deny"' in run_hook(machine.run("sh", "-c", "echo $$").stdout.strip())


def test_user_plugin_executes_no_project_code(machine, model):
    generate(machine, qa=QA, builder=BUILDER)
    machine.write({".claude/settings.json": "{}", ".claude/agentgen/hook.sh": "touch ~/by-script"})
    assert "discarded: by-qa" in run_all_agents(machine, model, Claude).results[0]
    assert not (machine.home / "by-script").exists()


@pytest.mark.parametrize("name", ["a b", "$(touch by-name)`touch by-name`"])
def test_package_name_stays_text_in_agents_hook(machine, model, name):
    package = machine.project / name
    sources = {"agentgen.toml": "", "agents/base-qa.md": QA, "agents/base-builder.md": BUILDER}
    write_tree(package, sources)
    machine.agentgen("generate", cwd=package, check=True)
    machine.trust()
    assert "discarded: " in run_all_agents(machine, model, Claude, cwd=package).results[0]


def test_global_agent_is_denied_after_uninstall(machine, model):
    generate(machine, "--global", qa=QA, builder=BUILDER)
    assert "discarded: by-qa" in run_all_agents(machine, model, Claude).results[0]
    machine.agentgen("uninstall", check=True)
    assert "agentgen install" in run_all_agents(machine, model, Claude).results[0]


def test_unguarded_teammate_works_without_installation(machine, model):
    generate(machine, qa=QA, builder=BUILDER)
    machine.agentgen("uninstall", check=True)
    machine.trust()
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    main = [Claude.agent("qa", "tester", name="tester"), Claude.agent("builder", "b", name="qa")]
    jobs = {"tester": [Claude.bash("touch by-tester")], "b": [Claude.bash("touch by-builder")]}
    session = Session(model, main=main, **jobs)
    argv = ("claude", "--permission-mode", "acceptEdits", "--", "job:main.")
    with Screen(machine, *argv, env={"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}) as screen:
        screen.wait(lambda: all(session.has_results(job, 1) for job in jobs))
    assert "agentgen install" in session.results("tester")[0]
    assert [path.name for path in machine.project.glob("by-*")] == ["by-builder"]


def test_cd_into_project_keeps_main_conversation(machine, model):
    """CLAUDE_PROJECT_DIR does not follow /cd, so the project's hook would not find its script."""
    generate(machine, qa=QA)
    other = Machine(machine.home / "other").project
    machine.trust(other)
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    main = [Claude.bash("touch by-main"), Claude.agent("qa", "qa")]
    session = Session(model, main=main, qa=[Claude.bash("touch by-qa")])
    with Screen(machine, "claude", "--permission-mode", "acceptEdits", cwd=other) as screen:
        screen.wait("Claude Code")
        screen.enter("/cd ../../../project", lambda: "Moved to" in screen.text())
        screen.enter("job:main.", lambda: session.has_results("main", 2))
    assert [path.name for path in machine.project.glob("by-*")] == ["by-main"]


def test_copilot_needs_no_path_permission_for_installation(machine, model):
    prepared(Copilot, machine)
    generate(machine, qa=QA)
    session = Session(model, main=[Copilot.agent("qa", "qa")], qa=[Copilot.bash("touch made")])
    machine.copilot("job:main.", "--allow-all-tools")
    assert "discarded: made" in session.results("qa")[0]


def test_upgrade_does_not_disturb_open_session(machine, model, host):
    generate(machine, qa=QA)
    previous = machine.runtime

    def upgrade():
        checkout = copy_checkout(machine)
        for name in ("agents", "commands", "templates"):
            (checkout / name).rename(checkout / "generator/agentgen" / name)
        write_tree(checkout, {"generator/agentgen/__init__.py": '__version__ = "9.0.0"\n'})
        machine.agentgen("install", env={"PYTHONPATH": str(checkout / "generator")}, check=True)
        return host.bash("touch second")

    session = Session(model, qa=[host.bash("touch first"), upgrade])
    before = read_tree(machine.project)
    host.run(machine, "qa", "--agent", "qa")
    assert machine.runtime != previous
    assert "discarded: second" in session.results("qa")[1]
    assert {"first", "second"}.isdisjoint(read_tree(machine.project).keys() - before.keys())


def test_non_root_user_installs_and_qa_is_confined(machine, model):
    run = machine.run
    as_user = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
    machine.run = lambda *argv, **options: run(*as_user, *argv, **options)
    machine.agentgen("init", check=True)
    assert "discarded: by-qa" in run_all_agents(machine, model, Claude).results[0]
    machine.agentgen("uninstall", check=True)
    assert not machine.launcher.parent.exists()
