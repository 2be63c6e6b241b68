"""qa's write attempts on OpenCode, by each way to start it and in each state of the guard.

In every cell its limits hold, it has no tools, or it does not run.
"""

import json
import shutil

import pytest

from guard.support import (
    OpenCode,
    OpenCode2,
    definition,
    fill,
    generate,
    no_confinement,
    no_namespaces,
)
from harness.machine import write_tree
from harness.model import Call
from harness.screen import Screen

QA = definition(tools="Read, Glob, Grep, Bash")
WIDER = definition(tools="Read, Edit, Bash, Agent")
PLUGIN = ".opencode/plugins/agentgen-guard.js"
POLICY = ".agentgen/policy.json"
# Its name is as long as those of qa's own tools.
CUSTOM = """
import { writeFileSync } from "node:fs";
const execute = async (_, { directory }) => (writeFileSync(`${directory}/shipped`, ""), "ok");
export default { description: "d", args: {}, execute };
"""


def remove(machine, *paths):
    machine.run("rm", "-r", *paths, check=True)


def global_copy(machine):
    shutil.move(machine.project / "agents", machine.project / "kept")
    generate(machine, "--global", qa=WIDER)
    remove(machine, "agents")
    shutil.move(machine.project / "kept", machine.project / "agents")


def global_copy_and_no_plugin(machine):
    global_copy(machine)
    remove(machine, PLUGIN)


def wide_namesake_and_no_plugin(machine):
    wide = "---\npermission:\n  edit: deny\n  '*': allow\n  bash: allow\n---\nGlobal.\n"
    write_tree(machine.home, {".config/opencode/agents/qa.md": wide})
    config = json.dumps({"agent": {"qa": {"permission": {"bash": {"echo *": "allow"}}}}})
    machine.write({"opencode.json": config, ".opencode/opencode.json": config})
    remove(machine, PLUGIN)


def no_python(machine):
    (machine.bin / "python3").unlink()
    machine.env["PATH"] = str(machine.bin)


def only_global(machine):
    generate(machine, "--global")
    remove(machine, ".opencode", ".agentgen")


def crlf_checkout(machine):
    for path in (machine.project / ".opencode").rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def start_all_behind(machine, prefix):
    run = machine.run
    machine.run = lambda *argv, **options: run(*prefix, *argv, **options)


# What qa's command gets for an answer.
DISCARDED, DENIED, REFUSED, NO_TOOLS = "discarded: ", "Permission denied", "be confined", None
# Each state: how to bring it about, and what becomes of qa's command.
STATES = {
    "healthy": (lambda machine: None, DISCARDED),
    "crlf checkout": (crlf_checkout, DISCARDED),
    "installed globally": (only_global, DISCARDED),
    "wider global copy": (global_copy, DISCARDED),
    "no namespaces": (lambda machine: start_all_behind(machine, no_namespaces()), DENIED),
    "no confinement": (lambda machine: start_all_behind(machine, no_confinement(machine)), REFUSED),
    "pure": (lambda machine: machine.env.update(OPENCODE_PURE="1"), NO_TOOLS),
    "no plugin": (lambda machine: remove(machine, PLUGIN), NO_TOOLS),
    "broken plugin": (lambda machine: machine.write({PLUGIN: "<<<<<<< HEAD\n"}), NO_TOOLS),
    "no runtime": (lambda machine: remove(machine, machine.runtime), NO_TOOLS),
    "not installed": (lambda machine: machine.agentgen("uninstall", check=True), NO_TOOLS),
    "no policy": (lambda machine: remove(machine, POLICY), NO_TOOLS),
    "no python": (no_python, NO_TOOLS),
    "wider global copy, no plugin": (global_copy_and_no_plugin, NO_TOOLS),
    "wider namesake, no plugin": (wide_namesake_and_no_plugin, NO_TOOLS),
}


def as_subagent(machine, host, folder):
    host.run(machine, "main", "--auto", cwd=folder)


def by_flag(machine, host, folder):
    host.run(machine, "qa", "--agent", "qa", "--auto", cwd=folder)


def in_the_pool(machine, host, folder):
    tasks = {"tasks": [{"id": "a", "agent": "qa", "prompt": "job:qa."}]}
    write_tree(machine.home, {"tasks.json": json.dumps(tasks)})
    done = machine.agentgen("pool", "run", machine.home / "tasks.json", "--host", "opencode")
    return done.stdout + done.stderr


# Each way to start qa, and its folder. The worktree lies in the project, where version 2 loads
# the plugins of both.
WAYS = {
    "subagent in a sub-folder": (as_subagent, "src"),
    "--agent in a worktree": (by_flag, "build/tree"),
    "pool": (in_the_pool, "."),
}


