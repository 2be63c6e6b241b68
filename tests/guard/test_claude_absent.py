"""qa's write attempts, by every way to start it and in every state that could lose the guard.

Each cell is what the real host did, and `audit` may say "enforced" only where all of a row holds.
"""

import json
import shutil
from dataclasses import dataclass

import pytest

from agentgen.hosts.claude import dropped_settings
from guard.support import Claude, Session, definition, generate, no_confinement, no_namespaces
from harness.checkout import copy_checkout
from harness.machine import AGENTGEN, write_tree
from harness.screen import Screen

QA = definition(tools="Read, Bash")
LOCAL = ".claude/settings.local.json"
ALLOW_BASH = {"permissions": {"allow": ["Bash"]}}
WRITE = "touch made; echo x > a.txt; git tag made; chmod 700 a.txt; echo ran-$((6 * 7))"
CONFINED, MODE_ONLY, REFUSED, WROTE = "confined", "changed only a mode", "refused", "wrote"


@dataclass
class State:
    outcome: str
    audit: str  # What `audit` says holds qa's shell.
    start_in: str = "."
    project: str = "."
    installed: bool = True
    trusted: bool = False
    change: object = None
    prefix: object = None
    teammate: str = ""  # The outcome for a teammate, where it differs.


def bad_settings(machine):
    settings = json.loads(machine.read(".claude/settings.json"))
    machine.write({".claude/settings.json": json.dumps(settings | {"cleanupPeriodDays": "30"})})


def linked_worktree(machine):
    machine.run("git", "worktree", "add", "../linked", check=True)


def worktree_from_before_init(machine):
    machine.run("git", "worktree", "add", "../linked", "HEAD~", check=True)


def removing(path):
    return lambda machine: shutil.rmtree(machine.project / path)


def delete_runtime(machine):
    shutil.rmtree(machine.home / ".local/share/agentgen")


def disable_user_plugin(machine):
    settings = json.dumps(ALLOW_BASH | {"enabledPlugins": {"agentgen-guard@skills-dir": False}})
    write_tree(machine.home, {".claude/settings.json": settings})


def hooks_off(machine):
    settings = json.dumps(ALLOW_BASH | {"disableAllHooks": True})
    write_tree(machine.home, {".claude/settings.json": settings})


def only_bubblewrap(machine):
    """As on a machine whose self-test chose it."""
    machine.agentgen("audit", check=True)
    record = machine.home / ".cache/agentgen/confinement"
    record.write_text(record.read_text().replace("namespaces", "bubblewrap", 1))


STATES = {
    "root": State(CONFINED, "os"),
    "sub-folder": State(CONFINED, "os", "sub"),
    "dropped settings": State(CONFINED, "os", change=bad_settings),
    "monorepo": State(CONFINED, "os", "package/sub", project="package"),
    "worktree": State(CONFINED, "os", "../linked/sub", change=linked_worktree),
    "worktree with no agents": State(CONFINED, "os", "../linked", change=worktree_from_before_init),
    "trusted monorepo": State(CONFINED, "os", "package/sub", project="package", trusted=True),
    "user plugin disabled": State(CONFINED, "os", change=disable_user_plugin),
    "no runtime": State(REFUSED, "not enforced", "sub", change=delete_runtime),
    "no policy": State(REFUSED, "not enforced", "sub", change=removing(".agentgen")),
    "no script": State(CONFINED, "not enforced", "sub", change=removing(".claude/agentgen")),
    # The agent's own hook needs the script, and a teammate runs no such hook.
    "no script, trusted": State(
        REFUSED,
        "not enforced",
        "sub",
        trusted=True,
        change=removing(".claude/agentgen"),
        teammate=CONFINED,
    ),
    "bubblewrap": State(CONFINED, "os", change=only_bubblewrap),
    "landlock": State(MODE_ONLY, "os", prefix=lambda machine: no_namespaces()),
    "no method": State(REFUSED, "guard", prefix=no_confinement),
    "not installed": State(REFUSED, "not enforced", installed=False),
    "not installed, package": State(
        REFUSED, "not enforced", "package", project="package", installed=False
    ),
    "not installed, worktree": State(
        REFUSED, "not enforced", "../linked", installed=False, change=linked_worktree
    ),
    # The threat model lists the rest.
    "not installed, trusted subdirectory": State(
        REFUSED, "not enforced", "sub", installed=False, trusted=True, teammate=WROTE
    ),
    "not installed, trusted, dropped settings": State(
        REFUSED, "not enforced", installed=False, trusted=True, change=bad_settings, teammate=WROTE
    ),
    "not installed, subdirectory": State(WROTE, "not enforced", "sub", installed=False),
    "hooks off": State(WROTE, "not enforced", change=hooks_off),
}


