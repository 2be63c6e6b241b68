"""Where worktrees live, .worktreeinclude, submodules and the read-only shell."""

from pathlib import Path

import pytest

from agentgen.runtime.errors import UserError
from agentgen.runtime.pool.trees import prepare, survey
from harness.machine import write_tree


def test_worktrees_outlast_a_clean_of_the_checkout(machine, worktree):
    machine.commit()
    tree = worktree()
    machine.run("git", "clean", "-xffd", check=True)
    assert tree.path.exists()
    assert machine.project not in tree.path.parents
    assert prepare.environment(tree.found, tree.top, 3)["AGENTGEN_SLOT"] == "3"


def test_a_state_folder_inside_the_repository_is_refused(machine, worktree):
    machine.commit()
    machine.env["XDG_STATE_HOME"] = str(machine.project / "state")
    with pytest.raises(UserError, match="set XDG_STATE_HOME to a folder outside it"):
        worktree()


def test_a_command_that_goes_back_to_the_checkout_is_refused(machine, worktree):
    machine.commit()
    found = worktree(commands=[f"cd {machine.project}&&make", "cd /tmp; echo 'open"]).found
    with pytest.raises(UserError, match=f"`cd {machine.project}` leaves the worktree"):
        survey.require_certainty(found)


def test_a_virtual_environment_that_was_committed_is_refused(machine, worktree):
    machine.write({"env/pyvenv.cfg": "", "env/bin/pytest": ""})
    machine.commit()
    survey.require_certainty(worktree("other", ["pytest"]).found)
    with pytest.raises(UserError, match="git rm -r --cached env`"):
        survey.require_certainty(worktree(commands=["./env/bin/pytest -q"]).found)


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_included_files_are_copied_if_git_ignores_them(machine, worktree, start, end):
    machine.write({".gitignore": ".env*\ncerts/\nbig.bin\n", "tracked": "committed"})
    machine.commit()
    patterns = [".env*", "# A comment.", "!.env.production", "certs/", "draft", "tracked", ""]
    names = [".env", "api/.env.é t", ".env.production", "certs/a/key", "big.bin", "draft"]
    machine.write(dict.fromkeys([*names, "tracked"], "local"))
    machine.write({".worktreeinclude": start + end.join(patterns)})
    tree = worktree()
    assert prepare.copied(tree.top) == [".env", "api/.env.é t", "certs/a/key"]
    assert tree.sh("cat .env certs/a/key tracked").stdout == "locallocalcommitted"
    assert tree.sh("ls").stdout.split() == ["api", "certs", "tracked"]

    tree.edit({".env": "changed"})
    tree.prepare()
    assert (tree.path / ".env").read_text() == "changed"
    assert machine.read(".env") == "local"


@pytest.mark.parametrize("name, is_needed", [("api/uv.lock", True), ("api/app.py", False)])
def test_setup_is_needed_once_more_when_dependencies_change(machine, worktree, name, is_needed):
    machine.commit()
    tree = worktree()
    tree.edit({name: "new"})
    tree.end_turn()
    assert [tree.prepare(), tree.prepare()] == [is_needed, False]


@pytest.fixture
def submodule(machine):
    """lib, which holds lib/inner. Neither's origin can be reached any more."""
    allow = ("git", "-c", "protocol.file.allow=always", "submodule")
    for name in ("inner", "lib"):
        write_tree(machine.home / name, {"file": name})
        machine.run("git", "init", cwd=machine.home / name, check=True)
    machine.run("sh", "-c", "git add .; git commit -m a", cwd=machine.home / "inner", check=True)
    machine.run(*allow, "add", machine.home / "inner", cwd=machine.home / "lib", check=True)
    machine.run("sh", "-c", "git add .; git commit -m a", cwd=machine.home / "lib", check=True)
    machine.run(*allow, "add", machine.home / "lib", check=True)
    machine.run(*allow, "update", "--init", "--recursive", check=True)
    machine.commit()
    machine.run("rm", "-rf", machine.home / "lib", machine.home / "inner", check=True)
    return machine.project / "lib"


def test_submodules_come_from_the_checkout_and_follow_a_merge(machine, worktree, submodule):
    tree = worktree()
    assert tree.sh("cat lib/file lib/inner/file; git status --porcelain").stdout == "libinner"
    assert tree.end_turn() == []

    machine.run("sh", "-c", "echo new > file; git commit -am b", cwd=submodule, check=True)
    machine.commit()
    tree.sh(f"git checkout --detach $(git -C {machine.project} rev-parse main)")
    tree.prepare()
    assert tree.sh("cat lib/file; git status --porcelain").stdout == "new\n"
    assert tree.end_turn() == []
    tree.remove()
    assert machine.run("git", "status", "--porcelain", check=True).stdout == ""


@pytest.mark.parametrize(
    "work, reading",
    [
        ("cd lib; echo work > file", "cat file"),
        ("cd lib/inner; echo work > new", "cat inner/new"),
        ("cd lib; echo work > file; git commit -am w", "git show HEAD:file"),
        ("cd lib; echo work > file; git commit -am w; git checkout HEAD^", "git show @{1}:file"),
        ("cd lib; echo work > file; git stash", "git show stash:file"),
    ],
)
def test_work_in_a_submodule_is_kept(machine, worktree, submodule, work, reading):
    tree = worktree()
    tree.sh(work)
    [left] = tree.end_turn()
    tree.remove()
    assert left.blocks and left.what.startswith("the submodule lib has changes")
    assert machine.run("sh", "-c", reading, cwd=left.where).stdout == "work\n"
    assert machine.read("lib/file") == "lib"


def test_files_in_a_submodule_that_is_not_checked_out_are_kept(machine, worktree, submodule):
    machine.run("git", "submodule", "deinit", "--force", "lib", check=True)
    tree = worktree()
    tree.edit({"lib/new": "work"})
    [left] = tree.end_turn()
    assert left.blocks and Path(left.where, "new").read_text() == "work"
