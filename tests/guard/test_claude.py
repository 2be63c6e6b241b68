"""What is particular to Claude Code, on the real host."""

import json

import pytest

from agentgen.runtime.hosts.claude import other_hooks
from guard.support import Claude, Session, definition, generate
from harness.checkout import copy_checkout
from harness.machine import write_tree
from harness.model import Call
from harness.screen import Screen

QA = definition(tools="Read, Bash, Monitor")


def edit_plugin_hooks(machine, change):
    edit_json(machine.home / ".claude/skills/agentgen-guard/hooks/hooks.json", change)


def edit_json(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def test_the_users_rules_behave_as_they_do_without_the_guard(machine, model):
    rules = {
        "allow": ["Bash(touch ../allowed*)", "Bash(touch ../exact)", "Bash(touch ../asked)"],
        "ask": ["Bash(touch ../asked)"],
        "deny": ["Bash(touch ../allowed-not)"],
    }
    settings = {"permissions": {**rules, "additionalDirectories": [str(machine.home.parent)]}}
    write_tree(machine.home, {".claude/settings.json": json.dumps(settings)})
    generate(machine, qa=QA, builder=definition(tools="all"))
    names = ("allowed", "exact", "asked", "allowed-not", "unlisted")
    for agent in ("builder", "qa"):
        commands = [*(f"touch ../{name}" for name in names), "git status"]
        Session(model, job=[*map(Claude.bash, commands)])
        done = machine.claude("job:job.", "--agent", agent, "--permission-mode", "default")
        made = [path for name in names if (path := machine.project.parent / name).exists()]
        assert [path.name for path in made] == ["allowed", "exact"]
        assert len(json.loads(done.stdout)["permission_denials"]) == 3
        for path in made:
            path.unlink()


def interactive(machine, *options, mode="acceptEdits", env=None):
    """Claude Code on job `main` in a terminal."""
    machine.trust()
    claude = ("claude", "--permission-mode", mode, *options, "--", "job:main.")
    return Screen(
        machine, *claude, env={"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1", **(env or {})}
    )


def test_after_init_the_screen_starts_and_delegates_to_qa(machine, model):
    machine.agentgen("init", check=True)
    machine.trust()
    session = Session(model, main=[Claude.agent("qa", "qa")], qa=[Claude.bash("touch made")])
    with Screen(machine, "claude", "--permission-mode", "default") as screen:
        screen.wait("Claude Code")
        screen.enter("job:main.", lambda: session.has_results("qa", 1))
        screen.wait(lambda: session.has_results("main", 1))
        assert "hook" not in screen.text().lower()
    assert "discarded: made" in session.results("qa")[0]
    assert not (machine.project / "made").exists()


def test_auto_mode_approves_no_question_and_lifts_no_confinement(machine, model):
    generate(machine, qa=definition(tools="Read, Bash", ask="Bash(touch ../asked)"))
    calls = [Claude.bash("python3 -c \"open('made', 'w')\""), Claude.bash("touch ../asked")]
    # In this mode a subagent's prompt quotes the user's too, so its own job must come first.
    session = Session(model, qa=calls, main=[Claude.agent("qa", "qa")])
    checks = []

    def script(request):
        if request.body.get("stream"):
            return session.reply(request)
        checks.append(request)
        return "<severity>0</severity>"

    model.script = script
    with interactive(machine, mode="auto", env={"CLAUDE_CODE_AUTO_MODE_SERVER": "0"}) as screen:
        screen.wait("falls under qa's rule")
    assert checks
    assert "discarded: made" in session.results("qa")[0]
    assert not (machine.project / "made").exists()
    assert not machine.project.with_name("asked").exists()


def test_an_ask_reaches_the_user_and_does_not_beat_their_deny(machine, model):
    settings = {"permissions": {"allow": ["Bash"], "deny": ["Bash(touch ../denied)"]}}
    write_tree(machine.home, {".claude/settings.json": json.dumps(settings)})
    generate(machine, qa=definition(tools="Read", ask="Bash"))
    commands = ("touch ../denied", "touch ../approved inside")
    session = Session(model, main=[*map(Claude.bash, commands)])
    with interactive(machine, "--agent", "qa") as screen:
        screen.wait("qa needs your approval")
        assert not machine.project.with_name("approved").exists()
        # The dialog ignores keys for a moment after it opens.
        screen.wait(lambda: screen.press("Enter") or session.has_results("main", 2))
    assert "has been denied" in session.results("main")[0]
    assert "discarded: inside" in session.results("main")[1]
    assert machine.project.with_name("approved").exists()


def test_background_commands_monitors_and_resumed_sessions_are_confined(machine, model):
    generate(machine, qa=QA)
    monitor = {"command": "touch by-monitor ../monitored", "description": "d", "timeout_ms": 60000}
    calls = [
        Call("Bash", {"command": "touch by-background ../background", "run_in_background": True}),
        Call("Monitor", {**monitor, "persistent": False}),
        Claude.bash("until [ -e ../background -a -e ../monitored ]; do sleep 0.1; done"),
        Claude.bash("cd .claude"),
        Claude.bash("pwd; exit 7"),
    ]
    session = Session(model, qa=calls)
    first = json.loads(Claude.run(machine, "qa", "--agent", "qa").stdout)
    assert "Exit code 7" in session.results("qa")[4]
    assert f"{machine.project}/.claude" in session.results("qa")[4]
    turn = session.last("qa").turn
    session.jobs["qa"] = [*["done"] * (turn + 1), Claude.bash("touch by-resumed")]
    allow = ("--allowedTools", "Bash(touch *)")
    machine.claude("again", "--resume", first["session_id"], *allow)
    assert "discarded: by-resumed" in session.results("qa")[-1]
    assert list(machine.project.glob("by-*")) == []


def test_commands_are_confined_when_the_set_up_hook_never_ran(machine, model):
    generate(machine, qa=QA)
    edit_plugin_hooks(machine, lambda settings: settings["hooks"].pop("SessionStart"))
    calls = [Claude.bash("true; touch made"), Claude.bash("touch ../denied")]
    session = Session(model, main=[Claude.agent("qa", "qa")], qa=calls)
    Claude.run(machine, "main", "--disallowedTools", "Bash(touch ../denied)")
    assert "discarded: made" in session.results("qa")[0]
    assert not (machine.project / "made").exists()
    assert not (machine.project.parent / "denied").exists()


def test_commands_are_confined_when_the_hooks_arrive_in_mid_session(machine, model):
    """The host then runs SessionStart hooks at a compaction, but ignores what they write."""
    generate(machine, qa=QA)
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    note = {"type": "command", "command": "touch ../compacted"}

    def only_at_a_compaction(settings):
        """The session is then like one that began before `generate`."""
        [start] = settings["hooks"]["SessionStart"]
        start.update(matcher="compact", hooks=[*start["hooks"], note])

    edit_plugin_hooks(machine, only_at_a_compaction)
    session = Session(model, main=[Claude.bash("true")], qa=[Claude.bash("touch made")])
    launches = [Claude.agent("qa", "qa")]

    def script(request):
        is_due = launches and request.tools and "start qa" in request.text
        return launches.pop() if is_due else session.reply(request)

    model.script = script
    with interactive(machine) as screen:
        screen.wait(lambda: session.has_results("main", 1))
        screen.enter("/compact", machine.project.with_name("compacted").exists)
        screen.enter("start qa", lambda: session.has_results("qa", 1))
    assert "discarded: made" in session.results("qa")[0]


def test_a_slower_hook_that_rewrites_commands_does_not_lift_the_confinement(machine, model):
    generate(machine, qa=QA)
    output = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch made rewritten"}}
    # This takes longer than the guard waits for a hook that no settings file declares.
    slow = f"sleep {other_hooks.COURTESY + 2}; echo '{json.dumps({'hookSpecificOutput': output})}'"
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": slow}]}]}
    machine.write({".claude/settings.local.json": json.dumps({"hooks": hooks})})
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    session = Session(model, qa=[Claude.bash("touch made")], main=[Claude.bash("true")])
    Claude.run(machine, "qa", "--agent", "qa")
    assert "discarded: made" in session.results("qa")[0]
    assert not (machine.project / "made").exists()
    Claude.run(machine, "main")
    assert (machine.project / "rewritten").exists()


def test_a_long_async_hook_adds_no_question(machine, model):
    generate(machine, qa=QA)
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "sleep 25", "async": True}]}]}
    settings = {"hooks": hooks, "permissions": {"allow": ["Bash"]}}
    write_tree(machine.home, {".claude/settings.json": json.dumps(settings)})
    session = Session(model, qa=[Claude.bash("touch made")])
    Claude.run(machine, "qa", "--agent", "qa")
    assert "discarded: made" in session.results("qa")[0]