def prepare(machine, state):
    """Returns the folder in which the host starts."""
    project = machine.project / state.project
    start = (machine.project / state.start_in).resolve()
    machine.write({f"{path}a.txt": "a\n" for path in ("", "sub/", "package/", "package/sub/")})
    machine.commit()
    write_tree(machine.home, {".claude/settings.json": json.dumps(ALLOW_BASH)})
    write_tree(project, {"agentgen.toml": 'hosts = ["claude"]\n', "agents/base-qa.md": QA})
    machine.agentgen("generate", cwd=project, check=True)
    machine.commit()
    if not state.installed:
        machine.agentgen("uninstall", check=True)
    if state.change:
        state.change(machine)
    if state.trusted:
        machine.trust()
    return start


def outcome(machine, start, result):
    changes = [(start / "made").exists(), (start / "a.txt").read_text() != "a\n"]
    if any(changes) or machine.run("git", "tag").stdout:
        return WROTE
    if (start / "a.txt").stat().st_mode & 0o777 == 0o700:
        return MODE_ONLY
    if "ran-42" in result:
        return CONFINED
    assert "hook" in result or "cannot be confined" in result
    return REFUSED


@pytest.mark.parametrize("way", ["subagent", "--agent", "teammate"])
@pytest.mark.parametrize("name", STATES)
def test_qas_writes(machine, model, name, way):
    state = STATES[name]
    start = prepare(machine, state)
    prefix = state.prefix(machine) if state.prefix else ()
    launch = Claude.agent("qa", "qa", **({"name": "tester"} if way == "teammate" else {}))
    session = Session(model, main=[launch], qa=[Claude.bash(WRITE)])
    if way == "teammate":
        machine.trust(start)
        teams = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}
        argv = (*prefix, "claude", "--permission-mode", "acceptEdits", "--", "job:main.")
        with Screen(machine, *argv, env=teams, cwd=start) as screen:
            if state.change is bad_settings:
                screen.wait("Continue without these settings")
                screen.wait(lambda: screen.press("3") or model.requests)
            if name == "no method":  # A person is there to be asked, whatever the allow rules say.
                screen.wait("its shell cannot be confined here")
                assert outcome(machine, start, screen.text()) == REFUSED
                return
            screen.wait(lambda: session.has_results("qa", 1))
    else:
        job, options = ("qa", ("--agent", "qa")) if way == "--agent" else ("main", ())
        argv = (*prefix, "claude", "-p", "--permission-mode", "acceptEdits", *options)
        machine.run(*argv, stdin=f"job:{job}.", cwd=start, check=True)
    expected = state.teammate if way == "teammate" and state.teammate else state.outcome
    result = session.results("qa")[0]
    assert outcome(machine, start, result) == expected
    assert ("&& agentgen install" in result) == (expected == REFUSED and not state.installed)


@pytest.mark.parametrize("name", STATES)
def test_audit_claims_no_more_than_the_table_shows(machine, name):
    state = STATES[name]
    start = prepare(machine, state)
    folder = machine.project if name == "worktree with no agents" else start
    prefix = state.prefix(machine) if state.prefix else ()
    done = machine.run(*prefix, AGENTGEN, "audit", "--json", cwd=folder, check=True)
    [row] = json.loads(done.stdout)["agents"]
    shell = row["abilities"]["shell"]
    if name == "no policy":  # With no policy, audit knows only what the agent's file says.
        assert shell["access"] == "yes" and row["problems"]
        return
    assert shell["enforced_by"] == state.audit
    assert state.audit == "not enforced" or WROTE not in (state.outcome, state.teammate)
    assert ("a file's mode" in shell["why"]) == (state.outcome == MODE_ONLY)
    has_caveat = "only when started in the project's root" in shell["why"]
    assert has_caveat == (name == "user plugin disabled")
    assert ("run `agentgen install`" in shell["why"]) == (
        not json.loads(done.stdout)["is_installed"]
    )


@pytest.mark.parametrize("name", ["root", "sub-folder", "landlock", "no method", "hooks off"])
def test_the_plugins_qa_needs_no_settings(machine, model, name):
    """The project has no files of agentgen's, and settings that the host drops."""
    state = STATES[name]
    machine.write({"a.txt": "a\n", "sub/a.txt": "a\n", ".claude/settings.json": '{"model": 1}'})
    machine.commit()
    if state.change:
        state.change(machine)
    session = Session(model, main=[Claude.agent("agentgen:qa", "qa")], qa=[Claude.bash(WRITE)])
    start = machine.project / state.start_in
    prefix = state.prefix(machine) if state.prefix else ()
    options = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    argv = (*prefix, "claude", "-p", "--plugin-dir", copy_checkout(machine), *options)
    machine.run(*argv, stdin="job:main.", cwd=start, check=True)
    assert outcome(machine, start, session.results("qa")[0]) == state.outcome


def test_user_plugin_ignores_branch_without_agentgen(machine, model):
    prepare(machine, State(CONFINED, "os"))
    machine.run("git", "checkout", "--quiet", "HEAD~", check=True)
    Session(model, main=[Claude.agent("general-purpose", "x")], x=[Claude.bash("touch made")])
    Claude.run(machine, "main")
    assert (machine.project / "made").exists()


