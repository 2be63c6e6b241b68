"""`pool run` and `pool resume` on each real host."""

import json
import os
import re
import shlex
import signal

import pytest

from harness.model import Call, Failure
from pool.support import (
    DONE,
    Workers,
    assert_at_signs_stayed_text,
    assert_only_the_builder_wrote,
    at_signs,
    bash,
    calls,
    fails,
    init,
    is_running,
    lines,
    pool,
    qa_beside_a_builder,
    reasons,
    run_json,
    start_pool,
    states,
    status,
    task,
    until,
    waits_for,
    worktree_of,
    write,
    write_tasks,
)

every_host = pytest.mark.parametrize("host", ["claude", "opencode", "opencode-2"])
FREE = {"cost": {"input": 0, "output": 0}}
LIMITED = Failure(429, "Rate limit reached", "rate_limit_error", {"retry-after": "12"})


@pytest.fixture
def project(machine, model, request):
    """The generated files are not committed, as in a project's first minutes."""
    if "host" in request.fixturenames and request.getfixturevalue("host") == "opencode-2":
        machine.use_opencode_2()
    machine.write({"shared.txt": "base\n"})
    machine.commit()
    init(machine)
    return machine


def name_of(host):
    return host.removesuffix("-2")


def tools(request):
    """OpenCode 2 offers `skill` even to an agent that may not use it."""
    return {name.lower() for name in request.tools} - {"skill"}


@every_host
def test_retry_skip_verify_and_retry_failed(project, model, host):
    write_tasks(
        project,
        task("api", verify="test -e seen || { touch seen; echo 3 tests failed; exit 1; }"),
        task("review", "api", agent="reviewer"),
        task("broken", retries=0),
        task("after", "broken"),
    )
    workers = Workers(model, {"broken": fails(1, "I stopped without a word.")})
    code, result = run_json(project, "tasks.json", "--host", name_of(host))
    assert code == 1
    assert states(result) == {
        "api": ("done", 2),
        "review": ("done", 1),
        "broken": ("failed", 1),
        "after": ("skipped", 0),
    }
    assert "3 tests failed" in workers.first["api"].prompt
    assert "answer of api" in workers.first["review"].prompt
    assert tools(workers.first["review"]) == {"read", "glob", "grep"}
    assert result["cost"] > 0

    code, result = run_json(project, "--retry-failed", command="resume")
    assert (code, result["done"]) == (0, 4)
    assert workers.launches == {"api": 2, "review": 1, "broken": 2, "after": 1}


@every_host
def test_a_merge_conflict_goes_back_to_its_author(project, model, host):
    project.write({"shared.txt": "mine, uncommitted\n"})
    write_tasks(project, task("a"), task("b"), task("review", "a", "b", agent="reviewer"))

    def append(name):
        def call(request):
            return bash(
                request,
                "sed -i '/^[<=>]/d' shared.txt; "
                f"grep -x {name} shared.txt || echo {name} >> shared.txt",
            )

        return calls(call)

    read = calls(lambda request: Call(*read_call(request, worktree_of(request) / "shared.txt")))
    workers = Workers(model, {"a": append("a"), "b": append("b"), "review": read})
    before = project.run("git", "status", "--porcelain").stdout
    args = ("tasks.json", "--host", name_of(host), "--isolation", "worktree", "--allow", "Bash")
    code, result = run_json(project, *args)
    assert code == 0
    assert sorted(workers.launches.values()) == [1, 1, 2]
    assert "merge conflict in shared.txt" in workers.first["a"].prompt + workers.first["b"].prompt
    merged = project.run("git", "show", f"{result['branch']}:shared.txt").stdout
    assert sorted(merged.split()) == ["a", "b", "base"]
    changed = project.run("git", "diff", "--name-only", "main", result["branch"]).stdout
    assert changed == "shared.txt\n"
    assert tools(workers.first["review"]) == {"read", "glob", "grep"}
    assert re.search(r"base\n.*[ab]\n.*[ab]", model.requests[-1].results[0])
    assert project.read("shared.txt") == "mine, uncommitted\n"
    assert project.run("git", "status", "--porcelain").stdout == before


