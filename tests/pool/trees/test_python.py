"""A worktree imports its own code through every kind of editable install."""

import sys

import pytest

from agentgen.runtime.errors import UserError
from agentgen.runtime.pool.trees import survey
from harness.checkout import installer_env
from harness.machine import read_tree, write_tree
from pool.trees.support import CODE, activate, install


def assert_runs_own_code(tree, package, commands):
    tree.edit({f"{package}/__init__.py": CODE.format("new")})
    assert [tree.sh(command).stdout for command in commands] == ["new\n"] * len(commands)
    tree.edit({f"{package}/__init__.py": "def broken(:"})
    assert all("SyntaxError" in tree.sh(command, check=False).stderr for command in commands)


@pytest.mark.parametrize(
    "style, package",
    [("pth", "src/shop"), ("pth", "shop"), ("relative", "src/shop"), ("finder", "shop")],
)
def test_a_venv_in_the_project_runs_the_worktrees_code(machine, worktree, style, package):
    install(machine, machine.project / ".venv", style, package)
    tree = worktree()
    assert tree.found.doubts == []
    commands = [
        ".venv/bin/shop",
        "env -i .venv/bin/shop",
        ". .venv/bin/activate; shop",
        f"{machine.project}/.venv/bin/shop",
    ]
    assert_runs_own_code(tree, package, commands)
    assert tree.sh(".venv/bin/native").stdout == "native\n"
    assert tree.sh("git status --porcelain").stdout == f" M {package}/__init__.py\n"


@pytest.mark.parametrize("place", ["project/.venv", "home/venvs/shop"])
def test_an_activated_venv_runs_the_worktrees_code(machine, worktree, place):
    machine.env["XDG_STATE_HOME"] = str(machine.home / "a folder's name")
    venv = machine.home.parent / place
    install(machine, venv)
    activate(machine, venv)
    tree = worktree()
    script = '. "$(git rev-parse --git-dir)/agentgen/env.sh"; shop'
    commands = ["shop", "python -I -c 'import shop; shop.main()'", '"$VIRTUAL_ENV/bin/shop"']
    assert_runs_own_code(tree, "src/shop", commands)
    assert "SyntaxError" in machine.run("sh", "-c", script, cwd=tree.path).stderr

    tree.sh("rm -r src/shop")
    assert "No module named 'shop'" in tree.sh("shop", check=False).stderr
    tree.remove()
    assert list(tree.path.parent.iterdir()) == []


def test_a_venv_that_only_a_command_names_runs_the_worktrees_code(machine, worktree):
    venv = machine.home / "venv"
    install(machine, venv, "finder", "shop")
    commands = [f"{venv}/bin/shop"]
    assert_runs_own_code(worktree(commands=commands), "shop", commands)


def test_the_environment_that_poetry_keeps_elsewhere_is_stood_in_for(machine, worktree):
    venv = machine.home / "venv"
    machine.write({"poetry.lock": ""})
    install(machine, venv)
    write_tree(machine.bin, {"poetry": f"#!/bin/sh\necho {venv}\n"})
    (machine.bin / "poetry").chmod(0o755)
    assert_runs_own_code(worktree(), "src/shop", ['env -i "$VIRTUAL_ENV/bin/shop"'])


def test_an_install_for_the_user_with_no_venv_runs_the_worktrees_code(machine, worktree):
    install(machine, machine.home / "unused")
    site = machine.run("python3", "-m", "site", "--user-site").stdout.strip()
    write_tree(machine.home, {f"{site}/shop.pth": str(machine.project / "src")})
    assert_runs_own_code(worktree(), "src/shop", ["python3 -E -c 'import shop; shop.main()'"])


def test_a_generated_version_file_is_copied_and_a_cleaned_worktree_is_mended(machine, worktree):
    install(machine, machine.project / ".venv")
    machine.write({"src/shop/_version.py": "print(7)", "src/shop/uncommitted.py": ""})
    before = read_tree(machine.project / ".venv")
    tree = worktree()
    assert not tree.prepare()
    tree.sh("echo gone > .venv/bin/native; git clean -xfd")
    assert tree.prepare()
    assert tree.sh(".venv/bin/python -m shop._version").stdout == "7\n"
    assert not (tree.path / "src/shop/uncommitted.py").exists()
    assert read_tree(machine.project / ".venv") == before


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"style": "none", "origin": {"dir_info": {}}}, "as a copy"),
        ({"purelib": "false"}, "with compiled code"),
        ({"style": "links"}, "through a loader or a build folder"),
    ],
)
def test_an_install_that_cannot_follow_a_worktree_is_refused(machine, worktree, options, cause):
    site = install(machine, machine.project / ".venv", **options)
    (site / "pip").mkdir()
    with pytest.raises(UserError) as refusal:
        survey.require_certainty(worktree().found)
    assert f"shop is installed in {machine.project}/.venv {cause}" in str(refusal.value)
    assert str(refusal.value).endswith('setup = ".venv/bin/python -m pip install -e ."')


def test_an_unused_or_broken_venv_stops_nothing(machine, worktree):
    install(machine, machine.project / "old", style="none", origin={"dir_info": {}})
    machine.write({".venv/pyvenv.cfg": "home = /gone"})
    assert worktree().found.doubts == []


def test_real_pip_in_a_worktree_leaves_the_users_venv_alone(machine, worktree):
    project = '[project]\nname = "shop"\nversion = "1"\nscripts = {shop = "shop:main"}\n'
    files = {"pyproject.toml": project, "shop/__init__.py": CODE.format("old")}
    machine.write({**files, ".gitignore": ".venv\n*.egg-info\n__pycache__\n"})
    machine.commit()
    venv, online = machine.project / ".venv", installer_env()
    machine.run(sys.executable, "-m", "venv", venv, check=True)
    machine.run(venv / "bin/pip", "install", "-e", ".", "six", env=online, check=True)
    activate(machine, venv)
    machine.env["PYTHONDONTWRITEBYTECODE"] = "1"
    before = read_tree(venv)

    tree = worktree()
    assert_runs_own_code(tree, "shop", ["shop", "env -i .venv/bin/shop"])
    tree.env = online | machine.env | tree.env
    tree.edit({"shop/__init__.py": CODE.format("new")})
    tree.sh("pip uninstall --yes six; pip install -e . iniconfig")
    assert tree.sh("shop; python -c 'import iniconfig, six'").stdout == "new\n"
    assert read_tree(venv) == before
    assert machine.run("shop").stdout == "old\n"
