"""`pool list`, `logs`, `diff` and `clean`, with real git and a stand-in host."""

import json
from pathlib import Path

import pytest

from pool.support import (
    DONE,
    Workers,
    bash,
    init,
    pool,
    run_json,
    start_pool,
    status,
    task,
    until,
    write_tasks,
)

ISOLATED = ("tasks.json", "--isolation", "worktree", "--retries", "0")


@pytest.fixture
def repo(stand_in):
    stand_in.write({"shared.txt": "base\n", ".gitignore": "tasks.json\nbuild/\n"})
    stand_in.commit()
    return stand_in


def say(machine, *args):
    return pool(machine, *args, check=True).stdout


def git(machine, *args):
    return machine.run("git", *args, check=True).stdout


def branches(machine):
    return git(machine, "branch", "--format=%(refname:short)").split()


def runs(machine):
    return json.loads(say(machine, "list", "--json"))


def finished(machine, *tasks):
    write_tasks(machine, *tasks)
    return run_json(machine, *ISOLATED)[1]


def held_at_work(machine, work):
    """A live run whose task `a` has done `work`, and waits for the file `go` in the home folder."""
    wait = "touch ~/began; until [ -e ~/go ]; do sleep 0.05; done"
    write_tasks(machine, task("a", prompt=f"{work}; {wait}", verify="echo $PWD/verified"))
    process = start_pool(machine, "run", *ISOLATED)
    until((machine.home / "began").exists)
    return process


@pytest.mark.parametrize("host", ["claude", "opencode"])
def test_logs_read_as_a_conversation(machine, model, host):
    init(machine)
    machine.commit()
    verify = "printf '\\033[31mred\\033]0;title\\a\\n'; test -e made"
    write_tasks(machine, task("a", prompt="Make it.", agent="builder", verify=verify))

    def play(request, launch):
        if request.turn:
            return f"Turn {launch} is over.\n{DONE}"
        return bash(request, "seq 100" if launch == 1 else "touch made")

    Workers(model, {"a": play})
    say(machine, "run", "tasks.json", "--host", host, "--allow", "Bash")
    text = say(machine, "logs", "a")
    wanted = ["builder\n> <<a>> Make it.", "seq 100\n    1\n", "more lines", "    100\n"]
    wanted += ["Turn 1 is over.", "verify: printf", "    red\\x1b]0;title\\x07\n"]
    wanted += ["-- verify exited with 1", "builder\n> ", "touch made", "-- passed\n-- Done\n"]
    position = 0
    for part in wanted:
        position = text.index(part, position)
    assert text.partition("verify: printf")[0].count("Make it.") == 1 and '{"' not in text
    assert "\n    50\n" in say(machine, "logs", "a", "--full")


def test_a_live_task_can_be_followed_and_diffed_but_not_cleaned(repo):
    repo.write({".claude/settings.local.json": "secret"})
    driver = held_at_work(repo, "echo new > 'é x'; echo edit > shared.txt; git init -q inner")
    follower = start_pool(repo, "logs", "a", "-f")
    assert say(repo, "logs", "a").endswith("-- Still going\n")
    diff = say(repo, "diff", "a")
    assert "+new" in diff and "+edit" in diff and "secret" not in diff
    assert [one["state"] for one in runs(repo)] == ["running"]
    assert "kept: it is still going" in say(repo, "clean")

    repo.run("sh", "-c", "rm -rf ~/.local/state/agentgen/worktrees/*/*/a/inner; touch ~/go")
    assert follower.communicate()[0].endswith("    verified\n-- passed\n-- Done\n")
    driver.communicate()


def test_a_diff_applies_byte_for_byte(repo):
    odd = r"printf 'caf\351\r\n\n' > latin; printf '\0\1' > z.bin"
    result = finished(repo, task("a", prompt=odd), task("b", "a", prompt="echo b > shared.txt"))
    assert say(repo, "diff", "b", "--stat").split()[:3] == ["shared.txt", "|", "2"]
    command = " ".join(map(str, pool(repo, "--help").args[:-1]))
    for which in ("", "a"):
        repo.run(
            "sh",
            "-c",
            f"{command} diff {which} | git apply --index --whitespace=nowarn",
            check=True,
        )
        differing = git(repo, "diff", "--name-only", result["branch"])
        assert differing == ("shared.txt\n" if which else "")
        git(repo, "reset", "--hard")


