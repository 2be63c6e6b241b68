"""The pool's workers on the real Copilot CLI, in a folder that is not trusted."""

import json

import pytest

from agentgen.runtime.hosts.copilot.pool import gate
from agentgen.runtime.pool.launchers import Job
from guard.support import Copilot
from harness.machine import REPO, write_tree
from harness.model import Call, Failure
from pool.support import (
    DONE,
    Workers,
    git,
    is_running,
    lines,
    run_json,
    start_pool,
    states,
    task,
    until,
    waits_for,
    worktree_of,
    write_tasks,
)
from pool.test_launchers import Host, job, makes

bash = Copilot.bash


@pytest.fixture
def host(machine, model):
    machine.agentgen("init", "--host", "copilot", check=True)
    return Host("copilot", machine, model)


def test_a_job_gets_its_grants_and_the_exact_allow_for_anything_else(host):
    root, home = host.machine.project, host.machine.home
    server = {"command": "python3", "args": [str(REPO / "tests/harness/mcp_server.py")]}
    servers = json.dumps({"mcpServers": {"notes": server}})
    settings = json.dumps({"deniedUrls": [host.model.url]})
    write_tree(home, {".copilot/mcp-config.json": servers, ".copilot/settings.json": settings})
    verify = f"{makes('verified')} && echo x > too"
    other, fetch = f"{makes('verified')} && {makes('other')}", f"curl {host.model.url}/x"
    host.steps = {
        "default": [Copilot.write(root / "own"), bash(verify), bash("git status | head -1")],
        "more": [
            bash(other),
            Copilot.write(root / "bare"),
            Copilot.read(home / ".gitconfig"),
            bash("cat ~/.gitconfig"),
            Call("notes-add", {}),
            bash(fetch),
        ],
    }
    ended = host.run(
        [job("default", may_edit=True, commands=[verify]), job("more", commands=[verify, fetch])]
    )
    [default], [more] = ended["default"], ended["more"]
    assert (default["kind"], default["text"], default["refusals"]) == ("answer", DONE, [])
    assert default["edited"] == [str(root / "own")]
    assert default["commands"] == [verify, "git status | head -1"]
    assert more["refusals"] == [
        ["Bash", other, [f"Bash({other})"]],
        ["Write", str(root / "bare"), ["Edit(bare)"]],
        ["Read", f"{home}/.gitconfig", [f"Read(/{home}/.gitconfig)"]],
        ["Bash", "cat ~/.gitconfig", ["Bash(cat ~/.gitconfig)"]],
        ["mcp__notes__add", "", ["mcp__notes__add"]],
        ["Bash", fetch, []],
    ]
    assert host.exists("own", "verified", "too", "other", "bare") == ["own", "verified", "too"]

    allow = [rule for _, _, rules in more["refusals"] for rule in rules]
    [again] = host.run([job("more", allow=[*allow, "Bash(curl *)"])])["more"]
    assert again["refusals"] == [["Bash", fetch, []]]
    assert host.exists("other", "bare") == ["other", "bare"]


def test_other_requests_are_put_to_the_user(host):
    once, always, never = map(makes, ("once", "always", "never"))
    host.steps = {"a": list(map(bash, [once, always, always, never])), "later": [bash(always)]}
    answers = {once: "once", always: "run"}
    ended = host.run([job("a", can_ask=True)], [job("later")], answers=answers)
    assert [subject for _, subject, _ in ended["a"][0]["questions"]] == [once, always, never]
    assert ended["a"][0]["refusals"] == [["Bash", never, [f"Bash({never})"]]]
    assert host.exists("once", "always", "never") == ["once", "always"]
    assert ended["later"][0]["commands"] == [always]


def test_a_retry_continues_its_conversation_with_its_role_and_guard(host):
    host.machine.write({"secret.txt": "the secret"})
    host.steps = {"a": [f"first\n{DONE}", bash("touch harm; echo ran"), f"second\n{DONE}"]}
    prompt = "/status <<a>> see @secret.txt \n" + "é" * 70_000
    qa = {"agent": "qa", "allow": ["Bash"], "follow_up": "Mend it."}
    gone = "0b1b5c1e-0000-4000-8000-000000000000"
    lost = json.dumps(["copilot", "qa", str(host.machine.project), gone, 0])
    ended = host.run(
        [job("a", prompt=prompt, **qa), job("lost", conversation=lost, **qa)], [job("a", **qa)]
    )
    assert [one["text"] for one in ended["a"]] == [f"first\n{DONE}", f"second\n{DONE}"]
    last = host.requests["a"][-1]
    assert (last.text.count(prompt), last.text.count("Mend it.")) == (1, 1)
    assert "the secret" not in last.text and "hooks are off" not in last.text
    assert {"bash", "view"} <= last.tools and last.tools.isdisjoint({"edit", "task"})
    assert "ran" in last.results[0] and host.exists("harm") == []
    assert ended["a"][1]["commands"] == ["touch harm; echo ran"]
    assert ended["lost"][0]["kind"] == "answer"
    assert "Mend it." not in host.requests["lost"][0].text


def test_no_task_starts_without_hooks_and_no_guarded_one_without_its_twin(host):
    (host.machine.project / ".github/agentgen/agents/investigator.agent.md").unlink()
    host.machine.write({".github/copilot/settings.local.json": '{"disableAllHooks": true}'})
    host.machine.trust()
    ended = host.run([job(name, agent=name) for name in ("qa", "investigator", "builder")])
    kinds = {name: one[0]["kind"] for name, one in ended.items()}
    assert kinds == {"qa": "unsafe", "investigator": "unsafe", "builder": "fatal"}
    assert "disableAllHooks" in ended["qa"][0]["text"]
    assert "agentgen generate" in ended["investigator"][0]["text"]
    assert host.requests == {}


