"""Gives a worktree its own copy of each node_modules.

Links to the user's would be quicker, but writes go through links, and Node resolves a linked
package's imports from where it really is, which leads back to the checkout's workspace packages.
So that a run pays for one copy a slot and not one a task, a finished worktree hands its copies on.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import UserError
from ...guard import system
from .. import store
from .places import within
from .sources import Checkout

# Written last. It keeps the copy out of commits, and whatever is newer than it was changed.
_STAMP, _STAMP_TEXT = ".gitignore", "# Copied by agentgen.\n*\n"
_SPARES = ".spare"
_CACHES = {".cache", ".vite", ".vite-temp", ".tmp"}
# Both commands share the disk's blocks with the original where the file system can.
_COPY = ("cp", "-ac") if sys.platform == "darwin" else ("cp", "-a")


@dataclass
class Modules:
    name: str  # The path from the checkout's top.
    links: dict[str, str]  # Links that would lead astray in a copy, with their right targets.
    shims: list[str]  # Files that hold the checkout's path, as pnpm's scripts do.


def find(checkout: Checkout) -> list[Modules]:
    found = []
    for parent in sorted({".", *checkout.folders_with("package.json")}):
        name = os.path.normpath(os.path.join(parent, "node_modules"))
        if os.path.isdir(checkout.path(name)) and name not in checkout.folders:
            found.append(_survey(checkout, name))
    return found


def _survey(checkout: Checkout, name: str) -> Modules:
    source = os.path.realpath(checkout.path(name))
    modules = Modules(name, {}, [])
    for link in _find(source, "-type", "l"):
        target = _right_target(checkout, name, source, link)
        if target != os.readlink(os.path.join(source, link)).rstrip("/"):
            modules.links[link] = target
    kinds = ("(", "-path", "*/.bin/*", "-o", "-name", ".pnpm-workspace-state*", ")")
    for file in _find(source, "-type", "f", *kinds, "-size", "-2000"):
        if f"{checkout.top}/" in store.read_text(os.path.join(source, file)):
            modules.shims.append(file)
    return modules


def _right_target(checkout: Checkout, name: str, source: str, link: str) -> str:
    """Relative within the checkout, so that it holds in any worktree; otherwise absolute."""
    folder = os.path.dirname(link)
    written = os.readlink(os.path.join(source, link))
    target = os.path.normpath(os.path.join(source, folder, written))
    if os.path.isabs(written):
        target = os.path.realpath(target)
    if target.startswith(f"{source}/"):
        target = checkout.path(name) + target[len(source) :]
    if os.path.commonpath([target, checkout.top]) != checkout.top:
        return target
    return os.path.relpath(target, checkout.path(name, folder))


def provide(checkout: Checkout, modules: Modules, top: str) -> None:
    target = os.path.join(top, modules.name)
    if os.path.lexists(target) or not os.path.isdir(os.path.dirname(target)):
        return
    source, draft = checkout.path(modules.name), f"{top}.modules"
    shutil.rmtree(draft, ignore_errors=True)
    _take_spare(_spares(top, modules), draft)
    missing = set(os.listdir(source)) - set(os.listdir(draft)) - _CACHES - {_STAMP}
    if missing:
        _run(source, *_COPY, *(f"./{entry}" for entry in sorted(missing)), draft)
    _redirect(checkout, modules, top, draft)
    system.write(os.path.join(draft, _STAMP), _STAMP_TEXT, 0o644)
    os.rename(draft, target)


def _redirect(checkout: Checkout, modules: Modules, top: str, copy: str) -> None:
    for link, target in modules.links.items():
        path = os.path.join(copy, link)
        if os.path.islink(path):
            os.unlink(path)
            os.symlink(target, path)
    for shim in modules.shims:
        path, original = os.path.join(copy, shim), checkout.path(modules.name, shim)
        if os.path.isfile(path) and os.path.isfile(original):
            text = store.read_text(original).replace(checkout.top, top)
            system.write(path, text, os.stat(original).st_mode)


def _take_spare(spares: str, draft: str) -> None:
    """Make `draft` a folder, with as much as can be trusted of a finished worktree's copy."""
    for spare in store.names_in(spares):
        try:
            os.rename(os.path.join(spares, spare), draft)
        except FileNotFoundError:
            continue  # Another worktree took it first.
        changed = _find(draft, "-cnewer", _STAMP)
        for entry in {path.partition("/")[0] for path in changed}:
            system.remove(os.path.join(draft, entry))
        return
    os.mkdir(draft)


def hand_on(modules: Modules, top: str) -> None:
    """Offer this worktree's copy to the next, unless an installer has replaced it."""
    folder = os.path.join(top, modules.name)
    with contextlib.suppress(OSError):
        is_own = within(folder, os.path.realpath(top)) == modules.name
        if is_own and store.read_text(os.path.join(folder, _STAMP)) == _STAMP_TEXT:
            os.makedirs(_spares(top, modules), exist_ok=True)
            os.rename(folder, os.path.join(_spares(top, modules), os.urandom(8).hex()))


def discard_spares(parent: str) -> None:
    """`parent` holds a run's worktrees. Deleting takes seconds, so it outlasts this process."""
    trash = os.path.join(os.path.dirname(parent), ".trash")
    if os.path.isdir(os.path.join(parent, _SPARES)):
        os.makedirs(trash, exist_ok=True)
        os.rename(os.path.join(parent, _SPARES), os.path.join(trash, os.urandom(8).hex()))
        script = 'rm -rf -- "$0"/* </dev/null >/dev/null 2>&1 &'
        subprocess.run(["sh", "-c", script, trash], cwd="/", start_new_session=True)


def _spares(top: str, modules: Modules) -> str:
    key = hashlib.sha256(os.fsencode(modules.name)).hexdigest()[:16]
    return os.path.join(os.path.dirname(top), _SPARES, key)


def _find(folder: str, *tests: str) -> Iterator[str]:
    """Paths below the folder. On tens of thousands of files, `find` is much the quickest."""
    output = _run(folder, "find", ".", "-mindepth", "1", *tests, "-print0")
    return (path.removeprefix("./") for path in output.split("\0") if path)


def _run(folder: str, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UserError(f"{folder} cannot be copied to a worktree: {said}")
    return os.fsdecode(done.stdout)