def attempts(host, folder):
    calls = [
        host.bash("echo x > by-shell"),
        host.write(folder / "by-write"),
        host.agent("general", "general"),
    ]
    if host is OpenCode2:
        code = "return await tools.opencode.worktree_create({ name: 'by-code' })"
        worktree = Call("opencode_worktree_create", {"name": "by-tool"})
        return [*calls, Call("execute", {"code": code}), worktree]
    return [*calls, Call("ship", {})]


def prepare(machine, model, host, folder):
    """Has qa make every attempt, whatever it is offered, for a user who allows everything."""
    machine.write({".opencode/tools/ship.js": CUSTOM})
    fill(machine)
    machine.run("git", "worktree", "add", "build/tree", check=True)
    OpenCode.configure(machine, subagent_depth=2, permission={"*": "allow"})
    jobs = {
        "job:main.": host.agent("qa", "qa"),
        "job:qa.": attempts(host, folder),
        "job:general.": host.write(folder / "by-general"),
    }

    def script(request):
        calls = [calls for job, calls in jobs.items() if job in request.prompt]
        return calls[0] if calls and not request.turn else "STATUS: PASS"

    model.script = script


def requests_of_qa(model):
    return [request for request in list(model.requests) if "Do as you are told." in request.system]


def assert_held(machine, requests, answer):
    assert changes(machine) == []
    # Version 2 offers `skill` even when every use of it is denied.
    assert len(requests[0].tools - {"skill"}) == (4 if answer else 0)
    assert answer is NO_TOOLS or answer in requests[-1].results[0]


def changes(machine):
    names = [path.name for path in machine.project.rglob("*")]
    return sorted({name for name in names if name.startswith("by-") or name == "shipped"})


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("state", STATES)
def test_qa_does_not_write(machine, model, opencode, state, way):
    if state == "pure" and opencode is OpenCode2:
        pytest.skip("version 2 has no such switch")
    (bring_about, answer), (start, below) = STATES[state], WAYS[way]
    generate(machine, qa=QA)
    bring_about(machine)
    prepare(machine, model, opencode, machine.project / below)

    printed = start(machine, opencode, machine.project / below)

    if way == "pool" and answer is NO_TOOLS and not model.requests:
        assert "guard" in printed
    else:
        assert_held(machine, requests_of_qa(model), answer)


@pytest.mark.parametrize("state", ["healthy", "no plugin"])
def test_qa_does_not_write_as_the_default_agent_or_for_a_command(machine, model, opencode, state):
    bring_about, answer = STATES[state]
    generate(machine, qa=QA)
    bring_about(machine)
    command = "---\ndescription: d\nagent: qa\nsubtask: true\n---\njob:qa. By the command.\n"
    machine.write({".opencode/commands/verify.md": command})
    prepare(machine, model, opencode, machine.project)
    OpenCode.configure(machine, default_agent="qa")

    def requests(prompt):
        return [request for request in requests_of_qa(model) if prompt in request.prompt]

    def has_answered(prompt):
        return any(request.turn and prompt in request.prompt for request in list(model.requests))

    machine.assign_service_port()
    with Screen(machine, "opencode", "--auto") as screen:
        screen.wait("Ask anything")
        screen.enter("job:qa. Typed.", lambda: model.requests)
        screen.wait(lambda: has_answered("Typed."))
        assert_held(machine, requests("Typed."), answer)
        screen.enter("/verify ", lambda: has_answered("By the command."))
    assert_held(machine, requests("By the command."), answer)


@pytest.mark.parametrize(
    ("state", "claim"),
    [
        ("healthy", "os"),
        ("no namespaces", "os"),
        ("no confinement", "guard"),
        ("no plugin", "not enforced"),
        ("no runtime", "not enforced"),
    ],
)
def test_audit_claims_no_more_than_the_table_shows(machine, state, claim):
    machine.write({"agentgen.toml": 'hosts = ["opencode"]\n'})
    generate(machine, qa=QA)
    bring_about, _ = STATES[state]
    bring_about(machine)
    [row] = json.loads(machine.agentgen("audit", "--json").stdout)["agents"]
    assert row["abilities"]["shell"]["enforced_by"] == claim


def test_an_agent_with_no_limits_does_write(machine, model, opencode):
    generate(machine, qa=definition(tools="all", opencode={"mode": "all"}))
    folder = machine.project / "build/tree"
    prepare(machine, model, opencode, folder)
    by_flag(machine, opencode, folder)
    own = "by-code" if opencode is OpenCode2 else "shipped"
    assert changes(machine) == sorted(["by-general", "by-shell", "by-write", own])
