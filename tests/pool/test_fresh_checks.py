"""A run claims only what `check` showed alone, in a fresh checkout of the branch's tip."""

from pathlib import Path

import pytest

from pool.support import (
    ISOLATED,
    add_player,
    git,
    list_branch_files,
    list_prompts,
    pool,
    run_json,
    start_pool,
    states,
    status,
    task,
    until,
    write_tasks,
)

# Like a server on a fixed port, the directory can exist only once.
USE_PORT = "mkdir ~/port && { sleep 0.3; rmdir ~/port; }"


@pytest.fixture
def repo(machine):
    machine.write({"util.js": "", "imports": "", ".gitignore": "dist/\ntasks.json\n"})
    machine.commit()
    return machine


def commit_on_branch(machine, branch, script):
    line = f"git switch -q {branch}; {script}; git add -A; git commit -qm user; git switch -q main"
    machine.run("sh", "-ec", line, check=True)


@pytest.mark.parametrize("isolation", ["worktree", "none"])
def test_failing_baseline_starts_no_worker(repo, isolation):
    add_player(repo, "touch fixed")
    write_tasks(repo, task("a"), task("b"))
    arguments = ("run", "tasks.json", "--isolation", isolation, "--check", "cat fixed")
    for _ in range(2):  # The first run does not block a second.
        done = pool(repo, *arguments)
        assert (done.returncode, list_prompts(repo)) == (1, [])
        assert (
            "Stopped: check exited with 1: cat fixed\n    cat: fixed: No such file" in done.stdout
        )
        assert "resume it with --no-baseline-check" in done.stdout
    assert pool(repo, "resume", "--no-baseline-check").returncode == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tasks.json", '{"baseline_check": false, "tasks": [{"id": "a", "prompt": "p"}]}'),
        ("tasks.md", "- baseline_check: false\n\n### a\n- prompt: p\n"),
        ("agentgen.toml", "[pool]\nbaseline_check = false\n"),
    ],
)
def test_baseline_check_can_be_turned_off_in_a_file(repo, name, text):
    add_player(repo, "touch fixed")
    write_tasks(repo, task("a"))
    repo.write({name: text})
    file = "tasks.md" if name == "tasks.md" else "tasks.json"
    repo.agentgen("pool", "run", file, "--check", "cat fixed", check=True)
    assert list_prompts(repo) == ["told-a-1"]


STALE_BUILD = """case $id in
a) mv util.js helper.js;;
b) echo util.js > imports
   until [ -e "${AGENTGEN_POOL_LOG%/logs/*}/a.done" ]; do sleep 0.02; done;;
fix-check-1) echo helper.js > imports;;
review-*) status=APPROVE;;
esac"""
BUILD = "mkdir -p dist; cp *.js dist; cd dist; ls . $(cat ../imports)"


@pytest.mark.parametrize("retries", ["0", "1"])
def test_pass_by_stale_build_output_is_caught_and_sent_to_a_worker(repo, retries):
    add_player(repo, STALE_BUILD)
    write_tasks(repo, task("a"), task("b"))
    options = ("--check", BUILD, "--review", "reviewer", "--retries", retries)
    done = pool(repo, "run", *ISOLATED, *options)
    if retries == "0":
        assert (done.returncode, "The branch passes" in done.stdout) == (1, False)
        assert "At the end, in a fresh checkout of the branch, check exited with 2" in done.stdout
        assert f"- Passed: `{BUILD}`" not in Path(status(repo)["description"]).read_text()
        return
    assert (done.returncode, "The branch passes" in done.stdout) == (0, True)
    assert "cannot access 'util.js'" in (repo.home / "told-fix-check-1-1").read_text()
    assert "Approved in review: a, b, fix-check-1" in done.stdout
    assert git(repo, "show", f"{status(repo)['branch']}:imports") == "helper.js\n"
    assert "== " in pool(repo, "logs", "fix-check-1", check=True).stdout
    write_tasks(repo, task("a"), task("b"), task("c"))
    assert list(states(run_json(repo, command="resume")[1])) == ["a", "b", "c", "fix-check-1"]


@pytest.mark.parametrize("command", ["verify", "check"])
def test_commands_that_need_one_port_fail_no_task(repo, command):
    add_player(repo, "case $id in review-*) status=APPROVE;; *) touch $id.txt;; esac")
    fields = {"verify": USE_PORT} if command == "verify" else {}
    write_tasks(repo, *(task(name, **fields) for name in "abcde"))
    options = ("--check", USE_PORT, "--review", "reviewer") if command == "check" else ()
    code, result = run_json(repo, *ISOLATED, "--retries", "0", *options)
    assert (code, result["done"]) == (0, 5)
    assert "it is flaky, or cannot run beside other commands" in result["warnings"][0]


