"""What a Node workspace needs beyond a copy of node_modules."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from ...guard.repository import ancestors
from .. import store
from ..git import listed
from .places import within
from .sources import Checkout, Doubt

_INSTALLERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")


def link_new_packages(top: str) -> None:
    """Link the workspace packages that were added since the user's install, as an install would."""
    names = listed(top, "ls-files", "package.json", "*/package.json")
    folders = (os.path.dirname(os.path.join(top, name)) for name in names)
    manifests = {folder: _manifest(folder) for folder in folders}
    homes = {str(one["name"]): folder for folder, one in manifests.items() if one.get("name")}
    for folder, manifest in manifests.items():
        for package in _linked_packages(folder, manifest, homes):
            link = os.path.join(folder, "node_modules", package)
            is_missing = not os.path.lexists(link) and not _installed(folder, package)
            if is_missing and within(link, os.path.realpath(top)):
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(os.path.relpath(homes[package], os.path.dirname(link)), link)


def _linked_packages(folder: str, manifest: dict[str, Any], homes: dict[str, str]) -> list[str]:
    """npm and yarn link all the members of a workspace, and pnpm those that a package asks for."""
    members: set[str] = set()
    for pattern in _strings(manifest.get("workspaces")):
        matches = glob.glob(os.path.join(glob.escape(folder), pattern))
        members.update(map(os.path.normpath, matches))
    packages = [package for package, home in homes.items() if home in members]
    for kind in _DEPENDENCIES:
        for package, wanted in manifest.get(kind, {}).items():
            if package in homes and str(wanted).startswith("workspace:"):
                packages.append(package)
    return packages


def doubts(checkout: Checkout, commands: Sequence[str]) -> Iterator[Doubt]:
    manifests = {
        name: _manifest(checkout.path(name)) for name in checkout.folders_with("package.json")
    }
    for folder, manifest in manifests.items():
        loader = os.path.normpath(os.path.join(folder, ".pnp.cjs"))
        if os.path.exists(checkout.path(loader)) and loader not in checkout.files:
            problem = f"{loader} is Yarn's map of the checkout's files, and git does not track it"
            yield Doubt(problem, _in(checkout, folder, "yarn install --immutable"))
        for kind in _DEPENDENCIES:
            for package, wanted in dict(manifest.get(kind) or {}).items():
                yield from _dependency(checkout, manifests, folder, package, wanted, commands)


def _dependency(
    checkout: Checkout,
    manifests: dict[str, dict[str, Any]],
    folder: str,
    package: str,
    wanted: object,
    commands: Sequence[str],
) -> Iterator[Doubt]:
    installed = _installed(checkout.path(folder), package)
    if not installed:
        return
    home = checkout.tracked(installed)
    if home in manifests:
        entry = _built_entry(checkout, home, manifests[home])
        if entry and not _builds(commands, manifests):
            problem = (
                f"{package} is imported through {entry}, which is built and so not in a worktree "
                "(`verify` must build it again, or it tests the code from before the task)"
            )
            yield Doubt(problem, _build_line(checkout, home, manifests))
    elif _is_local(checkout, folder, str(wanted)):
        problem = (
            f"{package} is installed as a copy, which edits do not reach "
            "(`verify` must install it again, or it tests the code from before the task)"
        )
        root, installer = _installer(checkout, folder)
        yield Doubt(problem, _in(checkout, root, f"{installer} install"))


def _installed(folder: str, package: str) -> str | None:
    places = (f"{above}/node_modules/{package}" for above in ancestors(folder))
    return next(filter(os.path.exists, places), None)


def _is_local(checkout: Checkout, folder: str, wanted: str) -> bool:
    kind, _, path = wanted.partition(":")
    if kind == "file":
        return checkout.tracked(checkout.path(folder, path)) in checkout.folders
    return kind == "workspace"


def _built_entry(checkout: Checkout, home: str, manifest: dict[str, Any]) -> str | None:
    """A file that the package is imported through, if git tracks none of those files."""
    entries = _strings(manifest.get("exports") or manifest.get("main"))
    scripts = [entry for entry in entries if not re.search(r"\.(d\.[cm]?ts|json)$|\*", entry)]
    names = [os.path.normpath(os.path.join(home, script)) for script in scripts]
    for name in names:
        if {name, f"{name}.js", f"{name}/index.js"} & checkout.files:
            return None
    # One that is not built in the checkout either is not what the tests import.
    return next((name for name in names if os.path.exists(checkout.path(name))), None)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for part in value:
            yield from _strings(part)


def _builds(commands: Sequence[str], manifests: dict[str, dict[str, Any]]) -> bool:
    """Whether a command builds, itself or through one of the top package's scripts."""
    text = " ".join(commands)
    scripts = dict(manifests.get(".", {}).get("scripts") or {})
    for word in text.split():
        text += f" {scripts.get(word, '')} {scripts.get(f'pre{word}', '')}"
    return bool(re.search(r"\b(build|compile|tsc (-b|--build))\b", text))


def _build_line(checkout: Checkout, home: str, manifests: dict[str, dict[str, Any]]) -> str:
    root, installer = _installer(checkout, home)
    has_script = "build" in (manifests.get(root, {}).get("scripts") or {})
    return _in(checkout, root if has_script else home, f"{installer} run build")


def _installer(checkout: Checkout, folder: str) -> tuple[str, str]:
    """The folder of the nearest lock file, and the program that it belongs to."""
    for above in filter(None, map(checkout.tracked, ancestors(checkout.path(folder)))):
        for lock, program in {**_INSTALLERS, "package-lock.json": "npm"}.items():
            if os.path.exists(checkout.path(above, lock)):
                return above, program
    return ".", "npm"


def _in(checkout: Checkout, folder: str, command: str) -> str:
    typed = checkout.as_typed(folder)
    return command if typed == "." else f"(cd {shlex.quote(typed)} && {command})"


def _manifest(folder: str) -> dict[str, Any]:
    try:
        manifest = json.loads(store.read_text(os.path.join(folder, "package.json")))
    except (OSError, ValueError):
        return {}  # Test fixtures are often broken on purpose.
    if not isinstance(manifest, dict):
        return {}
    tables = (*_DEPENDENCIES, "scripts")
    return {k: v for k, v in manifest.items() if k not in tables or isinstance(v, dict)}
