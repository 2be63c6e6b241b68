"""A worker cannot change the user's repository, and the user's git settings drop no work."""

import shutil
from pathlib import Path

import pytest

from harness.machine import REPO, read_tree
from harness.release import install_release
from pool.support import (
    HOLD_ONCE,
    ISOLATED,
    add_player,
    git,
    list_branch_files,
    pool,
    reasons,
    run_json,
    start,
    start_pool,
    status,
    task,
    until,
    write_tasks,
)

RECENT_GIT = REPO / ".cache/git/bin/git"


@pytest.fixture
def repo(machine):
    machine.write({"a.txt": "base\n", "far/b.txt": "base\n", ".gitignore": "out/\n.notes/\n"})
    machine.commit()
    return machine


def run_one_task(machine, script, *options, **fields):
    add_player(machine, script)
    write_tasks(machine, task("a", retries=0, **fields))
    return run_json(machine, *ISOLATED, *options)


def create_stash(machine):
    machine.write({"a.txt": "the user's stash\n"})
    git(machine, "stash")
    return git(machine, "rev-parse", "stash")


def test_stash_and_pop_leave_the_users_stash(repo):
    stash = create_stash(repo)
    code, result = run_one_task(repo, "touch new.txt; git stash; git stash pop")
    assert (code, result["tasks"][0]["changed"]) == (0, ["new.txt"])
    assert git(repo, "rev-parse", "stash") == stash


def test_worker_and_setup_cannot_change_config_hooks_or_branches(repo):
    git(repo, "branch", "release")
    config = repo.read(".git/config")
    script = (
        "git config core.hooksPath x; git config user.email w@x; git branch -D release; touch n"
    )
    hooks = '"$(git rev-parse --git-path hooks)"'
    code, result = run_one_task(
        repo, script, "--setup", f"mkdir -p {hooks}; touch {hooks}/pre-push"
    )
    assert (code, repo.read(".git/config")) == (0, config)
    assert "release" in git(repo, "branch")
    assert not (repo.project / ".git/hooks/pre-push").exists()
    assert git(repo, "log", "-1", "--format=%ae", result["branch"]) == "test@example.com\n"


def test_worker_sees_the_users_tags_excludes_and_conditional_config(repo):
    git(repo, "tag", "-am", "one", "v1")
    git(repo, "config", "odd.sub.section.key", 'a "b"\\\nc')
    repo.write({".git/info/exclude": "*.mine\n"})
    (repo.home / "work").write_text("[user]\nemail = work@example.com\n")
    git(repo, "config", "--global", f"includeIf.gitdir:{repo.project}/.path", "~/work")
    script = (
        "touch x.mine; { git describe; git config user.email; git config odd.sub.section.key; } >n"
    )
    _, result = run_one_task(repo, script)
    assert git(repo, "show", f"{result['branch']}:n") == 'v1\nwork@example.com\na "b"\\\nc\n'
    assert result["tasks"][0]["changed"] == ["n"]


@pytest.mark.parametrize(
    ("setting", "script", "expected"),
    [
        ("sparse-checkout set near", "mkdir -p far; echo new > far/b.txt", "far/b.txt"),
        ("config core.ignoreCase true", "touch A.txt", "A.txt"),
        ("config --global core.ignoreCase true", "touch A.txt", "A.txt"),
        ("config core.fileMode false", "chmod +x a.txt", "a.txt"),
        ("config core.ignoreStat true", "echo new > a.txt", "a.txt"),
        ("status", "git update-index --skip-worktree a.txt; echo new > a.txt", "a.txt"),
        ("status", "git update-index --assume-unchanged a.txt; rm a.txt", "a.txt"),
    ],
)
def test_change_is_committed_despite_git_setting(repo, setting, script, expected):
    git(repo, *setting.split())
    code, result = run_one_task(repo, script)
    assert (code, result["tasks"][0]["changed"]) == (0, [expected])


@pytest.mark.skipif(not RECENT_GIT.exists(), reason="reftable needs git 2.45; run scripts/setup")
@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
def test_abandoned_commit_is_kept_in_other_repository_formats(machine, option):
    (machine.bin / "git").unlink()
    (machine.bin / "git").symlink_to(RECENT_GIT)
    shutil.rmtree(machine.project / ".git")
    git(machine, "init", option)
    git(machine, "config", "--global", "init.defaultRefFormat", "reftable")
    machine.commit()
    abandon = "echo work > n; git add n; git commit -qm n; git checkout -q HEAD^"
    add_player(machine, f"if [ $id = a ]; then {abandon}; else touch b; fi")
    write_tasks(machine, task("a", retries=0), task("b"))
    code, result = run_json(machine, *ISOLATED)
    assert (code, list_branch_files(machine, result)) == (1, ["b"])
    assert [git(machine, "show", f"{name}:n") for name in result["unmerged"]] == ["work\n"]


