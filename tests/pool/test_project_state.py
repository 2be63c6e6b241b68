"""Host state that is keyed by the user's checkout also applies in a task's private repository."""

import contextlib
import json
import sqlite3

import pytest

from harness.machine import REPO, write_tree
from harness.model import Call
from pool.support import (
    Workers,
    assert_only_the_builder_wrote,
    bash,
    git,
    init,
    pool,
    qa_beside_a_builder,
    task,
    worktree_of,
    write,
)

LOCAL_SETTINGS = ".claude/settings.local.json"
MCP_SERVER = {"command": "python3", "args": [str(REPO / "tests/harness/mcp_server.py")]}
GIT_CLEAN = "git clean -xfdq :/.claude && sleep 3"  # The host reloads its settings meanwhile.
FAILS_ONCE = "test -e ~/verified || { touch ~/verified; false; }"
ISOLATED_RUN = ("tasks.json", "--isolation", "worktree")


def create_checkout(machine, layout):
    """Commit the files, and return the directory in which the user starts the pool."""
    machine.write({"package/agentgen.toml": ""})
    machine.commit()
    if layout == "linked":
        git(machine, "worktree", "add", "--quiet", "-b", "topic", "../linked")
        return machine.project.parent / "linked"
    return machine.project / "package" if layout == "package" else machine.project


def script_calls(model, directory, create_calls, **fields):
    """Write one task whose worker makes these calls. Return the list that gets their results."""
    write_tree(directory, {"tasks.json": json.dumps({"tasks": [task("a", **fields)]})})
    results = []

    def reply(request, launch):
        results[:] = request.results
        calls = create_calls(request)
        return calls[request.turn] if request.turn < len(calls) else None

    Workers(model, {"a": reply})
    return results


def run_pool(machine, directory, *options, host="claude"):
    pool(machine, "run", *ISOLATED_RUN, "--host", host, *options, cwd=directory, check=True)


def list_created_files(machine):
    (branch,) = git(machine, "branch", "--list", "agentgen/*").split()
    return git(machine, "diff", "--name-only", "main", branch).split()


def create_file(request, name):
    """Claude Code needs an allow rule for this command, even in acceptEdits mode."""
    return bash(request, f"git config --file {name} a.b c")


def get_rule(name):
    return f"Bash(git config --file {name} *)"


def create_hooks(command):
    return {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]}


def write_project_state(machine, state, **user_state):
    text = json.dumps({"projects": {str(machine.project): state}, **user_state})
    write_tree(machine.home, {".claude.json": text})


@pytest.mark.parametrize("layout", ["top", "package", "linked"])
def test_local_rules_of_main_checkout_apply_even_after_git_clean(machine, model, layout):
    machine.write({"secret.txt": "the secret", "package/secret.txt": "the secret"})
    directory = create_checkout(machine, layout)
    names = ["allowed", "asked", "denied"]
    permissions = {
        "allow": [*map(get_rule, names)],
        "ask": [get_rule("asked")],
        "deny": [get_rule("denied"), "Read(/secret.txt)"],
    }
    machine.write({LOCAL_SETTINGS: json.dumps({"permissions": permissions})})

    def create_calls(request):
        path = worktree_of(request) / "secret.txt"
        allowed, *refused = [create_file(request, name) for name in names]
        return [allowed, bash(request, GIT_CLEAN), *refused, Call("Read", {"file_path": str(path)})]

    results = script_calls(model, directory, create_calls)
    allow = ["Bash(git clean *)", get_rule("asked"), get_rule("denied")]
    run_pool(machine, directory, *(f"--allow={rule}" for rule in allow))
    assert list_created_files(machine) == ["package/allowed" if layout == "package" else "allowed"]
    assert "denied" in results[-1] and "the secret" not in results[-1]


@pytest.mark.parametrize("layout", ["package", "linked"])
def test_local_hooks_of_main_checkout_run_once_beside_the_projects_own(machine, model, layout):
    directory = create_checkout(machine, layout)
    for root in (machine.project, directory):
        hooks = create_hooks(f"echo {root.name} >> ~/hooks.log")
        write_tree(root, {LOCAL_SETTINGS: json.dumps({"hooks": hooks})})
    script_calls(model, directory, lambda request: [bash(request, "pwd")])
    run_pool(machine, directory)
    assert sorted((machine.home / "hooks.log").read_text().split()) == [layout, "project"]


