"""Tells the ignored files that a worker wrote from caches and build output."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Collection, Iterator

from ..git import listed

# Languages that people write, and that builds seldom produce; then those that builds produce too.
_AUTHORED = re.compile(
    r"(?<!\.d)\.(py|go|rs|[cm]?tsx?|jsx|vue|svelte|java|kt|scala|rb|php|swift|cs|c|cc|cpp|h|hpp"
    r"|exs?|hs|lua|dart|zig|sh|sql|proto|scss)$"
)
_EMITTED = re.compile(r"\.([cm]?js|css|d\.[cm]?ts|map|html)$")
_COMPILED = re.compile(
    r"\.(py[co]|o|a|so|dylib|class|tsbuildinfo|\w*cache|coverage(\..*)?|DS_Store)$"
)
# Folders of tools: any whose name starts with a dot, these names, and any that holds a marker.
_TOOLS = re.compile(r"\..*|node_modules|__pycache__|.*\.egg-info")
_CACHES = re.compile(r"node_modules|__pycache__|.*\.egg-info")
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "build.ninja")
_OUTPUT = {"build", "_build", "dist", "out", "target", "coverage", "htmlcov", "site", "bin", "obj"}
_MANIFEST = re.compile(
    r"package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|Makefile|conf\.py"
    r"|build\.gradle.*|CMakeLists\.txt|.*\.csproj"
)
_SCRATCH_FOLDERS = {"tmp", ".tmp", "temp", ".temp", "scratch", ".scratch"}
_SCRATCH_FILE = re.compile(r"\.(tmp|bak)$|(^|/)\.env(?!.*\.(example|sample|template))|\.local\b")
_GENERATED = re.compile(rb"generated|do not edit", re.IGNORECASE)


def find(
    top: str, checkout: str, since: int, edited: Collection[str], by_shell: Collection[str]
) -> dict[str, bool]:
    """Ignored files worth keeping that changed at or after `since`, and whether each is source.

    `edited` and `by_shell` are those that the worker's log shows it writing; all are from `top`.
    """
    named = {*edited, *by_shell}
    names = {name for name in _ignored(top, named) if _is_new(top, checkout, name, since)}
    if not names:
        return {}
    found, tracked = {}, _Tracked(top)
    for name in sorted(names):
        if name in named or not _is_built(top, checkout, name, tracked):
            is_code = name in edited or _AUTHORED.search(name) or _EMITTED.search(name)
            found[name] = bool(is_code) and not _is_incidental(checkout, name, tracked)
    return found


def list_uncommitted(top: str) -> Iterator[str]:
    """Yield each untracked, ignored or modified file of `top`, except caches and dependencies."""
    for entry in listed(top, "ls-files", "--others", "--modified", "--directory"):
        yield from (name for name in _walk(top, entry, _CACHES) if not _COMPILED.search(name))


def _ignored(top: str, named: set[str]) -> Iterator[str]:
    """The ignored files. In the folders of tools, only the named ones count."""
    entries = listed(top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    yield from (name for name in named if is_under(name, entries))
    for entry in entries:
        yield from _walk(top, entry, _TOOLS)


def _is_incidental(checkout: str, name: str, tracked: _Tracked) -> bool:
    """A scratch file, or a document that the user too keeps out of git, such as the plan."""
    if name.endswith(".md") and os.path.exists(os.path.join(checkout, name)):
        return True
    return tracked.is_in(name, _SCRATCH_FOLDERS) or bool(_SCRATCH_FILE.search(name))


class _Tracked:
    """What git's files say about where the output of a build comes from, and where it goes."""

    def __init__(self, top: str) -> None:
        names = listed(top, "ls-files")
        self._file_names = {os.path.basename(name) for name in names}
        self._stems = {_without_suffix(name) for name in names}
        manifests = (name for name in names if _MANIFEST.fullmatch(os.path.basename(name)))
        self._packages = {"", *map(os.path.dirname, manifests)}

    def has_namesake(self, name: str) -> bool:
        return os.path.basename(name) in self._file_names

    def has_source_of(self, name: str) -> bool:
        """As lib/view.js is made from src/view.ts, or from a view.ts beside it."""
        parts = _without_suffix(name).split("/")
        in_src = ([*parts[:n], "src", *parts[n + 1 :]] for n in range(len(parts) - 1))
        return any("/".join(path) in self._stems for path in (parts, *in_src))

    def is_in(self, name: str, folders: Collection[str]) -> bool:
        """Only a folder beside a manifest counts: build/ is output, but src/build/ is code."""
        parts = name.split("/")[:-1]
        parents = ("/".join(parts[:n]) for n, part in enumerate(parts) if part in folders)
        return not self._packages.isdisjoint(parents)


def is_under(name: str, entries: list[str]) -> bool:
    """`entries` are as git lists them, where a folder ends in a slash."""
    return name in entries or name.startswith(tuple(one for one in entries if one.endswith("/")))


def _walk(top: str, entry: str, skipped: re.Pattern[str]) -> Iterator[str]:
    """Yield the files at or below `entry`, except in directories that are `skipped` or marked."""
    if any(skipped.fullmatch(part) for part in entry.split("/")[:-1]):
        return
    if not entry.endswith("/"):
        yield entry
    for folder, children, files in os.walk(os.path.join(top, entry)):
        if any(marker in files for marker in _MARKERS):
            children.clear()
            continue
        children[:] = [child for child in children if not skipped.fullmatch(child)]
        yield from (os.path.relpath(os.path.join(folder, file), top) for file in files)


def _is_new(top: str, checkout: str, name: str, since: int) -> bool:
    path = os.path.join(top, name)
    if os.path.islink(path) or not os.path.isfile(path) or os.stat(path).st_ctime_ns < since:
        return False
    return not is_as_in_checkout(top, checkout, name)


def is_as_in_checkout(top: str, checkout: str, name: str) -> bool:
    original = os.path.join(checkout, name)
    return os.path.isfile(original) and filecmp.cmp(os.path.join(top, name), original, False)


def _is_built(top: str, checkout: str, name: str, tracked: _Tracked) -> bool:
    if _COMPILED.search(name):
        return True
    if _AUTHORED.search(name):
        is_made = tracked.is_in(name, _OUTPUT) and tracked.has_namesake(name)
    elif _EMITTED.search(name):
        is_made = tracked.is_in(name, _OUTPUT) or tracked.has_source_of(name)
    else:
        return tracked.is_in(name, _OUTPUT)
    if is_made or os.path.exists(os.path.join(checkout, name)):
        return True
    with open(os.path.join(top, name), "rb") as file:
        return bool(_GENERATED.search(file.read(300)))


def _without_suffix(name: str) -> str:
    folder, file = os.path.split(name)
    return os.path.join(folder, file.partition(".")[0])
