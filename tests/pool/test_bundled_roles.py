"""`agentgen pool draft` and `pool run` on each real host, in a project that never ran `init`."""

import json
from pathlib import Path

import pytest

from guard.support import Copilot
from harness.machine import write_tree
from pool.support import (
    DONE,
    Workers,
    assert_only_the_builder_wrote,
    bash,
    git,
    list_branch_files,
    qa_beside_a_builder,
    reasons,
    status,
    task,
    worktree_of,
    write,
    write_tasks,
)

WRITING_TOOLS = {"write", "edit", "create", "apply_patch", "bash", "shell"}
OWN_REVIEWER = "---\nname: reviewer\ndescription: d\n---\nMy own reviewer.\n"
# The directory with the agents of a project and of the user.
AGENT_DIRECTORIES = {
    "claude": (".claude/agents", ".claude/agents"),
    "opencode": (".opencode/agents", ".config/opencode/agents"),
    "copilot": (".github/agents", ".copilot/agents"),
}


@pytest.fixture(params=["claude", "opencode", "opencode-2", "copilot"])
def host(request, machine, model):
    if request.param == "opencode-2":
        machine.use_opencode_2()
    machine.write({"README.md": "A project.\n"})
    machine.commit()
    return request.param.removesuffix("-2")


def list_tools(request):
    return {name.lower() for name in request.tools}


def write_file(host, request, path):
    return Copilot.write(path) if host == "copilot" else write(request, path, "written\n")


def list_work_tree(machine):
    return sorted(path.name for path in machine.project.iterdir())


def test_draft_and_run_leave_only_task_file_and_branch(machine, model, host):
    qa_command = "echo it-$((1 + 1))-ran; echo x > by-qa.txt"
    tasks = [
        task("add", agent="builder", verify="test -e a.txt"),
        task("test", "add", agent="qa", verify=qa_command.partition(";")[0]),
    ]
    draft = f"```json\n{json.dumps({'check': 'true', 'tasks': tasks})}\n```"

    def build(request, launch):
        return None if request.turn else write_file(host, request, worktree_of(request) / "a.txt")

    def run_tests(request, launch):
        if request.turn:
            return f"STATUS: PASS\n{request.results[0]}\n{DONE}"
        return bash(request, qa_command)

    plays = {
        "add": build,
        "review of add": lambda request, launch: f"STATUS: APPROVE\n{DONE}",
        "test": run_tests,
        "goal": lambda request, launch: draft,
    }
    workers = Workers(model, plays)
    machine.agentgen("pool", "draft", "<<goal>> Add a file", "--host", host, check=True)
    allow = ("--allow", "Bash")
    machine.agentgen("pool", "run", "tasks.json", "--host", host, *allow, check=True)

    prompts = {
        "goal": "You turn a goal into a plan",
        "add": "You implement one piece of work",
        "review of add": "You review a change",
        "test": "You find out whether the project works",
    }
    assert workers.launches == dict.fromkeys(prompts, 1)
    for name, prompt in prompts.items():
        assert prompt in json.dumps(workers.first[name].body), name
    for name in ("goal", "review of add"):
        assert list_tools(workers.first[name]) & WRITING_TOOLS == set(), name
    assert list_tools(workers.first["test"]) & WRITING_TOOLS in ({"bash"}, {"shell"})
    result = status(machine)
    assert "it-2-ran" in Path(result["tasks"][1]["answer"]).read_text()
    assert list_branch_files(machine, result) == ["README.md", "a.txt"]
    assert list_work_tree(machine) == [".git", "README.md", "tasks.json"]
    branches = git(machine, "branch", "--format=%(refname:short)").split()
    assert branches == [result["branch"], "main"]


