"""The uncommitted files that a worktree borrows from the user's checkout."""

from __future__ import annotations

import glob
import os
import shutil

from .. import hosts
from ..guard import repository
from ..names import SUPPORT
from . import store
from .git import listed
from .trees.places import within

_DOCUMENTS = ("**/*.md", "**/*.txt", "**/*.rst", "contracts/**")
# What is installed is no document. Nor is a list of dependencies, which commands would go by.
_NO_DOCUMENTS = (
    *("*node_modules/*", "*site-packages/*", "*.egg-info/*"),
    *("*/requirements.txt", "*/requirements-*.txt", "*/CMakeLists.txt"),
)


def find(cwd: str, plan: str) -> list[str]:
    """The hosts' files, which give a worker its role and its guard, and the plan's documents.

    The paths start at `cwd`. `plan` is the absolute path of the task file.
    """
    wanted, unwanted = [SUPPORT], [store.RUNS, "*.pyc", *_NO_DOCUMENTS]
    for host in hosts.carried():
        wanted += hosts.module(host, "pool").PROJECT_FILES
        unwanted += hosts.module(host, "pool").NEVER_COPIED
    name = _plan_name(cwd, plan)
    only_if_new = []
    if name:
        wanted.append(f":(literal){name}")
        if os.path.dirname(name):
            folder = "".join(f"\\{c}" if c in "*?[\\" else c for c in os.path.dirname(name))
            wanted += [f":(glob){folder}/{pattern}" for pattern in _DOCUMENTS]
        else:
            only_if_new.append(":(glob)*.md")  # An edit to the README is no part of the plan.
    paths = ["--", *wanted, *(f":(exclude){path}" for path in unwanted)]
    names = listed(cwd, "ls-files", "--others", *paths, *only_if_new)
    names += listed(cwd, "diff-index", "--name-only", "--relative", "HEAD", *paths)
    return [name for name in names if os.path.isfile(os.path.join(cwd, name))]


def _plan_name(cwd: str, plan: str) -> str | None:
    """The plan's path from `cwd`, or None if it lies outside. The plan may itself be a link."""
    folder = within(os.path.dirname(plan), os.path.realpath(cwd))
    return os.path.normpath(os.path.join(folder, os.path.basename(plan))) if folder else None


def copy_outside_plan(run: store.Run, cwd: str, plan: str) -> None:
    """Workers may not read outside the project, and the plan's folder is too much to grant."""
    if os.path.isfile(plan) and not _plan_name(cwd, plan):
        os.makedirs(run.path(store.PLAN), exist_ok=True)
        store.replace_text(run.path(store.PLAN, os.path.basename(plan)), store.read_text(plan))


def copy_from_main_checkout(cwd: str, top: str) -> list[str]:
    """Copy each of the hosts' MAIN_CHECKOUT_PATHS that `top` lacks. Return the paths from `top`."""
    main_checkout, names = repository.get_main_checkout(cwd), []
    for host in hosts.carried():
        for path in hosts.module(host, "pool").MAIN_CHECKOUT_PATHS:
            source = os.path.join(main_checkout, path)
            if os.path.lexists(os.path.join(top, path)) or not os.path.exists(source):
                continue
            if os.path.isfile(source):
                # The grants of a tracked settings file need trust; those of a copy would not.
                names += listed(main_checkout, "ls-files", "--others", "--", path)
            elif not listed(repository.work_tree(cwd), "ls-files", "--", path):
                files = glob.glob(f"{glob.escape(source)}/**", recursive=True)
                names += [os.path.relpath(one, main_checkout) for one in files]
    names = [name for name in names if os.path.isfile(os.path.join(main_checkout, name))]
    copy(names, main_checkout, top)
    return names


def copy(names: list[str], source: str, target: str) -> None:
    for name in names:
        path = os.path.join(target, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.islink(path):
            os.unlink(path)
        shutil.copy(os.path.join(source, name), path)