def read_call(request, path):
    if "read" in request.tools:
        return "read", {"filePath": str(path), "path": str(path)}
    return "Read", {"file_path": str(path)}


@every_host
def test_a_usage_limit_the_budget_and_sign_in_all_leave_it_resumable(project, model, host):
    write_tasks(project, task("a"), task("b", "a"))
    workers = Workers(model, {"a": fails(1, LIMITED)})
    args = ("--host", name_of(host), "--retries", "0", "--backoff", "0.2", "--max-cost", "0.001")
    done = pool(project, "run", "tasks.json", *args)
    assert "the pool pauses" in done.stdout
    assert (done.returncode, "Stopped: the budget of $0.001 is spent" in done.stdout) == (1, True)
    assert states(status(project)) == {"a": ("done", 1), "b": ("pending", 0)}

    workers.plays["b"] = fails(1, Failure(401, "bad key", "authentication_error"))
    code, result = run_json(project, "--max-cost", "5", command="resume")
    assert (code, "could not sign in" in result["reason"]) == (1, True)

    code, result = run_json(project, command="resume")
    assert (code, states(result)) == (0, dict.fromkeys("ab", ("done", 1)))


def test_claude_is_stopped_while_it_still_retries_a_bad_key(project, model):
    write_tasks(project, task("a"))
    Workers(model, {"a": fails(99, Failure(401, "bad key", "authentication_error"))})
    done = pool(project, "run", "tasks.json", env={"CLAUDE_CODE_MAX_RETRIES": "10"})
    assert "could not sign in" in done.stdout
    assert len(model.requests) < 10


@every_host
def test_a_default_run_works_and_reports_what_else_it_was_refused(project, model, host):
    local = {"permissions": {"deny": ["Bash(git tag *)"]}}
    asks = {"permission": {"edit": "ask", "bash": {"*": "ask", "git tag *": "deny"}}}
    project.write({".claude/settings.local.json": json.dumps(local)})
    project.write({"opencode.json": json.dumps(asks)})
    verify = "python3 -c 'print(open(\"made.txt\").read() * 2)'"
    write_tasks(
        project,
        task("a", verify=verify),
        task("qa", "a", agent="qa", verify=verify),
        task("needs", retries=3),
    )

    def play(*steps, then=None):
        def reply(request, launch):
            if request.turn == len(steps):
                results.append(request.results)
                return then
            return steps[request.turn](request)

        return reply

    def runs(command):
        return lambda request: bash(request, command)

    results = []
    plays = {
        "a": play(lambda request: write(request, worktree_of(request) / "made.txt", "ab")),
        "qa": play(runs(verify), runs("git tag --list"), then=f"STATUS: PASS\n{DONE}"),
        "needs": play(runs("perl -e 1"), then="POOL_RESULT: failed: I need perl"),
    }
    workers = Workers(model, plays)
    args = ("--isolation", "worktree", "--check", "git tag --list", "--host", name_of(host))
    code, result = run_json(project, "tasks.json", *args)
    assert (code, workers.launches) == (1, {"a": 1, "qa": 1, "needs": 1})
    assert states(result) == {"a": ("done", 1), "qa": ("done", 1), "needs": ("failed", 1)}
    assert any(one[0].strip() == "abab" for one in results)
    assert "`git tag --list`; no --allow passes it" in result["tasks"][1]["note"]
    assert "`perl -e 1`; to pass it: --allow 'Bash(perl -e 1)'" in json.dumps(result["tasks"][2])


