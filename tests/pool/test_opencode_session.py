"""/agent-pool inside the user's own session, on both versions of OpenCode."""

import json
import re

import pytest

from harness.screen import Screen
from pool.support import (
    DONE,
    Workers,
    bash,
    calls,
    init,
    is_running,
    status,
    task,
    worktree_of,
    write,
    write_tasks,
)


@pytest.fixture
def project(machine, model):
    machine.commit()
    init(machine)
    return machine


@pytest.mark.parametrize("version", [1, 2])
def test_in_a_terminal_it_drafts_asks_reviews_and_cancels_with_no_request_of_its_own(
    project, model, version
):
    if version == 2:
        project.use_opencode_2()
    project.write({"opencode.json": '{"permission": {"edit": "ask", "bash": "ask"}}'})
    verify = "test -f made.txt"
    looks = "printenv AGENTGEN_SLOT; touch by-qa"
    hangs = "(setsid sleep 300 >/dev/null 2>&1 & echo $! > ~/pids); echo $$ >> ~/pids; sleep 300"
    tasks = [
        task("a", title="Make it", verify=verify),
        task("qa", "a", title="Look", agent="qa"),
        task("hangs", "qa", title="Hang", verify=hangs),
    ]
    seen = []

    def qa(request, launch):
        seen.extend(request.results)
        return f"STATUS: PASS\n{DONE}" if request.turn else bash(request, looks)

    def main(request):
        is_planner = "make a --loud flag" in request.text and "write" not in request.tools
        return f"```json\n{json.dumps({'tasks': tasks})}\n```" if is_planner else "ok"

    plays = {
        "a": calls(lambda request: write(request, worktree_of(request) / "made.txt", "new")),
        "review of a": lambda request, launch: f"STATUS: APPROVE\n{DONE}",
        "qa": qa,
        "hangs": calls(lambda request: bash(request, hangs)),
    }
    workers = Workers(model, plays, main)

    def pids():
        return (
            (project.home / "pids").read_text().split() if (project.home / "pids").exists() else []
        )

    def own_requests():
        return [request for request in workers.others if "write" in request.tools]

    with Screen(project, "opencode", *(["--standalone"] if version == 2 else [])) as screen:
        screen.wait("ctrl+p")
        screen.enter("/agent-pool make a --loud flag", (project.project / "tasks.json").exists)
        screen.wait("and then: /agent-pool tasks.json")
        screen.enter("/agent-pool tasks.json ", lambda: "--approve" in screen.text())
        assert f"$ {verify}" in screen.text()
        approval = re.search(r"--approve \w+", screen.text())[0]
        screen.enter(
            f"/agent-pool tasks.json {approval}",
            lambda: project.run("git", "branch").stdout.count("/"),
        )
        screen.wait(lambda: "Allow once" in screen.text() and looks in screen.text())
        screen.wait(lambda: screen.press("Enter") or seen)
        screen.wait("[2/3] done")
        screen.wait(lambda: len(pids()) == 2)
        screen.enter("/agent-pool --cancel ", lambda: "3 total, 2 done" in screen.text())
        assert own_requests() == []
        assert not any(map(is_running, pids()))
        screen.enter("Well?", own_requests)
    assert "3 total, 2 done" in own_requests()[0].text
    assert (seen[0][0], workers.launches["review of a"]) == ("1", 1)
    changed = project.run("git", "diff", "--name-only", "main", status(project)["branch"]).stdout
    assert changed == "made.txt\n"


def test_a_headless_command_lasts_the_whole_run(project, model):
    write_tasks(project, task("a"), task("b", "a", agent="reviewer"), name="sub/my tasks.json")
    workers = Workers(model)
    words = ("--command", "agent-pool", "my", "tasks.json")
    done = project.opencode("", *words, cwd=project.project / "sub")
    assert (done.returncode, "2 total, 2 done" in done.stdout) == (0, True), done
    assert (workers.launches, workers.others) == ({"a": 1, "b": 1}, [])


def test_the_commands_text_runs_the_tasks_that_the_model_collected(project, model):
    write_tasks(project, task("a", verify="touch verified"))

    def main(request):
        start = re.search(r"python3 .*<<'POOL_ARGUMENTS'\n", request.text)[0] + "tasks.json"
        said = request.results[-1] if request.results else ""
        if approval := re.search(r" --approve \w+", said):
            return bash(request, f"{start}{approval[0]}\nPOOL_ARGUMENTS")
        return said or bash(request, f"{start}\nPOOL_ARGUMENTS")

    workers = Workers(model, main=main)
    done = project.opencode("", "--command", "agent-pool")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    report = [event["part"]["text"] for event in events if event["type"] == "text"][-1]
    assert "DONE:a\n" in report and "1 total, 1 done" in report
    assert "$ touch verified" in workers.others[1].results[0]
    assert (project.project / "verified").exists()