def test_check_that_reuses_another_tasks_server_gives_each_its_own_verdict(repo):
    check = (
        'if ln -sT "$PWD" ~/server; then sleep 1; rm ~/server; test ! -e broken.txt; '
        "else test ! -e ~/server/broken.txt; fi"
    )
    wait = "[ $id = good ] || until [ -e ~/server ]; do sleep 0.02; done"
    add_player(repo, f"case $id in review-*) status=APPROVE;; *) touch $id.txt; {wait};; esac")
    write_tasks(repo, task("good"), task("broken"))
    _, result = run_json(
        repo, *ISOLATED, "--retries", "0", "--check", check, "--review", "reviewer"
    )
    assert states(result) == {"good": ("done", 1), "broken": ("failed", 1)}


def test_task_does_not_fail_while_another_worker_holds_the_port(repo):
    hold = "mkdir ~/port; until [ -e ~/tried ]; do sleep 0.02; done; sleep 0.5; rmdir ~/port"
    add_player(
        repo, f"if [ $id = a ]; then until [ -e ~/port ]; do sleep 0.02; done; else {hold}; fi"
    )
    write_tasks(repo, task("a", verify=f"touch ~/tried; {USE_PORT}"), task("b"))
    assert run_json(repo, *ISOLATED, "--retries", "0")[0] == 0


def test_failed_fix_task_does_not_count_once_the_user_has_fixed_the_branch(repo):
    add_player(repo, "[ $id = a ] && touch a.txt || status=BLOCKED")
    write_tasks(repo, task("a"))
    branch = run_json(repo, *ISOLATED, "--check", "test ! -e broken")[1]["branch"]
    commit_on_branch(repo, branch, "touch broken")
    assert states(run_json(repo, command="resume")[1])["fix-check-1"] == ("failed", 2)
    commit_on_branch(repo, branch, "rm broken")
    assert pool(repo, "resume").returncode == 0


def test_two_live_runs_get_different_slot_numbers(repo):
    add_player(
        repo, "touch ~/slot-$AGENTGEN_SLOT ~/began-$id; until [ -e ~/go ]; do sleep 0.02; done"
    )
    runs = []
    for name in "ab":
        write_tasks(repo, task(name), name=f"{name}.json")
        runs.append(start_pool(repo, "run", f"{name}.json"))
        until((repo.home / f"began-{name}").exists)
    (repo.home / "go").touch()
    for running in runs:
        running.communicate(timeout=60)
    assert sorted(path.name for path in repo.home.glob("slot-*")) == ["slot-1", "slot-2"]


@pytest.mark.parametrize(
    "check",
    [
        "ls util.js | tail -1",
        "! { ls util.js || yes; } | grep -q y",
        "true\nls util.js | tail -1\ntrue",
    ],
)
def test_pipeline_cannot_hide_a_failure(repo, check):
    add_player(repo, "rm util.js")
    write_tasks(repo, task("a"))
    code, result = run_json(repo, *ISOLATED, "--retries", "0", "--check", check)
    assert (code, states(result)) == (1, {"a": ("failed", 1)})


def test_sigpipe_in_a_pipeline_is_explained(repo):
    add_player(repo, "")
    write_tasks(repo, task("a", verify="yes | head -1", retries=0))
    assert "one got SIGPIPE" in run_json(repo, "tasks.json")[1]["tasks"][0]["reason"]


def test_check_that_fails_and_then_passes_on_the_same_files_is_reported(repo):
    add_player(repo, "touch a.txt")
    write_tasks(repo, task("a"))
    check = "test ! -e a.txt -o -e ~/again || { touch ~/again; false; }"
    done = pool(repo, "run", *ISOLATED, "--check", check)
    assert (done.returncode, "failed and then passed on the same files of a" in done.stdout) == (
        0,
        True,
    )


def test_user_commit_on_the_branch_withdraws_the_claim_until_it_is_checked(repo):
    add_player(repo, "touch a.txt; rm -f broken")
    write_tasks(repo, task("a"))
    branch = run_json(repo, *ISOLATED, "--check", "test ! -e broken")[1]["branch"]
    commit_on_branch(repo, branch, "touch broken")
    report = pool(repo, "status").stdout
    assert "The branch passes" not in report and "has not run in a fresh checkout" in report
    done = pool(repo, "resume", "--retries", "0")
    assert (done.returncode, "The branch passes" in done.stdout) == (1, False)
    code, result = run_json(repo, "--retries", "1", command="resume")
    assert (code, result["passes"], "broken" in list_branch_files(repo, result)) == (0, True, False)