def test_local_hooks_of_main_checkout_run_once_before_and_after_git_clean(machine, model):
    directory = create_checkout(machine, "package")
    machine.write({LOCAL_SETTINGS: json.dumps({"hooks": create_hooks("echo ran >> ~/hooks.log")})})
    script_calls(model, directory, lambda request: [bash(request, GIT_CLEAN), bash(request, "pwd")])
    run_pool(machine, directory, "--allow=Bash(git clean *)")
    assert (machine.home / "hooks.log").read_text().split() == ["ran", "ran"]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_shared_allow_rules_apply_only_in_trusted_project(machine, model, is_trusted):
    settings = {"permissions": {"allow": [get_rule("allowed")]}}
    machine.write({".claude/settings.json": json.dumps(settings)})
    directory = create_checkout(machine, "top")
    write_project_state(machine, {"hasTrustDialogAccepted": is_trusted})

    def create_calls(request):
        return [create_file(request, "allowed"), bash(request, "touch other")]

    script_calls(model, directory, create_calls)
    run_pool(machine, directory)
    assert list_created_files(machine) == ["allowed"] * is_trusted + ["other"]


@pytest.mark.parametrize(
    ("layout", "is_trusted"), [("top", True), ("top", False), ("package", True), ("linked", True)]
)
def test_frontmatter_hooks_run_only_in_trusted_project(machine, model, layout, is_trusted):
    directory = create_checkout(machine, layout)
    hooks = json.dumps(create_hooks("echo agent >> ~/hooks.log"))
    agent = f"---\nname: custom\ndescription: d\nhooks: {hooks}\n---\nWork.\n"
    local_settings = json.dumps({"hooks": create_hooks("echo local >> ~/hooks.log")})
    machine.write({".claude/agents/custom.md": agent, LOCAL_SETTINGS: local_settings})
    write_project_state(machine, {"hasTrustDialogAccepted": is_trusted})
    script_calls(model, directory, lambda request: [bash(request, "touch new")], agent="custom")
    run_pool(machine, directory)
    expected = ["agent"] * is_trusted + ["local"]
    assert sorted((machine.home / "hooks.log").read_text().split()) == expected
    assert list_created_files(machine) == ["package/new" if layout == "package" else "new"]


def test_qa_shell_stays_read_only_beside_agent_with_frontmatter_hooks(machine, model):
    init(machine)
    machine.trust()
    hooks = json.dumps(create_hooks("true"))
    agent = f"---\nname: custom\ndescription: d\nhooks: {hooks}\n---\nWork.\n"
    machine.write({".claude/agents/custom.md": agent})
    directory = create_checkout(machine, "top")
    qa_beside_a_builder(machine, model)
    run_pool(machine, directory, "--allow=Bash")
    assert_only_the_builder_wrote(machine)


def test_local_mcp_servers_load_and_disabled_servers_do_not(machine, model):
    shared_servers = dict.fromkeys(["approved", "rejected", "disabled"], MCP_SERVER)
    machine.write({".mcp.json": json.dumps({"mcpServers": shared_servers})})
    directory = create_checkout(machine, "top")
    state = {
        "mcpServers": {"local": MCP_SERVER | {"env": {"TOKEN": "t0ken"}}, "unused": MCP_SERVER},
        "enabledMcpjsonServers": ["approved"],
        "disabledMcpjsonServers": ["rejected"],
        "disabledMcpServers": ["disabled", "unused", "global"],
    }
    write_project_state(machine, state, mcpServers={"global": MCP_SERVER})
    command = "ps -ww -o args= -p $PPID"
    results = script_calls(model, directory, lambda request: [bash(request, command)])
    run_pool(machine, directory, "--permission-mode=acceptEdits", "--allow=Bash")
    (log,) = directory.glob(".git/agentgen/runs/*/logs/*.jsonl")
    records = map(json.loads, log.read_text().splitlines())
    tools = next(record["tools"] for record in records if record.get("subtype") == "init")
    assert {name.split("__")[1] for name in tools if "__" in name} == {"approved", "local"}
    assert "stream-json" in results[0] and "t0ken" not in results[0]
    assert machine.run("grep", "-r", "t0ken", directory).stdout == ""


