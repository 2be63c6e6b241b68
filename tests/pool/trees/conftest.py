import os
import shutil
from pathlib import Path

import pytest

from agentgen.runtime.pool import private_repository
from agentgen.runtime.pool.trees import leftovers, places, prepare, submodules, survey, trespass
from harness.machine import write_tree


class Tree:
    """A worktree, taken through the steps that the pool takes it through."""

    def __init__(self, machine, name, commands):
        self.machine = machine
        self.found = survey.survey(str(machine.project), commands)
        self.path = Path(places.worktree_home(str(machine.project)), "run", name)
        self.top, self.kept = str(self.path), self.path.with_name(f"{name}.kept")
        private_repository.create_repository(str(machine.project), f"{self.top}/.git")
        machine.run("git", "checkout", "--detach", "main", cwd=self.path, check=True)
        self.prepare()
        self.env = prepare.environment(self.found, self.top, 1)
        self.begin_turn()

    def prepare(self):
        return prepare.prepare(self.found, self.top)

    def begin_turn(self):
        prepare.mark_ready(self.top)
        self.commands, self.edited = [], []

    def sh(self, line, check=True, logged=True):
        """A shell command of the worker's."""
        self.commands += [line] if logged else []
        return self.machine.run("sh", "-ec", line, cwd=self.path, env=self.env, check=check)

    def edit(self, files):
        """The worker's edit tool."""
        write_tree(self.path, files)
        self.edited += [str(self.path / name) for name in files]

    def trespass(self):
        return trespass.find(str(self.machine.project), self.top, self.edited, self.commands)

    def end_turn(self):
        left_out = [f":!{name}" for name in submodules.untracked(self.top)]
        git = {"cwd": self.path, "check": True}
        self.machine.run("git", "add", "--all", "--", ".", *left_out, **git)
        self.machine.run("git", "commit", "--quiet", "--allow-empty", "-m", "result", **git)
        found = leftovers.keep(self.top, "task", str(self.kept), self.edited, self.commands)
        assert found == leftovers.keep(self.top, "task", str(self.kept)), "it must be repeatable"
        return found

    def remove(self):
        prepare.release(self.found, self.top)
        shutil.rmtree(self.path)


@pytest.fixture
def worktree(machine, monkeypatch):
    """Makes worktrees of the machine's project, with this process in the machine's environment."""

    def add(name="task", commands=()):
        for variable in list(os.environ):
            monkeypatch.delenv(variable)
        for variable, value in machine.env.items():
            monkeypatch.setenv(variable, value)
        return Tree(machine, name, commands)

    return add