def test_user_commit_during_the_final_check_is_checked_too(repo):
    add_player(repo, "touch a.txt")
    write_tasks(repo, task("a"))
    hold = "touch ~/held; until [ -e ~/go ]; do sleep 0.02; done"
    check = f"case $PWD in *checkout) if [ -e a.txt ]; then {hold}; fi;; esac; test ! -e broken"
    running = start_pool(repo, "run", *ISOLATED, "--check", check, "--retries", "0")
    until(lambda: (repo.home / "held").exists() or running.poll() is not None)
    commit_on_branch(repo, status(repo)["branch"], "touch broken")
    (repo.home / "go").touch()
    assert "in a fresh checkout of the branch, check exited" in running.communicate(timeout=60)[0]


def test_new_check_on_a_finished_run_is_run_and_pays_no_worker(repo):
    add_player(repo, "touch a.txt")
    write_tasks(repo, task("a"))
    run_json(repo, *ISOLATED, "--check", "true")
    assert pool(repo, "resume", "--check", "ture").returncode == 1
    assert "The branch passes: ls a.txt" in pool(repo, "resume", "--check", "ls a.txt").stdout
    assert list_prompts(repo) == ["told-a-1"]


def test_branch_reset_during_a_run_stops_it_with_nothing_lost(repo):
    hold = "touch ~/held; until [ -e ~/go ]; do sleep 0.02; done"
    add_player(repo, f"touch $id.txt; if [ $id = b ]; then {hold}; fi")
    write_tasks(repo, task("a"), task("b", "a"))
    running = start_pool(repo, "run", *ISOLATED)
    until((repo.home / "held").exists)
    git(repo, "branch", "--force", status(repo)["branch"], "main")
    (repo.home / "go").touch()
    report = running.communicate(timeout=60)[0]
    assert (running.returncode, "was reset or rewritten" in report) == (1, True)
    refused = pool(repo, "resume")
    assert refused.returncode == 2
    repo.run("sh", "-c", refused.stderr.split("`")[1], check=True)
    code, result = run_json(repo, command="resume")
    assert (code, list_prompts(repo)) == (0, ["told-a-1", "told-b-1"])
    assert {"a.txt", "b.txt"} <= set(list_branch_files(repo, result))


def test_rewritten_branch_of_a_finished_run_is_reported_and_its_work_kept(repo):
    add_player(repo, "touch $id.txt")
    write_tasks(repo, task("a"), task("b", "a"))
    result = run_json(repo, *ISOLATED, "--check", "true")[1]
    git(repo, "merge", result["branch"])
    git(repo, "rebase", "--update-refs", "--onto", "HEAD~2", "HEAD~1")
    report = pool(repo, "status").stdout
    assert "was reset or rewritten" in report and "The branch passes" not in report
    recorded = f"refs/agentgen/{result['run']}/tip"
    for _ in range(2):
        assert f"kept, not merged: {recorded}" in pool(repo, "clean", result["run"]).stdout
    git(repo, "cat-file", "-e", f"{recorded}:a.txt")


def test_resume_with_the_branch_checked_out_stops_before_any_worker(repo):
    add_player(repo, "touch $id.txt")
    write_tasks(repo, task("a"), task("b", "a"))
    git(repo, "switch", run_json(repo, *ISOLATED, "--max-cost", "0.25")[1]["branch"])
    done = pool(repo, "resume", "--max-cost", "9")
    assert (done.returncode, list_prompts(repo)) == (2, ["told-a-1"])
    assert "switch to another branch there" in done.stderr
    git(repo, "switch", "main")
    assert pool(repo, "resume", "--max-cost", "9").returncode == 0


def test_description_of_a_mixed_run_has_only_what_is_on_the_branch(repo):
    add_player(repo, "sleep 0.05; touch $id.txt")
    write_tasks(repo, task("a", isolation="worktree"), task("b", verify="ls b.txt", title="Shared"))
    description = Path(run_json(repo, "tasks.json")[1]["description"]).read_text()
    assert "`a.txt`" in description and "b.txt" not in description
    assert "- Not on this branch, since it ran in the checkout: Shared\n" in description


def test_task_that_changed_nothing_is_not_ticked(repo):
    add_player(repo, "[ $id = T002 ] || touch $id.txt")
    repo.write({"plan.md": "- [ ] T001 Add a parser\n- [ ] T002 Add a printer\n"})
    done = pool(repo, "run", "plan.md", "--tick", "--isolation", "worktree")
    assert repo.read("plan.md") == "- [x] T001 Add a parser\n- [ ] T002 Add a printer\n"
    assert 'Not ticked: Task "T002" changed nothing.' in done.stdout