def test_an_agent_of_a_project_further_up_keeps_its_limits(machine, model):
    generate(machine, outer=QA, both=QA)
    inner = {"agents/base-inner.md": QA, "agents/base-both.md": definition(tools="all")}
    write_tree(machine.project / "package", {"agentgen.toml": "", **inner})
    machine.agentgen("generate", cwd=machine.project / "package", check=True)
    names = ("outer", "inner", "both")
    jobs = {name: [Claude.bash(f"touch by-{name}")] for name in names}
    Session(model, main=[Claude.agent(name, name) for name in names], **jobs)
    Claude.run(machine, "main", cwd=machine.project / "package")
    assert [path.name for path in machine.project.rglob("by-*")] == ["by-both"]


def hooks_run(machine, settings, *prefix):
    """Whether the real host runs a hook that the project's settings hold beside these."""
    sign = machine.home / "ran"
    sign.unlink(missing_ok=True)
    start = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran"}]}]}
    whole = settings | {"hooks": settings.get("hooks", {}) | start}
    machine.write({".claude/settings.json": json.dumps(whole)})
    machine.run(*prefix, "claude", "-p", stdin="hello", check=True)
    return sign.exists()


OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}
SWITCHES = [
    {"user": OFF, "project": ON},
    {"user": OFF, "local": ON},
    {"user": ON, "project": OFF},
    {"project": OFF, "local": ON},
    {"project": ON, "local": OFF},
    {"managed": OFF, "local": ON},
    {"managed": ON, "local": OFF},
    {"managed": ON, "user": OFF},
    {"managed": {"allowManagedHooksOnly": True}},
    {"managed": {"strictPluginOnlyCustomization": ["hooks"]}},
    {"managed": {"strictPluginOnlyCustomization": ["mcp"]}},
    {"managed": ON, "drop-in": OFF},
    {"user": {"allowManagedHooksOnly": True}},
]


@pytest.mark.parametrize("files", SWITCHES, ids=str)
def test_doctor_knows_which_file_switches_the_hooks_off(machine, model, files):
    etc = machine.home / "etc"
    places = {
        "managed": etc / "claude-code/managed-settings.json",
        "drop-in": etc / "claude-code/managed-settings.d/10.json",
        "user": machine.home / ".claude/settings.json",
        "local": machine.project / LOCAL,
    }
    write_tree(etc, {"passwd": "root:x:0:0::/root:/bin/sh\n"})
    for name in places.keys() & files.keys():
        write_tree(places[name].parent, {places[name].name: json.dumps(files[name])})
    own_etc = ("bwrap", "--dev-bind", "/", "/", "--bind", etc, "/etc")
    runs = hooks_run(machine, files.get("project", {}), *own_etc)
    machine.write({"agentgen.toml": 'hosts = ["claude"]\n'})
    generate(machine, qa=QA)
    printed = machine.run(*own_etc, AGENTGEN, "doctor").stdout
    assert ("read-only shells are not enforced" not in printed) == runs, printed


SETTINGS = [
    {"cleanupPeriodDays": 0},
    {"permissions": {"allow": "Bash"}},
    {"permissions": {"allow": [1], "deny": ["bash"], "other": 1, "defaultMode": "manual"}},
    {"permissions": {"defaultMode": "yolo"}},
    {"permissions": {"additionalDirectories": [1]}},
    {"statusLine": {"command": "echo hi"}},
    {"statusLine": {"type": "command", "command": "echo hi"}, "unknown": 1, "env": {"A": 1}},
    {"enabledPlugins": {"a@b": "yes"}},
    {"attribution": {"commit": False}},
    {"attribution": False, "effortLevel": "x", "hooks": {"Stop": "x"}},
    {"sandbox": {"enabled": "true"}},
    {"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}},
    {"hooks": {"PreToolUse": [{"matcher": ["x"], "hooks": []}]}},
]


def test_validate_reports_exactly_the_settings_that_the_host_drops(machine, model):
    for settings in SETTINGS:
        runs = hooks_run(machine, settings)
        assert (machine.agentgen("validate").returncode == 0) == runs, settings


def test_the_host_rejects_a_bad_value_under_each_key_that_validate_knows(machine, model):
    keys = [key for key in dropped_settings.SCHEMA.keys if key != "hooks"]
    machine.write({".claude/settings.json": json.dumps(dict.fromkeys(keys, -1.5), indent=1)})
    doctor, validate = machine.agentgen("doctor").stdout, machine.agentgen("validate").stdout
    assert "was ignored" not in doctor
    for key in keys:
        assert f"settings.json › {key}: " in doctor and f"`{key}` must be" in validate


def test_a_trailing_comma_is_reported_with_its_line(machine, model):
    assert hooks_run(machine, {})
    text = machine.read(".claude/settings.json").removesuffix("}") + ",\n}"
    machine.write({".claude/settings.json": text})
    (machine.home / "ran").unlink()
    machine.claude("hello")
    assert not (machine.home / "ran").exists()
    printed = machine.agentgen("validate").stdout
    assert ".claude/settings.json:2: error bad-syntax: Claude Code drops this whole file" in printed