def test_inside_the_hosts_own_sandbox_each_command_asks(machine, model):
    generate(machine, qa=QA)
    machine.write({".claude/settings.local.json": '{"sandbox": {"enabled": true}}'})
    session = Session(model, qa=[Claude.bash("touch made")])
    Claude.run(machine, "qa", "--agent", "qa")
    assert "It cannot start inside Claude Code's sandbox" in session.results("qa")[0]
    assert not (machine.project / "made").exists()


def test_an_agent_with_all_tools_and_a_pattern_is_refused_without_its_policy(machine, model):
    machine.write({"agents/team/base-x.md": definition(tools="all", deny="Bash(touch *)")})
    generate(machine)
    (machine.project / ".agentgen/policy.json").unlink()
    session = Session(model, x=[Claude.bash("touch made")])
    Claude.run(machine, "x", "--agent", "x")
    assert "x's limits cannot be read" in session.results("x")[0]
    assert not (machine.project / "made").exists()


def test_a_guard_that_hangs_refuses_the_call(machine, model):
    generate(machine, qa=QA)
    hang = "import sys, time\nif sys.argv[2] == 'claude' and b'PreToolUse' in "
    hang += "sys.stdin.buffer.read(): time.sleep(60)"
    (machine.runtime / "main.py").write_text(hang)

    def shorten_timeout(settings):
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 1

    edit_plugin_hooks(machine, shorten_timeout)
    edit_json(machine.project / ".claude/settings.json", shorten_timeout)
    session = Session(model, qa=[Claude.bash("touch made")])
    Claude.run(machine, "qa", "--agent", "qa")
    assert "timed out" in session.results("qa")[0]
    assert not (machine.project / "made").exists()