def test_a_task_is_looked_for_in_earlier_runs_and_a_wrong_name_gets_a_hint(repo):
    assert "There are no runs" in say(repo, "list")
    write_tasks(repo, task("first", prompt="echo new > new.txt"))
    earlier = run_json(repo, "tasks.json")[1]["run"]
    assert "+new" in say(repo, "diff")
    finished(repo, task("broken", verify="false"), task("after", "broken"))
    assert "+new" in say(repo, "diff", "first")
    assert "-- Skipped: broken failed" in say(repo, "logs", "after")
    assert "There are no changes by task after." in pool(repo, "diff", "after").stderr
    assert 'did you mean "broken"?' in pool(repo, "logs", "brokn").stderr
    assert f"write --run {earlier}" in pool(repo, "diff", earlier).stderr


@pytest.mark.parametrize("merge", ["git merge {}", "git merge --squash {} && git commit -m all"])
def test_a_run_is_removed_only_once_it_is_merged(repo, merge):
    result = finished(repo, task("a", prompt="echo a > a.txt"))
    branch = result["branch"]
    assert "1/1 done, $0.25  to merge  tasks.json" in say(repo, "list")
    for where in (["--detach", branch], [branch], ["main"]):
        git(repo, "switch", *where)
        assert f"kept, not merged: {branch}" in say(repo, "clean", result["run"])
    repo.write({"later.txt": ""})
    repo.commit()
    repo.run("sh", "-c", merge.format(branch), check=True)
    assert f"would remove the branch {branch}" in say(repo, "clean", "--dry-run")
    assert [one["merged"] for one in runs(repo)] == [True]
    say(repo, "clean")
    assert (branches(repo), runs(repo)) == (["main"], [])
    assert list((repo.project / ".git/agentgen/runs").iterdir()) == []


def test_a_failed_tasks_work_outlasts_any_clean_and_can_be_retried(repo):
    failing = task("b", prompt="echo b > b.txt", verify="test -e ~/mended")
    result = finished(repo, task("a", prompt="echo a > a.txt"), failing)
    git(repo, "merge", result["branch"])
    before = branches(repo)
    assert "`resume` can still do" in say(repo, "clean")
    say(repo, "clean", result["run"])
    assert branches(repo) == before
    (repo.home / "mended").touch()
    assert run_json(repo, "--retry-failed", command="resume")[0] == 0


@pytest.mark.parametrize(
    "work, is_kept",
    [
        ("true", False),
        ("echo work > new.txt", True),
        ("mkdir build; echo work > build/plan.py", True),
        ("touch new; git add new; git commit -qm work; git checkout -q HEAD^", True),
    ],
)
def test_a_cancelled_run_is_removed_only_if_it_is_empty(repo, work, is_kept):
    driver = held_at_work(repo, work)
    say(repo, "cancel")
    driver.communicate()
    said = say(repo, "clean", status(repo)["run"])
    assert ("kept, not merged" in said, bool(runs(repo))) == (is_kept, is_kept)
    assert len(list(repo.home.glob(".local/state/agentgen/worktrees/*/*/a"))) == is_kept
    assert (branches(repo) == ["main"]) != is_kept


def test_a_run_whose_driver_was_killed_is_left_to_its_workers(repo):
    driver = held_at_work(repo, "true")
    driver.kill()
    driver.wait()
    assert "its workers may be going still" in say(repo, "clean")
    say(repo, "cancel")


def test_files_that_were_set_aside_and_answers_keep_the_folder(repo):
    aside = finished(repo, task("a", prompt="touch a; mkdir build; echo x > build/a.log.sql"))
    answer = finished(repo, task("look"))
    said = say(repo, "clean")
    assert "kept/a" in said and "the answer is all that there is of look" in said
    say(repo, "clean", answer["run"])
    say(repo, "clean", aside["run"])
    assert [one["run"] for one in runs(repo)] == [aside["run"]]


def test_the_record_of_another_tools_open_plan_stays_until_it_is_ticked(repo):
    (repo.bin / "claude").write_text(
        """#!/bin/sh\ntouch made; echo '{"type": "result", "result": "POOL_RESULT: done"}'"""
    )
    repo.write({"plan.md": "- [ ] Make a file\n"})
    run_json(repo, "plan.md")
    assert "the only record that items still open" in say(repo, "clean")
    repo.write({"plan.md": "- [x] Make a file\n"})
    assert "removed its folder" in say(repo, "clean")


def test_a_damaged_run_is_listed_and_kept(repo):
    folder = Path(finished(repo, task("a"))["folder"])
    (folder / "journal.jsonl").write_text("nonsense\n")
    assert "damaged" in say(repo, "list") and "damaged" in say(repo, "clean")
    assert (folder / "run.json").exists()