def test_errors_are_sorted_and_a_stopped_workers_commands_end(host):
    hangs = "echo $$ $SLOT > pids; touch hanging; sleep 300"
    host.steps = {
        "limit": [Failure(429, "Rate limit reached", "rate_limit_error", {"retry-after": "9000"})],
        "key": [Failure(401, "bad key", "authentication_error")],
        "model": [Failure(404, "model: nope", "not_found_error")],
        "own": [Failure(400, "messages.1: no such block", "invalid_request_error")],
    }
    jobs = list(map(job, host.steps))
    host.steps["stopped"] = [bash(hangs)]
    stopped = job("stopped", allow=["Bash"], may_edit=True, env={"SLOT": "2"}, stop_at="hanging")
    ended = host.run([*jobs, stopped])
    assert {name: one[0]["kind"] for name, one in ended.items()} == {
        "limit": "limited",
        "key": "fatal",
        "model": "fatal",
        "own": "error",
        "stopped": "interrupted",
    }
    assert ended["stopped"][0]["action"] == f"Bash {hangs}"
    pid, slot = lines(host.machine, "pids")[0].split()
    assert (is_running(pid), slot) == (False, "2")


def test_a_run_is_verified_mended_reviewed_and_merged_with_no_permission_option(machine, model):
    """Nothing of agentgen's is committed, so each worktree borrows the roles and the guard."""
    machine.write({"test.sh": "echo testing $AGENTGEN_SLOT; grep -q right a.txt\n"})
    machine.commit()
    machine.agentgen("init", "--host", "copilot", check=True)
    tasks = task("a", agent="builder", verify="sh test.sh")
    write_tasks(machine, tasks, task("b", "a", agent="qa", verify="sh test.sh"))
    seen = {}

    def author(request, launch):
        path = str(worktree_of(request) / "a.txt")
        edit = Call("edit", {"path": path, "old_str": "written", "new_str": "right"})
        steps = [Copilot.write(path) if launch == 1 else edit, bash("sh test.sh")]
        seen["author", launch] = request
        return steps[request.turn] if request.turn < 2 else None

    def tester(request, launch):
        seen["qa"] = request
        return f"STATUS: PASS\n{DONE}" if request.turn else bash("sh test.sh; git log -1")

    def reviewer(request, launch):
        seen["reviewer"] = request
        return f"STATUS: APPROVE\n{DONE}"

    plays = {"a": author, "b": tester, "review of a": reviewer, "review of b": reviewer}
    workers = Workers(model, plays)
    code, result = run_json(
        machine, "tasks.json", "--isolation", "worktree", "--review", "reviewer"
    )
    assert (code, states(result)) == (0, {"a": ("done", 2), "b": ("done", 1)})
    assert workers.launches["review of a"] == 1
    assert "testing 1" in seen["author", 1].results[1]
    assert "verify exited with 1" in seen["author", 2].prompt
    assert "<<a>>" not in seen["author", 2].prompt
    assert seen["reviewer"].tools - {"skill", "sql"} == {"view", "glob", "grep"}
    assert "testing" in seen["qa"].results[0] and "agentgen enforces" in seen["qa"].text
    assert git(machine, "show", f"{result['branch']}:a.txt").strip() == "right"


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        ("git log --oneline -5 && ls src | wc -l", True),
        ("git diff main..HEAD -- 'a b.txt'; make test", True),
        ("cat /etc/passwd", False),
        ("cat '../x'", False),
        ("cat $HOME/x", False),
        ("cat < /etc/passwd", False),
        ("grep -f/etc/passwd x", False),
        ("git diff --output=x", False),
        ("ls > x", False),
        ("ls $(touch x)", False),
        ("PATH=. ls", False),
        ("PATH=.; ls", False),
        ("ls; make clean", False),
    ],
)
def test_only_a_command_that_looks_inside_the_folder_needs_no_grant(tmp_path, line, passes):
    granted = Job("a", "", str(tmp_path), "log", commands=["make test"])
    assert gate.is_granted(granted, "Bash", line) == passes


def test_a_global_agent_is_guarded_though_the_user_has_switched_hooks_off(machine, model):
    machine.write({"agentgen.toml": 'hosts = ["copilot"]\n'})
    machine.agentgen("init", "--global", check=True)
    write_tree(machine.home, {".copilot/settings.json": '{"disableAllHooks": true}'})
    host = Host("copilot", machine, model)
    host.steps = {"a": [bash("touch harm")]}
    host.run([job("a", agent="qa", allow=["Bash"])])
    assert "discarded: harm" in host.requests["a"][-1].results[0]


def test_a_worker_outlives_a_killed_pool_and_is_not_run_again(host, release):
    machine = host.machine
    write_tasks(machine, task("a", verify="true"))
    workers = Workers(host.model, {"a": waits_for(release)})
    running = start_pool(machine, "run", "tasks.json")
    until(lambda: workers.launches)
    running.kill()
    running.communicate(timeout=60)
    release.set()
    code, result = run_json(machine, command="resume")
    assert (code, states(result), workers.launches) == (0, {"a": ("done", 1)}, {"a": 1})


def test_the_grant_to_edit_leaves_out_gits_folder(tmp_path):
    granted = Job("a", "", str(tmp_path), "log", may_edit=True)
    assert gate.is_granted(granted, "Write", ".gitignore")
    assert not gate.is_granted(granted, "Write", ".git/hooks/pre-commit")
    assert gate.is_granted(granted._replace(allow=["Edit(.git/x)"]), "Write", ".git/x")