def test_lfs_files_and_checkout_filters_work(repo):
    git(repo, "lfs", "install", "--local")
    for direction in ("clean", "smudge"):
        git(repo, "config", f"filter.rot.{direction}", "tr a-z n-za-m")
    attributes = "*.bin filter=lfs -text\n*.rot filter=rot\n"
    repo.write({".gitattributes": attributes, "old.bin": "large\n", "old.rot": "plain\n"})
    repo.commit()
    add_player(repo, "case $id in a) cat old.* | tee a.rot > a.bin;; b) cat a.bin a.rot > b;; esac")
    write_tasks(repo, task("a"), task("b", "a"))
    git(repo, "merge", run_json(repo, *ISOLATED)[1]["branch"])
    assert (repo.read("a.bin"), repo.read("b")) == ("large\nplain\n", "large\nplain\n" * 2)
    assert git(repo, "show", "HEAD:a.bin").startswith("version https://git-lfs")
    assert git(repo, "show", "HEAD:a.rot") == "ynetr\ncynva\n"


@pytest.mark.parametrize(
    "command",
    [
        "git clone -q --depth 1 file://{source} {target}",
        "git clone -q --filter=blob:none --sparse file://{source} {target}",
        "git worktree add -q {target}",
    ],
)
def test_run_in_shallow_clone_partial_clone_or_linked_worktree(repo, command):
    repo.commit()
    git(repo, "config", "uploadpack.allowFilter", "true")
    target = repo.home / "copy"
    repo.run("sh", "-c", command.format(source=repo.project, target=target), check=True)
    repo.project = target
    code, result = run_one_task(repo, "git log > /dev/null && cp far/b.txt n", "--check", "true")
    assert (code, git(repo, "show", f"{result['branch']}:n")) == (0, "base\n")


def test_ignored_deliverable_is_kept_and_named_but_command_output_is_not(repo):
    script = "mkdir -p out/__pycache__; echo rows | tee out/__pycache__/a.pyc > out/report.csv"
    code, result = run_one_task(repo, script, verify="cp out/report.csv out/by-verify")
    [kept] = result["unmerged"]
    assert (code, read_tree(Path(kept))) == (0, {"out/report.csv": b"rows\n"})
    assert f"no commit holds out/report.csv; it is kept in {kept}" in pool(repo, "status").stdout


def test_kept_files_are_named_after_a_kill_during_removal(repo):
    _, result = run_one_task(repo, "mkdir out; echo rows > out/report.csv")
    journal = Path(result["folder"], "journal.jsonl")
    journal.write_text(journal.read_text().partition('{"event": "removed"')[0])
    assert run_json(repo, command="resume")[1]["unmerged"] == result["unmerged"] != []


def test_ignored_notes_in_a_stopped_worktree_survive_clean_and_resume(repo):
    add_player(repo, "")
    write_tasks(repo, task("a", verify=HOLD_ONCE))
    running = start_pool(repo, "run", *ISOLATED)
    until((repo.home / "held").exists)
    running.terminate()
    running.communicate(timeout=60)
    stopped = status(repo)
    notes = Path(stopped["unmerged"][0], ".notes")
    notes.mkdir()
    (notes / "idea").write_text("mine")
    assert "kept, not merged" in pool(repo, "clean", stopped["run"]).stdout
    [kept] = run_json(repo, command="resume")[1]["unmerged"]
    assert read_tree(Path(kept)) == {".notes/idea": b"mine"}


def test_edit_to_a_borrowed_file_is_kept_but_not_committed(repo):
    repo.write({"NOTES.md": "* private\n"})
    code, result = run_one_task(repo, "sed -i 's/^[*]/-/' *.md; touch n; git add -A")
    assert (code, result["tasks"][0]["changed"]) == (0, ["n"])
    assert read_tree(Path(result["unmerged"][0])) == {"NOTES.md": b"- private\n"}
    assert "it edited your uncommitted NOTES.md" in result["tasks"][0]["note"]


def test_deleted_git_directory_keeps_the_worktree(repo):
    _, result = run_one_task(repo, "rm -rf .git; touch work.txt")
    assert "its .git directory was removed" in reasons(result)["a"]
    assert Path(result["unmerged"][0], "work.txt").exists()
    assert git(repo, "status", "--porcelain") == "?? tasks.json\n"


def test_run_of_0_2_0_resumes_in_private_repositories(repo):
    """Task a has landed, b is interrupted while it resolves a conflict, and c has not started."""
    stash = create_stash(repo)
    add_player(
        repo,
        f"""case $id-$turn in
        a-1) echo a > a.txt;;
        b-1) echo b | tee b.txt > a.txt
             until [ -e "${{AGENTGEN_POOL_LOG%/logs/*}}/a.done" ]; do sleep 0.05; done;;
        b-2) echo draft > draft.txt; {HOLD_ONCE};;
        b-3) git stash clear; echo both > a.txt;;
        c-1) touch c.txt;;
        esac""",
    )
    write_tasks(repo, task("a"), task("b"), task("c", "b"))
    release = install_release(repo, "0.2.0")
    running = start(repo, release.program, "pool", "run", *ISOLATED, "--check", "true")
    until((repo.home / "held").exists)
    running.terminate()
    running.communicate(timeout=60)
    assert len(git(repo, "worktree", "list").splitlines()) == 2

    code, result = run_json(repo, command="resume")
    assert (code, result["passes"], result["unmerged"]) == (0, True, [])
    assert [one["changed"] for one in result["tasks"]] == [
        ["a.txt"],
        ["a.txt", "b.txt", "draft.txt"],
        ["c.txt"],
    ]
    assert git(repo, "rev-parse", "stash") == stash
    assert len(git(repo, "worktree", "list").splitlines()) == 1