@every_host
def test_an_unknown_agent_launches_nothing(project, model, host):
    write_tasks(project, task("a"), task("b", agent="reviwer"))
    done = pool(project, "run", "tasks.json", "--host", name_of(host))
    assert (done.returncode, model.requests) == (2, [])
    assert done.stderr.endswith('task "b": no agent "reviwer"; did you mean "reviewer"?\n')


def test_a_handwritten_opencode_subagent_gains_no_tool_as_a_worker(project, model):
    agent = "---\ndescription: d\nmode: subagent\npermission:\n  edit: deny\n---\nOnly look.\n"
    project.write({".opencode/agents/team/looker.md": agent})
    project.write({"agentgen.toml": '[models]\nlarge = { opencode = "mock/big" }\n'})
    project.write({"opencode.json": json.dumps({"provider": {"mock": {"models": {"big": FREE}}}})})
    project.agentgen("generate", check=True)
    write_tasks(project, task("a", agent="team/looker", model="large"))
    workers = Workers(model)
    code, result = run_json(project, "tasks.json", "--host", "opencode", "--max-cost", "1")
    assert (code, "has no price for this model" in result["tasks"][0]["note"]) == (0, True)
    assert (workers.first["a"].model, "Only look." in workers.first["a"].system) == ("big", True)
    assert not workers.first["a"].tools & {"edit", "write", "task"}


def test_a_claude_agents_turn_limit_holds(project, model):
    short = "---\nname: short\ndescription: d\ntools: Read\nmaxTurns: 2\n---\nBe brief.\n"
    project.write({".claude/agents/short.md": short})
    write_tasks(project, task("a", agent="short", retries=0))
    Workers(model, {"a": lambda request, launch: Call(*read_call(request, "shared.txt"))})
    assert reasons(run_json(project, "tasks.json")[1]) == {"a": "the worker reached its turn limit"}


@every_host
def test_ctrl_c_ends_the_commands_that_a_worker_started(project, model, host):
    write_tasks(project, task("a", retries=0))
    command = "(setsid sleep 300 >/dev/null 2>&1 & echo $! >> pids); echo $$ >> pids; sleep 300"
    workers = Workers(model, {"a": calls(lambda request: bash(request, command))})
    running = start_pool(project, "run", "tasks.json", "--host", name_of(host), "--allow", "Bash")
    until(lambda: len(lines(project, "pids")) == 2)
    running.send_signal(signal.SIGINT)
    assert "Stopped: interrupted" in running.communicate()[0]
    assert running.returncode == 130
    assert not any(map(is_running, lines(project, "pids")))
    # OpenCode 1 records no cost for a step that is cut short.
    assert (status(project)["cost"] > 0) == (host != "opencode")

    workers.plays.clear()
    assert states(run_json(project, command="resume")[1]) == {"a": ("done", 1)}


@every_host
@pytest.mark.parametrize("isolation", ["none", "worktree"])
def test_a_qa_worker_cannot_write_while_a_builder_can(project, model, host, isolation):
    qa_beside_a_builder(project, model)
    args = ("--host", name_of(host), "--isolation", isolation, "--allow", "Bash")
    assert run_json(project, "tasks.json", *args)[0] == 0
    assert_only_the_builder_wrote(project)


def test_a_claude_worker_outlives_a_killed_pool_and_is_not_run_again(project, model, release):
    write_tasks(project, task("a", verify="true"))
    workers = Workers(model, {"a": waits_for(release)})
    running = start_pool(project, "run", "tasks.json", "--host", "claude")
    until(lambda: workers.launches)
    running.kill()
    running.communicate(timeout=60)
    release.set()
    code, result = run_json(project, command="resume")
    assert (code, workers.launches, result["cost"] > 0) == (0, {"a": 1}, True)