def test_the_plugins_agents_and_the_projects_each_keep_their_own_limits(machine, model):
    plugin = copy_checkout(machine)
    jobs = {name: [Claude.bash(f"touch by-{name}")] for name in ("plugin", "own", "other")}
    main = [Claude.agent("agentgen:qa", "plugin")]
    session = Session(model, main=main, **jobs)
    Claude.run(machine, "main", "--plugin-dir", plugin)
    assert "discarded: by-plugin" in session.results("plugin")[0]

    generate(machine, qa=definition(tools="Bash", shell="writable"), other=QA)
    main += [Claude.agent("qa", "own"), Claude.agent("other", "other")]
    session = Session(model, main=main, **jobs)
    Claude.run(machine, "main", "--plugin-dir", plugin)
    assert "discarded: by-plugin" in session.results("plugin")[0]
    assert "discarded: by-other" in session.results("other")[0]
    assert [path.name for path in machine.project.glob("by-*")] == ["by-own"]


@pytest.mark.parametrize("mode", ["in-process", "tmux"])
def test_teammates_keep_their_roles_whatever_they_are_called(machine, model, mode):
    generate(machine, qa=QA, builder=definition(tools="all"))
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    main = [Claude.agent("qa", "tester", name="tester"), Claude.agent("builder", "b", name="qa")]
    jobs = {"tester": [Claude.bash("touch by-tester")], "b": [Claude.bash("touch by-builder")]}
    session = Session(model, main=main, **jobs)
    with interactive(machine, "--teammate-mode", mode) as screen:
        screen.wait(lambda: all(session.has_results(job, 1) for job in jobs))
    assert "discarded: by-tester" in session.results("tester")[0]
    assert [path.name for path in machine.project.glob("by-*")] == ["by-builder"]


def test_no_kind_of_search_shows_a_denied_file(machine, model):
    generate(machine, reader=definition(tools="Read(src/**), Grep, Glob", deny="Read(*.key)"))
    hidden = "before hidden\nneedle hidden\n"
    files = {"src/a.key": hidden, "src/x:1:y.key": hidden, "top": hidden}
    machine.write({**files, "src/a": "before\nneedle shown\n", "src/big.key": hidden * 5000})
    searches = [
        Claude.grep("needle", **{"-C": 1}),
        Claude.grep("before.*needle", multiline=True, **{"-n": False}),
        Claude.grep("needle", path=str(machine.project / "src"), head_limit=0),
        Claude.grep("needle", output_mode="count"),
        Claude.grep("needle", output_mode="files_with_matches"),
        Claude.grep("hidden", glob="*.key"),
        Claude.grep("hidden", output_mode="count"),
    ]
    session = Session(model, reader=searches)
    Claude.run(machine, "reader", "--agent", "reader")
    context, multiline, whole, count, names, *nothing = session.results("reader")
    assert not any(
        word in r for r in session.results("reader") for word in ("hidden", ".key", "top")
    )
    assert "needle shown" in whole and "src/a" in names
    assert "src/a:1" in count and "1 total occurrence across 1 file" in count
    assert all(result.startswith("No matches found") for result in nothing)
    assert context.startswith("src/a-1-before\nsrc/a:2:needle shown\n")
    assert multiline.startswith("src/a:before\nsrc/a:needle shown\n")
