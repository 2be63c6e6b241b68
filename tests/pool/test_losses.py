"""Ways in which a worker's or the user's work could be lost, or the wrong thing merged."""

from pathlib import Path

import pytest

from pool.support import (
    HOLD_ONCE,
    ISOLATED,
    add_player,
    git,
    pool,
    reasons,
    run_json,
    start_pool,
    states,
    status,
    task,
    until,
    write_tasks,
)

# Task b ends its first turn only once a has landed.
AFTER_A = """
until [ $id-$turn != b-1 -o -e "${AGENTGEN_POOL_LOG%/logs/*}/a.done" ]; do sleep 0.05; done
"""


@pytest.fixture
def repo(machine):
    machine.write({"shared.txt": "base\n", "logo.png": b"\0base", ".gitignore": "deps/\n"})
    machine.commit()
    return machine


def on_branch(machine, result, name):
    return git(machine, "show", f"{result['branch']}:{name}")


def stopped_at(machine, *options):
    """Interrupt a run once one of its steps has made the file ~/held."""
    running = start_pool(machine, "run", *ISOLATED, *options)
    until((machine.home / "held").exists)
    running.terminate()
    running.communicate(timeout=60)
    return Path(status(machine)["unmerged"][0])


def test_a_borrowed_file_does_not_replace_the_version_that_has_landed(repo):
    repo.write({"NOTES.md": "mine\n"})
    add_player(repo, "echo $id >> NOTES.md")
    write_tasks(repo, task("a", files=["NOTES.md"]), task("b", "a"))
    assert on_branch(repo, run_json(repo, *ISOLATED)[1], "NOTES.md") == "mine\na\nb\n"
    assert "First stash or move your uncommitted NOTES.md" in pool(repo, "status").stdout


def test_a_conflict_with_no_markers_is_not_settled_by_doing_nothing(repo):
    add_player(repo, rf"[ $turn != 1 ] || printf '\0%s' $id > logo.png{AFTER_A}")
    write_tasks(repo, task("a"), task("b"))
    code, result = run_json(repo, *ISOLATED)
    assert (code, on_branch(repo, result, "logo.png")) == (1, "\0a")
    assert "logo.png" in reasons(result)["b"]


def test_a_conflict_that_is_settled_with_the_authors_own_version_is_reviewed_again(repo):
    add_player(
        repo, f"case $id in review-*) status=APPROVE;; *) echo $id > shared.txt;; esac{AFTER_A}"
    )
    write_tasks(repo, task("a"), task("b"))
    run_json(repo, *ISOLATED, "--review", "reviewer")
    assert "\n-a\n+b\n" in (repo.home / "told-review-b-2").read_text()


def test_the_users_edits_in_a_stopped_runs_worktree_are_judged_and_merged(repo):
    add_player(repo, "echo wrong > a.txt")
    write_tasks(repo, task("a", verify=f"{HOLD_ONCE}; grep right a.txt", retries=0))
    worktree = stopped_at(repo)
    (worktree / "a.txt").write_text("right\n")
    (worktree / "test.txt").write_text("new\n")
    code, result = run_json(repo, command="resume")
    assert (code, result["tasks"][0]["changed"]) == (0, ["a.txt", "test.txt"])


def test_a_setup_that_was_cut_short_runs_again(repo):
    add_player(repo, "echo zod > package.json")
    write_tasks(repo, task("a", verify="test -e deps/zod", retries=0))
    install = f"{HOLD_ONCE}; mkdir deps; touch deps/zod"
    stopped_at(repo, "--setup", f"if [ -e package.json ]; then {install}; fi")
    assert states(run_json(repo, command="resume")[1]) == {"a": ("done", 1)}


def test_a_moved_project_names_the_worktree_that_it_left(repo):
    add_player(repo, f"touch a.txt; {HOLD_ONCE}")
    write_tasks(repo, task("a"))
    worktree = stopped_at(repo)
    repo.project = repo.project.rename(repo.home / "moved")
    assert "kept, not merged" in pool(repo, "clean").stdout
    assert run_json(repo, command="resume")[1]["unmerged"] == [str(worktree)]


def test_what_setup_made_is_not_merged_when_a_worker_stops_ignoring_it(repo):
    add_player(repo, "sleep 0.05; echo other > .gitignore; touch deps/own")
    write_tasks(repo, task("a"))
    result = run_json(repo, *ISOLATED, "--setup", "mkdir deps; touch deps/secret")[1]
    assert result["tasks"][0]["changed"] == [".gitignore", "deps/own"]


def test_a_tasks_branch_that_the_user_has_checked_out_is_left_alone(repo):
    add_player(repo, "touch a.txt")
    write_tasks(repo, task("a", verify="false", retries=0))
    git(repo, "checkout", run_json(repo, *ISOLATED)[1]["unmerged"][0])
    done = pool(repo, "resume", "--retry-failed")
    assert (done.returncode, "switch to another" in done.stderr) == (2, True)


def test_a_sparse_checkout_with_strict_line_endings_takes_any_new_file(repo):
    repo.write({"far/old.txt": "old\n"})
    repo.commit()
    git(repo, "sparse-checkout", "set", "near")
    git(repo, "config", "core.autocrlf", "true")
    git(repo, "config", "core.safecrlf", "true")
    add_player(repo, "mkdir -p far; echo new > far/new.txt")
    write_tasks(repo, task("a", retries=0))
    code, result = run_json(repo, *ISOLATED)
    assert (code, result["tasks"][0]["changed"]) == (0, ["far/new.txt"])


@pytest.mark.parametrize("isolation", ["worktree", "none"])
def test_a_verify_that_a_later_task_may_have_broken_is_not_claimed_for_the_result(repo, isolation):
    add_player(repo, "sleep 0.05; echo $id > shared.txt")
    tasks = [task("a", verify="grep a shared.txt"), task("b", "a", verify="grep b shared.txt")]
    write_tasks(repo, *tasks)
    said = pool(repo, "run", "tasks.json", "--isolation", isolation).stdout
    assert "\nLater tasks changed files, and the verify of a was not run again;" in said
    if isolation == "worktree":
        description = Path(status(repo)["description"]).read_text()
        assert "- Passed in the task's worktree: `grep a shared.txt`\n" in description
        assert "- Passed: `grep b shared.txt`\n" in description


def test_nothing_is_ticked_while_the_closing_check_fails(repo):
    add_player(repo, "sleep 0.05; touch a")
    repo.write({"plan.md": "- [ ] T001 Add a parser\n"})
    done = pool(repo, "run", "plan.md", "--tick", "--check", "test ! -e a")
    assert (done.returncode, "[ ]" in repo.read("plan.md")) == (1, True)