@pytest.mark.parametrize("host", ["opencode", "opencode-2"])
@pytest.mark.parametrize("victim", ["host", "pool"])
def test_a_run_resumes_after_opencode_or_the_pool_is_killed(project, model, host, victim):
    write_tasks(project, task("a"), task("b", "a", retries=0))
    command = "echo $PPID > host; echo $$ > pid; sleep 300"

    def play(request, launch):
        return None if lines(project, "pid") else bash(request, command)

    workers = Workers(model, {"b": play})
    running = start_pool(project, "run", "tasks.json", "--host", "opencode")
    until(lambda: lines(project, "pid"), 150)
    pids = [int(project.read(name)) for name in ("host", "pid")]
    os.kill(pids[0] if victim == "host" else running.pid, signal.SIGKILL)
    said = running.communicate(timeout=100)[0]
    assert victim == "pool" or "Stopped: the host was closed" in said
    until(lambda: not any(map(is_running, pids)))
    code, result = run_json(project, command="resume")
    assert (code, workers.launches["a"]) == (0, 1)
    assert command in json.dumps(model.requests[-1].body)


@pytest.mark.parametrize("host", ["opencode", "opencode-2"])
def test_without_its_private_interface_opencode_gets_a_process_a_task(project, model, host):
    """Version 1 loads no plugin at all, and version 2 is made to have no `serve`."""
    if host == "opencode-2":
        program = project.bin / "opencode"
        script = f'#!/bin/sh\n[ "$1" != serve ] || exit 1\nexec {program.resolve()} "$@"\n'
        program.unlink()
        program.write_text(script)
        program.chmod(0o755)
    project.write({"opencode.json": '{"permission": {"bash": "ask"}}'})
    write_tasks(project, task("a"), task("asks"), task("qa", agent="qa"))

    def asks(request, launch):
        return "POOL_RESULT: failed: no perl" if request.turn else bash(request, "perl -e 1")

    workers = Workers(model, {"asks": asks})
    done = pool(project, "run", "tasks.json", "--host", "opencode", env={"OPENCODE_PURE": "1"})
    assert "each task gets a process of its own" in done.stderr
    result = status(project)
    assert states(result) == {"a": ("done", 1), "asks": ("failed", 1), "qa": ("failed", 1)}
    assert "refused Bash `perl -e 1`" in done.stdout
    assert "OpenCode did not load the guard's plugin" in reasons(result)["qa"]
    assert (workers.launches, workers.others) == ({"a": 1, "asks": 1}, [])
    assert not list(project.home.glob("**/service*.json"))


@every_host
def test_a_worker_that_writes_in_the_checkout_is_stopped_or_fails(project, model, host):
    write_tasks(project, task("tool", retries=0), task("shell", retries=0))
    told = []

    def corrects_itself(request, launch):
        told[:] = request.results
        folders = [project.project, worktree_of(request)][request.turn :]
        return write(request, folders[0] / "tool.txt", "x") if folders else None

    redirect = f"echo x > {shlex.quote(str(project.project))}/shell.txt"
    Workers(model, {"tool": corrects_itself, "shell": calls(lambda one: bash(one, redirect))})
    args = ("--host", name_of(host), "--isolation", "worktree", "--allow", "Bash")
    result = run_json(project, "tasks.json", *args)[1]
    assert ("denied" if host == "opencode-2" else "only in your worktree") in told[0]
    assert (result["tasks"][0]["changed"], result["tasks"][0]["note"]) == (["tool.txt"], None)
    assert states(result)["tool"] == ("done", 1) and not (project.project / "tool.txt").exists()
    if host == "claude":
        assert any("Read-only file system" in one.text for one in model.requests)
        assert not (project.project / "shell.txt").exists()
    elif (project.project / "shell.txt").exists():
        assert "wrote shell.txt in your checkout" in reasons(result)["shell"]


def test_no_path_after_an_at_sign_gets_past_a_deny_and_no_text_is_garbled(project, model):
    workers = at_signs(project, model)
    assert run_json(project, "tasks.json", "--host", "claude")[0] == 0
    assert_at_signs_stayed_text(workers, model)
