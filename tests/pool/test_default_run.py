"""What a run with no permission options can do, on the real hosts."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness.machine import AGENTGEN
from pool.support import (
    DONE,
    ISOLATED,
    Workers,
    bash,
    git,
    init,
    pool,
    read,
    run_json,
    states,
    status,
    task,
    worktree_of,
    write,
    write_tasks,
)


@pytest.fixture
def project(machine, model):
    machine.write({"test.sh": "echo testing $AGENTGEN_SLOT; grep -q right a.txt\n"})
    machine.commit()
    init(machine)
    return machine


@pytest.mark.parametrize("host", ["claude", "opencode", "opencode-2"])
def test_work_is_verified_mended_reviewed_and_merged_with_no_permission_option(
    project, model, host
):
    if host == "opencode-2":
        project.use_opencode_2()
    write_tasks(project, task("a", agent="builder", verify="sh test.sh"))
    seen = {}

    def author(request, launch):
        text = ["wrong\n", "right\n", "right\n" + "long and polite\n" * 2000][launch - 1]
        steps = [write(request, worktree_of(request) / "a.txt", text), bash(request, "sh test.sh")]
        seen["author", launch] = request
        return steps[request.turn] if request.turn < 2 else None

    def reviewer(request, launch):
        if launch == 1:
            return f"STATUS: REQUEST_CHANGES\n- be polite\n{DONE}"
        seen["reviewer"] = request
        path = re.search(r'<diff task="a" file="(.*?)"', request.prompt)[1]
        return f"STATUS: APPROVE\n{DONE}" if request.turn else read(request, path)

    workers = Workers(model, {"a": author, "review of a": reviewer})
    options = ("--host", host.removesuffix("-2"), "--review", "reviewer")
    code, result = run_json(project, *ISOLATED, *options)
    assert (code, states(result), result["tasks"][0]["note"]) == (0, {"a": ("done", 2)}, None)
    assert workers.launches == {"a": 3, "review of a": 2}
    assert "testing 1" in seen["author", 1].results[1]
    assert "verify exited with 1" in seen["author", 2].prompt
    assert "<<a>>" not in seen["author", 3].prompt and "- be polite" in seen["author", 3].prompt
    assert "+long and polite" in seen["reviewer"].results[0]
    assert "polite" in git(project, "show", f"{result['branch']}:a.txt")


def test_a_worker_can_read_a_plan_that_lies_outside_the_project(project, model):
    def author(request, launch):
        if not request.turn:
            return read(request, re.findall(r"/\S+/plan\.md", request.prompt)[-1])
        return None if "T001 <<a>>" in request.results[0] else "POOL_RESULT: failed: no plan"

    (project.home / "plan.md").write_text("# Plan\n\n- [ ] T001 <<a>> Add a parser\n")
    Workers(model, {"a": author})
    code, result = run_json(project, project.home / "plan.md", "--host", "claude")
    assert (code, result["tasks"][0]["note"]) == (0, None)


def test_with_no_terminal_a_request_is_refused_once_and_the_advised_option_passes_it(
    project, model
):
    def author(request, launch):
        if not request.turn:
            return bash(request, "python3 -c 'print(6 * 7)'")
        return None if "42" in request.results[0] else "POOL_RESULT: failed: no python"

    write_tasks(project, task("a", retries=3))
    workers = Workers(model, {"a": author})
    done = pool(project, "run", *ISOLATED, "--host", "claude")
    assert (done.returncode, workers.launches) == (1, {"a": 1})
    quoted, options = re.search(r"refused Bash `(.*)`; to pass it: (.*)", done.stdout).groups()
    assert quoted == "python3 -c 'print(6 * 7)'"
    project.run("sh", "-c", f"{AGENTGEN} pool resume --retry-failed {options}", check=True)


def test_on_a_terminal_the_user_allows_once_or_for_the_run_or_refuses(project, model):
    calls = ["python3 -c 'print(11)'"] * 2 + ["python3 -c 'print(22)'"] * 2
    results = []

    def author(request, launch):
        results[:] = request.results
        return bash(request, calls[request.turn]) if request.turn < len(calls) else None

    write_tasks(project, task("a"), task("b", "a"))
    Workers(model, {"a": author, "b": lambda r, _: None if r.turn else bash(r, calls[-1])})
    ours, theirs = pty.openpty()
    running = subprocess.Popen(
        [AGENTGEN, "pool", "run", *ISOLATED, "--host", "claude"],
        cwd=project.project,
        env=project.env | {"TERM": "xterm", "COLUMNS": "100"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    screen, answers = b"", [b"o\n", b"n\n", b"r\n"]
    while running.poll() is None:
        if select.select([ours], [], [], 0.1)[0]:
            screen += os.read(ours, 65536)
        if screen.count(b"or [N]o? ") > 3 - len(answers):
            os.write(ours, answers.pop(0))
    os.close(ours)
    os.close(theirs)
    assert (running.returncode, answers) == (0, [])
    assert b"a asks for Bash `python3 -c 'print(11)'`" in screen
    assert [result.strip().isdecimal() for result in results] == [True, False, True, True]
    assert status(project)["tasks"][1]["note"] is None
