"""/agent-pool through its Markdown, on real Claude Code with no mod."""

import json
import re
from pathlib import Path

import pytest

from harness.machine import write_tree
from harness.model import Call
from pool.support import (
    DONE,
    Workers,
    assert_only_the_builder_wrote,
    calls,
    fails,
    follow_command_text,
    init,
    install_plugin,
    list_branch_files,
    pool,
    qa_beside_a_builder,
    reasons,
    start,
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

ALLOW_START = ("--allowedTools", "Bash(python3 -I -S * pool start *)")
HOOKS_OFF = json.dumps({"disableAllHooks": True})


@pytest.fixture
def project(machine, model):
    """The directory is not trusted, and the user has disabled the mod."""
    init(machine)
    settings = {"enabledPlugins": {"agentgen-pool@skills-dir": False}}
    write_tree(machine.home, {".claude/settings.json": json.dumps(settings)})
    return machine


def disable_hooks(machine):
    machine.trust()
    write_tree(machine.home, {".claude/settings.json": HOOKS_OFF})


def run_command(machine, arguments):
    return json.loads(machine.claude(f"/agent-pool {arguments}", *ALLOW_START).stdout)["result"]


@pytest.mark.parametrize("has_hooks", [True, False], ids=["untrusted", "hooks-off"])
def test_one_call_runs_tasks_with_worktrees_and_review(project, model, has_hooks):
    if not has_hooks:
        disable_hooks(project)
    name = "it's $(touch pwned).json"
    write_tasks(
        project, task("a", prompt="Private prompt."), task("flaky", "a", review="none"), name=name
    )
    project.commit()
    plays = {
        "a": calls(lambda request: write(request, worktree_of(request) / "a.txt", "a")),
        "review of a": lambda request, launch: f"STATUS: APPROVE\n{DONE}",
        "flaky": fails(1),
    }
    workers = Workers(model, plays, follow_command_text)
    output = run_command(project, f"{name} --isolation worktree --review reviewer")
    assert "DONE:a\nDONE:flaky\n" in output and "2 total, 2 done" in output
    assert workers.launches == {"a": 1, "review of a": 1, "flaky": 2}
    assert workers.first["review of a"].tools == {"Read", "Glob", "Grep"}
    assert "a.txt" in list_branch_files(project, status(project))
    assert len(workers.others) == 2
    assert "Private prompt." not in json.dumps(workers.others[-1].body)
    assert not (project.project / "pwned").exists()


def test_qa_shell_is_read_only_in_untrusted_directory(project, model):
    qa_beside_a_builder(project, model)
    model.script.main = follow_command_text
    run_command(project, "tasks.json")
    assert_only_the_builder_wrote(project)


def test_plugin_with_hooks_off_runs_reviewer_and_refuses_qa(machine, model):
    install_plugin(machine)
    settings_path = machine.home / ".claude/settings.json"
    settings = json.loads(settings_path.read_text()) | json.loads(HOOKS_OFF)
    settings_path.write_text(json.dumps(settings))
    write_tasks(machine, task("a", agent="reviewer"), task("qa", agent="qa"))
    workers = Workers(model, main=follow_command_text)
    assert "2 total, 1 done, 1 failed" in run_command(machine, "tasks.json")
    assert workers.launches == {"a": 1}
    assert workers.first["a"].tools == {"Read", "Glob", "Grep"}
    assert "hooks are off" in reasons(status(machine))["qa"]


def test_run_ends_with_host_and_resumes_in_new_conversation(project, model, release):
    write_tasks(project, task("a"), task("b", "a"))
    workers = Workers(model, {"b": waits_for(release)}, follow_command_text)
    host = start(project, "claude", "-p", "/agent-pool tasks.json --retries 0", *ALLOW_START)
    until(lambda: workers.launches["b"])
    host.kill()
    host.communicate()
    until(lambda: status(project)["state"] == "stopped")
    write_tasks(project, task("a"), task("b", "a"), task("added", "b"))
    assert "DONE:a\nDONE:b\nDONE:added\n" in run_command(project, "--resume")
    assert workers.launches == {"a": 1, "b": 2, "added": 1}


def test_run_continues_after_shell_call_is_stopped(project, model, release):
    write_tasks(project, task("a"), task("b", "a"))

    def stop_call_then_watch(request):
        if request.turn == 0:
            command = follow_command_text(request).input["command"]
            return Call("Bash", {"command": command, "run_in_background": True})
        if request.turn == 1:
            until(lambda: workers.launches["a"])
            return Call("TaskStop", {"task_id": re.search(r"ID: (\w+)", request.results[0])[1]})
        release.set()
        until(lambda: status(project)["state"] != "running")
        return "Finished."

    workers = Workers(model, {"a": waits_for(release)}, stop_call_then_watch)
    run_command(project, "tasks.json")
    assert "Successfully stopped" in workers.others[2].results[1]
    assert states(status(project)) == dict.fromkeys("ab", ("done", 1))


def test_verify_runs_only_with_approval_code_for_those_commands(stand_in):
    write_tasks(stand_in, task("a", verify="touch verified"))
    output = pool(stand_in, "start", "claude", stdin="tasks.json").stdout
    assert output.startswith("APPROVE\n") and "$ touch verified" in output
    approval = re.search(r"--approve \w+", output)[0]
    write_tasks(stand_in, task("a", verify="touch other"), name="other.json")
    assert "APPROVE" in pool(stand_in, "start", "claude", stdin=f"other.json {approval}").stdout
    pool(stand_in, "start", "claude", stdin=f"tasks.json {approval}", check=True)
    assert (stand_in.project / "verified").exists()


def test_stored_run_with_ticket_workers_resumes(stand_in):
    """The ticket launcher recorded its name and no pid, and worked in the host's subdirectory."""
    once = 'echo b >> "$HOME/launches"; [ -e "$HOME/resumed" ] || exec sleep 60'
    write_tasks(
        stand_in, task("a", prompt='echo a >> "$HOME/launches"'), task("b", "a", prompt=once)
    )
    launches = stand_in.home / "launches"
    driver = start_pool(stand_in, "run", "tasks.json", "--retries", "0")
    until(lambda: launches.exists() and launches.read_text() == "a\nb\n")
    driver.terminate()
    driver.communicate()
    directory = Path(status(stand_in)["folder"])
    records = [json.loads(line) for line in (directory / "journal.jsonl").read_text().splitlines()]
    begin = {"event": "begin", "task": "b", "step": "work"}
    index = next(index for index, record in enumerate(records) if begin.items() <= record.items())
    records[index:] = [begin | {"launcher": "tickets", "at": records[index]["at"]}]
    (directory / "journal.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    (stand_in.project / "sub").mkdir()
    definition = json.loads((directory / "run.json").read_text())
    (directory / "run.json").write_text(json.dumps(definition | {"cwd": f"{stand_in.project}/sub"}))

    (stand_in.home / "resumed").touch()
    pool(stand_in, "start", "claude", stdin="--resume", check=True)
    assert launches.read_text() == "a\nb\nb\n"
    assert states(status(stand_in)) == dict.fromkeys("ab", ("done", 1))
