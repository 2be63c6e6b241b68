"""Looks once at the user's checkout, for all that its worktrees will need from it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...errors import UserError
from .. import store
from ..git import GitError, git, listed
from ..secret_values import Secrets, find_secrets
from . import node, pythons, workspaces
from .places import within
from .sources import Checkout, Doubt

INCLUDE = ".worktreeinclude"


@dataclass
class Survey:
    checkout: Checkout
    words: list[str]  # Those of the run's commands.
    environments: list[pythons.Environment]
    modules: list[node.Modules]
    files: list[str]  # Ignored files to copy.
    doubts: list[Doubt]
    secrets: Secrets


def survey(project: str, commands: Iterable[str]) -> Survey:
    """`commands` are all those that the run has for `setup`, `verify` and `check`."""
    checkout, lines = Checkout(project), sorted(set(commands))
    words = [word for line in lines for word in _words(line)]
    environments = pythons.find(checkout, sorted(set(words)))
    modules = node.find(checkout)
    included = _included(checkout)
    files = _files(checkout, included, environments, modules)
    secrets = find_secrets(checkout.top, sorted(set(files).intersection(included)))
    doubts = [*_changes_of_folder(checkout, words), *workspaces.doubts(checkout, lines)]
    doubts += _committed_environments(checkout, words)
    for environment in environments:
        if environment.is_used:
            doubts += pythons.doubts(checkout, environment)
    doubts = list(dict.fromkeys(doubts))
    return Survey(checkout, words, environments, modules, files, doubts, secrets)


def _files(
    checkout: Checkout,
    included: list[str],
    environments: list[pythons.Environment],
    modules: list[node.Modules],
) -> list[str]:
    roots = [root for environment in environments for root in environment.roots]
    names = {*included, *pythons.generated(checkout, roots)} - checkout.files
    provided = [one.name for one in environments] + [one.name for one in modules]
    folders = tuple(f"{name}/" for name in filter(None, provided))
    return _ignored(checkout, {name for name in names if not name.startswith(folders)})


def require_certainty(found: Survey) -> None:
    """For a run with no `setup`: refuse it if a worktree might not test its own code."""
    if not found.doubts:
        return
    lines = ["a worktree might not test its own code:"]
    lines += [f"  - {doubt.problem}" for doubt in found.doubts[:5]]
    if len(found.doubts) > 5:
        lines.append(f"  - and {len(found.doubts) - 5} more")
    setup = " && ".join(dict.fromkeys(doubt.setup for doubt in found.doubts if doubt.setup))
    if setup:
        in_toml = setup.replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f"Run with --setup {shlex.quote(setup)}, or add to [pool] in agentgen.toml:")
        lines.append(f'  setup = "{in_toml}"')
    raise UserError("\n".join(lines))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def _changes_of_folder(checkout: Checkout, words: Sequence[str]) -> Iterator[Doubt]:
    for word, argument in zip(words, words[1:]):
        folder = os.path.expanduser(argument)
        if word in ("cd", "pushd") and os.path.isabs(folder) and within(folder, checkout.top):
            problem = f"`{word} {argument}` leaves the worktree for your checkout"
            yield Doubt(f"{problem}; use a relative path, since commands start in the worktree", "")


def _committed_environments(checkout: Checkout, words: Sequence[str]) -> Iterator[Doubt]:
    """A worktree gets such a one as it is, with the checkout's paths in it."""
    for word in words:
        folder = os.path.normpath(word.rpartition("/bin/")[0])
        if "/bin/" in word and checkout.tracked(
            os.path.join(checkout.project, folder, "pyvenv.cfg")
        ):
            problem = f"git tracks the virtual environment {folder}, which imports your checkout"
            yield Doubt(f"{problem}; run `git rm -r --cached {shlex.quote(folder)}` and commit", "")


def _included(checkout: Checkout) -> list[str]:
    """The untracked files that match .worktreeinclude, which has the syntax of .gitignore."""
    names = []
    for folder in {checkout.top, checkout.project}:
        if os.path.isfile(os.path.join(folder, INCLUDE)):
            options = ("--others", "--ignored", "--full-name", f"--exclude-per-directory={INCLUDE}")
            names += listed(folder, "ls-files", *options)
    return [name for name in names if not re.search(f"(^|/){re.escape(store.RUNS)}/", name)]


def _ignored(checkout: Checkout, names: set[str]) -> list[str]:
    """Those of the files that git ignores. Any other is uncommitted work, which stays behind."""
    files = sorted(name for name in names if os.path.isfile(checkout.path(name)))
    if not files:
        return []
    question = "".join(f"./{name}\0" for name in files)
    try:
        answer = git(checkout.top, "check-ignore", "--no-index", "-z", "--stdin", stdin=question)
    except GitError:
        return []  # It exits 1 when none is ignored.
    return [name.removeprefix("./") for name in answer.split("\0") if name]