def test_linked_checkout_gets_agents_and_skills_of_main_checkout(machine, model):
    directory = create_checkout(machine, "linked")
    machine.write(
        {
            ".claude/agents/custom.md": "---\nname: custom\ndescription: d\n---\nAGENT-PROMPT\n",
            ".claude/skills/deploy/SKILL.md": "---\ndescription: SKILL-SUMMARY\n---\nDeploy.\n",
            ".claude/commands/ship.md": "---\ndescription: COMMAND-SUMMARY\n---\nShip.\n",
        }
    )
    script_calls(model, directory, lambda request: [bash(request, "touch new")], agent="custom")
    run_pool(machine, directory)
    for expected in ("AGENT-PROMPT", "SKILL-SUMMARY", "COMMAND-SUMMARY"):
        assert expected in json.dumps(model.requests[0].body)
    assert list_created_files(machine) == ["new"]


@pytest.mark.parametrize("launcher", ["mod", "claude", "opencode", "opencode-session"])
def test_path_rules_of_definition_apply_in_worktree_and_checkout(machine, model, launcher):
    definition = "tools: Read, Write(docs/**)\ndeny: Read(secret.txt)"
    machine.write({"secret.txt": "the secret"})
    init(machine)
    machine.write({"agents/base-limited.md": f"---\ndescription: d\n{definition}\n---\nWork.\n"})
    machine.agentgen("generate", check=True)
    machine.trust()
    directory = create_checkout(machine, "top")

    def create_calls(request):
        worktree = worktree_of(request)
        tool, key = ("read", "filePath") if "read" in request.tools else ("Read", "file_path")
        reads = [Call(tool, {key: str(root / "secret.txt")}) for root in (worktree, directory)]
        return [*reads, write(request, worktree / "docs/new", "x")]

    results = script_calls(model, directory, create_calls, agent="limited")
    if launcher == "mod":
        machine.claude(f"/agent-pool {' '.join(ISOLATED_RUN)}", check=True)
    elif launcher == "opencode-session":
        machine.opencode("", "--command", "agent-pool", "--", *ISOLATED_RUN, check=True)
    else:
        run_pool(machine, directory, "--allow=Read", host=launcher)
    assert len(results) == 3 and "the secret" not in "".join(results)
    assert list_created_files(machine) == ["docs/new"]


@pytest.mark.parametrize(
    ("layout", "is_trusted"), [("top", True), ("top", False), ("package", True), ("linked", True)]
)
def test_copilot_runs_project_hooks_in_every_attempt_only_if_trusted(
    machine, model, layout, is_trusted
):
    hook = {"type": "command", "bash": "echo ran >> ~/hooks.log"}
    hooks = {"version": 1, "hooks": {"PreToolUse": [hook]}}
    machine.write({".github/hooks/audit.json": json.dumps(hooks)})
    directory = create_checkout(machine, layout)
    write_tree(machine.home, {"hooks.log": ""})
    if is_trusted:
        machine.trust()
        machine.copilot("Let the host rewrite its config.json.", check=True)
    script_calls(model, directory, lambda request: [bash(request, "pwd")], verify=FAILS_ONCE)
    run_pool(machine, directory, host="copilot")
    assert (machine.home / "hooks.log").read_text().split() == ["ran", "ran"] * is_trusted


def test_copilot_qa_shell_stays_read_only_in_trusted_project(machine, model):
    machine.agentgen("init", "--host", "claude", "--host", "copilot", check=True)
    machine.trust()
    directory = create_checkout(machine, "top")
    qa_beside_a_builder(machine, model)
    run_pool(machine, directory, "--allow=Bash", host="copilot")
    assert_only_the_builder_wrote(machine)


def test_copilot_retry_continues_conversation_if_only_agentgen_has_hooks(machine, model):
    machine.agentgen("init", "--host", "claude", "--host", "copilot", check=True)
    machine.trust()
    directory = create_checkout(machine, "top")
    script_calls(model, directory, lambda request: [], verify=FAILS_ONCE)
    run_pool(machine, directory, host="copilot")
    assert "answer of a" in json.dumps(model.requests[-1].body["messages"][:-1])


@pytest.mark.parametrize("session_table", ["session", "session_v2"])
def test_opencode_worker_belongs_to_project_of_checkout(machine, model, session_table):
    if session_table == "session_v2":
        machine.use_opencode_2()
    directory = create_checkout(machine, "top")
    machine.opencode("Create a session in the checkout.", check=True)
    script_calls(model, directory, lambda request: [])
    run_pool(machine, directory, host="opencode")
    (database,) = machine.home.glob(".local/share/opencode/*.db")
    with contextlib.closing(sqlite3.connect(database)) as connection:
        query = f"SELECT COUNT(DISTINCT project_id), COUNT(DISTINCT directory) FROM {session_table}"
        assert connection.execute(query).fetchone() == (1, 2)