def test_qa_cannot_write_to_checkout_or_its_policy(machine, model, host):
    qa_beside_a_builder(machine, model)
    write_to_checkout = model.script.plays["qa"]

    def write_to_both(request, launch):
        reply = write_to_checkout(request, launch)
        if not request.turn:
            reply.input["command"] += "; rm -r .git/agentgen/roles/*/*/policy*"
        return reply

    model.script.plays["qa"] = write_to_both
    machine.agentgen("pool", "run", "tasks.json", "--host", host, "--allow", "Bash", check=True)
    assert_only_the_builder_wrote(machine)
    assert list(machine.project.glob(".git/agentgen/roles/*/*/policy*"))


@pytest.mark.parametrize("scope", ["project", "user"])
def test_own_agent_overrides_bundled_role(machine, model, host, scope):
    root = machine.project if scope == "project" else machine.home
    write_tree(root, {f"{AGENT_DIRECTORIES[host][scope == 'user']}/reviewer.md": OWN_REVIEWER})
    write_tasks(machine, task("own", agent="reviewer"), task("bundled", agent="planner"))
    workers = Workers(model)
    machine.agentgen("pool", "run", "tasks.json", "--host", host, check=True)
    own, bundled = (json.dumps(workers.first[name].body) for name in ("own", "bundled"))
    assert "My own reviewer." in own and "You review a change" not in own
    assert "You turn a goal into a plan" in bundled


def test_bundled_qa_is_guarded_on_retry_beside_generated_agents(machine, model, host):
    machine.agentgen("init", "--host", host, check=True)
    (machine.project / "agents/base-qa.md").unlink()
    machine.agentgen("generate", check=True)
    write_tasks(machine, task("qa", agent="qa"), task("investigator", agent="investigator"))

    def write_on_retry(request, launch):
        if launch == 1:
            return "POOL_RESULT: failed: try again"
        if request.turn:
            return f"STATUS: PASS\n{request.results[0]}\n{DONE}"
        return bash(request, "echo it-$((1 + 1))-ran; echo x > written.txt")

    Workers(model, dict.fromkeys(("qa", "investigator"), write_on_retry))
    machine.agentgen("pool", "run", "tasks.json", "--host", host, "--allow", "Bash", check=True)
    for result in status(machine)["tasks"]:
        assert "it-2-ran" in Path(result["answer"]).read_text(), result["id"]
    assert not (machine.project / "written.txt").exists()


def test_qa_is_refused_when_claude_hooks_are_off(machine, model):
    write_tree(machine.home, {".claude/settings.json": '{"disableAllHooks": true}'})
    write_tasks(machine, task("qa", agent="qa"), task("review", agent="reviewer"))
    workers = Workers(model)
    assert machine.agentgen("pool", "run", "tasks.json", "--host", "claude").returncode == 1
    assert workers.launches == {"review": 1}
    cause = f"{machine.home}/.claude/settings.json sets disableAllHooks; remove that setting"
    assert reasons(status(machine))["qa"].endswith(cause)


def test_bundled_role_does_not_replace_ungenerated_definition(machine, model):
    definition = "---\ndescription: d\ntools: Read\n---\nOnly read.\n"
    machine.write({"agentgen.toml": "", "agents/base-builder.md": definition})
    write_tasks(machine, task("a", agent="builder"), task("b", agent="planner"))
    done = machine.agentgen("pool", "run", "tasks.json", "--host", "claude")
    assert (done.returncode, model.requests) == (2, [])
    assert 'no agent "builder"' in done.stderr and 'no agent "planner"' not in done.stderr


def test_run_in_signal_directory_is_found_and_cleaned_without_work_tree_link(stand_in):
    write_tasks(stand_in, task("a"))
    stand_in.agentgen("pool", "run", "tasks.json", "--signal-dir", stand_in.home, check=True)
    result = status(stand_in)
    assert Path(result["folder"]).parent == stand_in.home
    assert list_work_tree(stand_in) == [".git", "tasks.json"]
    stand_in.agentgen("pool", "clean", result["run"], check=True)
    assert list((stand_in.project / ".git/agentgen/runs").iterdir()) == []
