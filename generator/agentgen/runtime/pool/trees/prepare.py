"""Makes a new worktree ready for commands, and gives the variables that they run with."""

from __future__ import annotations

import os
import shlex
import shutil

from ...guard import system
from ...names import SLOT
from ..git import listed
from . import commits, evidence, hidden, memory, node, pythons, submodules, venvs, workspaces
from .places import within
from .survey import Survey

_DEPENDENCY_FILES = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "go.sum"),
    *("pyproject.toml", "requirements*.txt", "*.lock"),
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH")


def prepare(found: Survey, top: str) -> bool:
    """Add whatever the worktree lacks, and say whether `setup` must run again.

    It must after a `git clean`, and when the task or a merge has changed the dependencies.
    """
    known, checkout = memory.load(top), found.checkout
    was_cleaned = not all(os.path.lexists(f"{top}/{name}") for name in known.set_up or ())
    known.checkout, known.copied = checkout.top, sorted({*known.copied, *found.files})
    memory.save(top, known)
    commits.keep_reflog(top)
    submodules.provide(checkout.top, top, known.submodules)
    for name in found.files:
        _copy(checkout.path(name), top, name)
    for python in found.environments:
        venvs.provide(checkout, python, top)
    for modules in found.modules:
        node.provide(checkout, modules, top)
    if found.modules:
        workspaces.link_new_packages(top)
    earlier = known.dependency_files
    patterns = (f":(glob)**/{name}" for name in _DEPENDENCY_FILES)
    known.dependency_files = listed(top, "ls-files", "--stage", *patterns)
    memory.save(top, known)
    return was_cleaned or earlier not in (None, known.dependency_files)


def _copy(source: str, top: str, name: str) -> None:
    target = os.path.join(top, name)
    is_inside = within(target, os.path.realpath(top))  # A tracked link could lead out.
    if is_inside and os.path.isfile(source) and not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy2(source, target)


def copied(top: str) -> list[str]:
    """Files that came from the checkout. They can hold secrets, so no commit may take them."""
    return memory.load(top).copied


def record_borrowed(top: str, names: list[str]) -> None:
    """Remember that `names`, paths from `top`, hold the user's uncommitted work."""
    known = memory.load(top)
    known.borrowed = sorted({*known.borrowed, *names})
    memory.save(top, known)


def uncovered(top: str) -> list[str]:
    """Files from before the first worker that git would add, as after an edit to .gitignore."""
    known = memory.load(top)
    names = listed(top, "ls-files", "--others", "--exclude-standard")
    earlier = [name for name in names if hidden.is_under(name, known.set_up or [])]
    return [name for name in earlier if os.lstat(f"{top}/{name}").st_ctime_ns <= known.set_up_at]


def mark_ready(top: str) -> None:
    """Call before each turn of a worker: what changes from now on is the worker's doing."""
    known = memory.load(top)
    if known.is_turn_open:
        return  # The turn was cut short, and what it left is still to be looked at.
    if known.set_up is None:
        known.set_up = listed(top, "ls-files", "--others", "--directory", "--no-empty-directory")
        known.set_up_at = memory.now(top)
    known.is_turn_open, known.turn_began = True, memory.now(top)
    known.reflog_length = len(commits.reflog(top))
    evidence.clear_trace(top)
    memory.save(top, known)


def environment(found: Survey, top: str, slot: int) -> dict[str, str]:
    """The variables to lay over the user's own, for every command that runs in the worktree."""
    variables = {SLOT: str(slot), **evidence.trace_variables(top)}
    for name in _SEARCH_PATHS:
        if os.environ.get(name):
            entries = os.environ[name].split(os.pathsep)
            moved = (new for entry in entries for new in _moved(found, top, name, entry))
            variables[name] = os.pathsep.join(dict.fromkeys(moved))
    variables.update(_python_variables(found, top))
    # This reaches even an interpreter that a command names by its absolute path.
    roots = _import_roots(found, top)
    if roots:
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, [variables.get("PYTHONPATH"), *roots])
        )
    variables = {name: value for name, value in variables.items() if os.environ.get(name) != value}
    _write_script(top, variables)
    return variables


def _write_script(top: str, variables: dict[str, str]) -> None:
    """For a worker whose shell cannot be given variables, but can be made to read a script."""
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    system.write(memory.path(top, "env.sh"), "".join(exports))


def _moved(found: Survey, top: str, variable: str, entry: str) -> list[str]:
    """What takes the place of one folder of a search path."""
    if variable == "PATH":
        for python in found.environments:
            if entry == python.path_entry or _is_same(entry, os.path.join(python.prefix, "bin")):
                return [os.path.join(venvs.location(python, top), "bin"), entry]
    name = within(entry, found.checkout.top) if os.path.isabs(entry) else None
    if name is None:
        return [entry]
    own = os.path.normpath(os.path.join(top, name))
    # An untracked folder may hold tools that only the checkout has.
    return [own] if found.checkout.tracked(entry) else [own, entry]


def _python_variables(found: Survey, top: str) -> dict[str, str]:
    variables = {}
    for python in found.environments:
        for name in pythons.VARIABLES:
            if _is_same(os.environ.get(name, ""), python.prefix):
                variables[name] = venvs.location(python, top)
        if python.is_managed:  # Otherwise poetry would make an empty one for the new path.
            variables["VIRTUAL_ENV"] = venvs.location(python, top)
    if found.environments:
        variables["UV_VENV_CLEAR"] = "1"  # A `setup` with `uv venv` may replace ours.
    return variables


def _import_roots(found: Survey, top: str) -> list[str]:
    used = (python for python in found.environments if python.is_used or python.path_entry)
    roots = {root for python in used for root in python.roots}
    return [os.path.normpath(os.path.join(top, root)) for root in sorted(roots)]


def _is_same(path: str, other: str) -> bool:
    return os.path.isabs(path) and os.path.realpath(path) == os.path.realpath(other)


def release(found: Survey, top: str) -> None:
    """Call just before the worktree is removed."""
    for modules in found.modules:
        node.hand_on(modules, top)
    shutil.rmtree(venvs.outside_folder(top), ignore_errors=True)
