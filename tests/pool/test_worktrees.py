"""isolation: worktree, with real git and a stand-in host."""

from pathlib import Path

import pytest

from harness.machine import read_tree
from pool.support import ISOLATED, git, pool, reasons, run_json, task, write_tasks


@pytest.fixture
def repo(stand_in):
    stand_in.write({"shared.txt": "base\n"})
    stand_in.commit()
    return stand_in


def files(machine, branch):
    return git(machine, "ls-tree", "-r", "--name-only", branch).split()


def test_work_is_merged_for_dependents_and_the_users_tree_is_untouched(repo):
    write_tasks(
        repo,
        task("a b/한", prompt="echo a > a.txt", isolation="worktree", verify="touch dropping"),
        task("commits", prompt="touch c.txt; git add .; git commit -qm mine", isolation="worktree"),
        task("follows", "a b/한", "commits", prompt="cp a.txt b.txt", verify="test -e c.txt"),
    )
    repo.write({"shared.txt": "edited\n", "staged.txt": "", ".claude/settings.json": "{}"})
    git(repo, "add", "staged.txt")
    before = git(repo, "status", "--porcelain", "--branch"), git(repo, "rev-parse", "HEAD")
    code, result = run_json(repo, "tasks.json")
    assert code == 0
    assert files(repo, result["branch"]) == ["a.txt", "b.txt", "c.txt", "shared.txt"]
    assert (
        git(repo, "status", "--porcelain", "--branch"),
        git(repo, "rev-parse", "HEAD"),
    ) == before
    assert git(repo, "branch", "--format=%(refname:short)").split() == [result["branch"], "main"]
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_unmerged_work_is_kept_on_a_branch(repo):
    write_tasks(
        repo,
        task("unverified", prompt="touch one.txt", verify="false"),
        task("slow", prompt="touch two.txt; sleep 300", timeout=2),
        task("idle", prompt="reply=nothing"),
    )
    result = run_json(repo, *ISOLATED, "--retries", "0")[1]
    kept = sorted(files(repo, branch) for branch in result["unmerged"])
    assert kept == [["one.txt", "shared.txt"], ["shared.txt", "two.txt"]]
    assert files(repo, f"agentgen/{result['run']}") == ["shared.txt"]


def test_a_project_in_a_sub_folder_with_no_git_identity(repo):
    (repo.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    repo.write({"app/agentgen.toml": "", "app/.claude/agents/x.md": "x"})
    prompt = "test -e .claude/agents/x.md && touch made"
    write_tasks(repo, task("a", prompt=prompt), name="app/tasks.json")
    done = pool(repo, "run", *ISOLATED, cwd=repo.project / "app")
    assert files(repo, done.stdout.split()[-1]) == ["app/made", "shared.txt"]


def test_no_commit_means_a_refusal(stand_in):
    write_tasks(stand_in, task("a"))
    done = pool(stand_in, "run", *ISOLATED)
    assert (done.returncode, "at least one commit" in done.stderr) == (2, True)


def test_work_in_a_nested_repository_is_kept_and_is_not_done(repo):
    nested = "git init -q app; cd app; echo mine > main.py; git add .; git commit -qm x"
    write_tasks(repo, task("a", prompt=nested, retries=0))
    code, result = run_json(repo, *ISOLATED)
    assert (code, "repository of its own" in reasons(result)["a"]) == (1, True)
    assert Path(result["unmerged"][0], "main.py").read_text() == "mine\n"


def test_ignored_work_is_set_aside_and_caches_are_not(repo):
    repo.write({".gitignore": "lib/\n__pycache__/\n"})
    repo.commit()
    work = "mkdir -p src/lib x/__pycache__; touch src/lib/util.py src/main.py x/__pycache__/a"
    write_tasks(repo, task("a", prompt=work))
    code, result = run_json(repo, *ISOLATED)
    [kept] = map(Path, result["unmerged"])
    assert (code, list(read_tree(kept))) == (0, ["src/lib/util.py"])


def test_a_borrowed_file_never_enters_the_history(repo):
    write_tasks(repo, task("a", prompt="touch a.txt; git add -A; git commit -qm all"))
    repo.write({".mcp.json": '{"token": "secret"}'})
    _, result = run_json(repo, *ISOLATED)
    assert git(repo, "log", "--format=", "--name-only", f"main..{result['branch']}") == "a.txt\n"
