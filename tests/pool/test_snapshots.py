"""With no isolation, work that a worker removes is named and can be restored."""

import re

import pytest

from harness.machine import read_tree
from pool.support import add_player, git, pool, run_json, start_pool, task, until, write_tasks

USER_FILES = {"app.py": "one\ntwo\nmine\nalso mine\n", "it's a draft.py": "idea\n"}


@pytest.fixture
def repo(machine):
    machine.write({"app.py": "one\ntwo\n", ".gitignore": "tasks.json\n"})
    machine.commit()
    return machine


def run_restore_commands(machine, report):
    commands = re.findall(r"To restore: (.*)", report)
    assert commands, report
    for command in commands:
        machine.run("sh", "-c", command, cwd=machine.home, check=True)


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("rm *draft.py", "it's a draft.py"),
        ("echo other > app.py", "app.py"),
        ("git checkout -- . && git clean -fd", "app.py, it's a draft.py"),
        ("git update-index --no-skip-worktree app.py; git reset --hard", "app.py"),
    ],
)
def test_removed_user_work_fails_the_run_and_can_be_restored(repo, script, lost):
    repo.write(USER_FILES)
    if "skip-worktree" in script:
        git(repo, "update-index", "--skip-worktree", "app.py")
    add_player(repo, script)
    write_tasks(repo, task("a"))
    done = pool(repo, "run", "tasks.json")
    assert done.returncode == 1
    assert f"At the end, your uncommitted changes are gone from {lost}\n" in done.stdout
    assert pool(repo, "resume").returncode == 1
    assert "its snapshots have the removed changes" in pool(repo, "clean").stdout
    run_restore_commands(repo, done.stdout)
    assert {name: repo.read(name) for name in USER_FILES} == USER_FILES
    assert pool(repo, "resume").returncode == 0


@pytest.mark.parametrize(
    ("script", "files", "is_reported"),
    [
        ("echo more >> app.py; mv *draft.py final.py; echo >> final.py", [], False),
        ("sed -i 's/mine/fixed/' app.py", [], True),
        ("sed -i 's/also mine/edited/' app.py", [], True),
        ("echo other > app.py", ["app.py"], True),
    ],
)
def test_ordinary_edits_to_user_work_pass(repo, script, files, is_reported):
    repo.write(USER_FILES)
    add_player(repo, script)
    write_tasks(repo, task("a", files=files))
    done = pool(repo, "run", "tasks.json")
    assert (done.returncode, "are overwritten in app.py. To restore" in done.stdout) == (
        0,
        is_reported,
    )


def test_output_that_the_check_rewrites_does_not_fail_the_run(repo):
    repo.write({"results.xml": "earlier\n"})
    add_player(repo, "")
    write_tasks(repo, task("a"))
    assert pool(repo, "run", "tasks.json", "--check", "echo now > results.xml").returncode == 0


def test_stash_that_removes_a_finished_tasks_work_fails_the_run(repo):
    add_player(repo, "sleep 0.05; if [ $id = a ]; then echo a >> app.py; else git stash; fi")
    write_tasks(repo, task("a"), task("b", "a"))
    done = pool(repo, "run", "tasks.json")
    assert (done.returncode, "the work of a is gone from app.py" in done.stdout) == (1, True)
    run_restore_commands(repo, done.stdout)
    assert repo.read("app.py") == "one\ntwo\na\n"


def test_removed_work_of_a_parallel_task_is_named(repo):
    wait = (
        'until grep -q compared "${AGENTGEN_POOL_LOG%/logs/*}/journal.jsonl"; do sleep 0.02; done'
    )
    add_player(
        repo, f"if [ $id = a ]; then sleep 0.2; echo a >> app.py; else {wait}; git stash; fi"
    )
    write_tasks(repo, task("a"), task("b"))
    run_restore_commands(repo, pool(repo, "run", "tasks.json").stdout)
    assert repo.read("app.py") == "one\ntwo\na\n"


def test_work_in_submodules_and_nested_repositories_can_be_restored(repo):
    repo.write({"lib/edited": "old\n", "lib/clean": "old\n", "inner/draft": "idea\n"})
    repo.run("sh", "-ec", "cd lib; git init; git add .; git commit -m a", check=True)
    repo.run(
        "sh", "-ec", "git submodule add ./lib lib; git commit -m b; git init inner", check=True
    )
    repo.write({"lib/edited": "mine\n"})
    add_player(repo, "git -C lib checkout -- .; rm -rf inner lib/clean")
    write_tasks(repo, task("a"))
    report = pool(repo, "run", "tasks.json").stdout
    assert "At the end, your uncommitted changes are gone from inner/draft, lib/edited\n" in report
    run_restore_commands(repo, report)
    assert (repo.read("lib/edited"), repo.read("inner/draft")) == ("mine\n", "idea\n")


def test_snapshot_writes_nothing_to_the_users_repository(repo):
    repo.write(USER_FILES)
    git(repo, "add", "app.py")
    git(repo, "init", "nested")
    add_player(repo, "")
    write_tasks(repo, task("a"))

    def read_git_directory():
        files = read_tree(repo.project / ".git")
        return {name: data for name, data in files.items() if not name.startswith("agentgen/")}

    before = read_git_directory()
    assert run_json(repo, "tasks.json")[0] == 0
    assert read_git_directory() == before


def test_loss_is_found_after_the_driver_was_killed(repo):
    repo.write(USER_FILES)
    add_player(repo, "rm *draft.py; touch ~/held; until [ -e ~/go ]; do sleep 0.02; done")
    write_tasks(repo, task("a"))
    running = start_pool(repo, "run", "tasks.json")
    until((repo.home / "held").exists)
    running.kill()
    running.wait()
    (repo.home / "go").touch()
    run_restore_commands(repo, pool(repo, "resume").stdout)
    assert repo.read("it's a draft.py") == "idea\n"


def test_user_edits_between_two_drivers_are_no_loss(repo):
    repo.write(USER_FILES)
    add_player(repo, "sleep 0.05; touch $id.txt")
    write_tasks(repo, task("a"), task("b", "a"))
    run_json(repo, "tasks.json", "--max-cost", "0.1")
    repo.run("sh", "-c", "git checkout app.py; rm *draft.py a.txt", check=True)
    code, result = run_json(repo, "--max-cost", "9", command="resume")
    assert (code, result["warnings"]) == (0, [])
