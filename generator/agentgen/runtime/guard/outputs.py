"""Finds the build output and tool caches that stay writable where there is no private layer.

Writes to them are real. So a path must be one that git ignores, and that tools are known to remake.
Other ignored files, such as `.env`, a local database or the installed packages, stay read-only.
"""

from __future__ import annotations

import os

from . import repository, store, system
from .ignored import Ignored, Listing
from .scope import Scope

FOLDERS = {
    *("build", "_build", ".build", "dist", "out", "target", "coverage", "htmlcov", "test-results"),
    *(".cache", ".gradle", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox"),
    *(".angular", ".astro", ".next", ".nuxt", ".nyc_output", ".output", ".parcel-cache"),
    *(".svelte-kit", ".turbo", "playwright-report"),
}
FILES = (".tsbuildinfo", ".eslintcache", ".stylelintcache", "coverage.xml", "junit.xml")
_IN_NODE_MODULES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
# The folders that tools write beside a file whose name starts or ends like this.
BESIDE = {
    "package.json": (
        *("build", "coverage", "dist", "lib", "out"),
        *(f"node_modules/{name}" for name in _IN_NODE_MODULES),
    ),
    "next.config.": (".next",),
    "nuxt.config.": (".nuxt", ".output"),
    "svelte.config.": (".svelte-kit",),
    "playwright.config.": ("playwright-report", "test-results"),
    "turbo.json": (".turbo",),
    "pyproject.toml": ("build", "dist", "htmlcov"),
    "setup.py": ("build", "dist", "htmlcov"),
    "tox.ini": (".tox",),
    "noxfile.py": (".nox",),
    "Cargo.toml": ("target",),
    "pom.xml": ("target",),
    "build.gradle": (".gradle", "build"),
    "CMakeLists.txt": ("build",),
    "Makefile": ("build", "dist", "out"),
    "Package.swift": (".build",),
    "mix.exs": ("_build",),
    ".csproj": ("bin", "obj"),
}
# These tools write to the project's top folder unless a variable names another place.
_REDIRECTED = {
    "COVERAGE_FILE": "coverage",
    "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
    "MYPY_CACHE_DIR": "mypy",
    "RUFF_CACHE_DIR": "ruff",
    "TOX_ENV_DIR": "pytest",  # pytest puts its cache in this folder.
}
LIMIT = 500  # Each path costs a mount or a rule. Those nearest to the command come first.


class Outputs:
    """`paths` are the writable ones.

    Linux can only grant what exists. With `must_exist`, missing folders are made for the command,
    and removed again if they are still empty when no confined command is left running.
    """

    def __init__(self, scope: Scope, must_exist: bool) -> None:
        self.paths = _find(scope)
        self._made = ""  # The file that lists the folders made in this work tree.
        try:
            _redirect_caches(store.folder_for(scope.owner, scope))
            if must_exist:
                self._make_missing(store.folder_for("all", scope))
        except OSError as error:
            system.tell(f"only build folders that exist already are writable, since {error}")
        if must_exist:
            self.paths = list(filter(os.path.exists, self.paths))

    def __enter__(self) -> Outputs:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._made:
            return
        os.close(self._in_use)
        try:
            lock = store.lock(self._made, wait=False)
        except OSError:
            return  # Another command runs, and will remove them.
        for folder in system.read(self._made).split(b"\0")[:-1]:
            try:
                os.rmdir(folder)
            except OSError:
                continue  # It holds output now.
        os.truncate(self._made, 0)
        os.close(lock)

    def _make_missing(self, shared: str) -> None:
        with open(os.path.join(shared, "made"), "ab") as made:
            self._in_use = store.lock(made.name, shared=True)
            self._made = made.name
            for path in self.paths:
                if os.path.exists(path) or _is_make_target(path):
                    continue
                try:
                    os.mkdir(path)
                    os.utime(path, (0, 0))  # To a build tool, it is older than every source.
                except OSError:
                    continue  # Another command has made it, or the user could not either.
                made.write(os.fsencode(path) + b"\0")


def _is_make_target(path: str) -> bool:
    """Whether make would take an empty folder for a finished target, and skip real work."""
    folder, name = os.path.split(path)
    texts = (system.read(f"{folder}/{file}") for file in ("GNUmakefile", "makefile", "Makefile"))
    recipe = _recipe(name, os.fsdecode(b"\n".join(texts)))
    return not all(line.lstrip("\t @-").startswith("mkdir") and "&" not in line for line in recipe)


def _recipe(target: str, makefile: str) -> list[str]:
    """The commands that make a target, unless it is phony."""
    recipe = []
    targets: list[str] = []
    for line in makefile.replace("\\\n", " ").splitlines():
        if not line.startswith(("\t", "#")) and ":" in line:
            names, _, rest = line.partition(":")
            targets, (needed, _, command) = names.split(), rest.partition(";")
            if targets == [".PHONY"] and target in needed.split():
                return []
            line = f"\t{command}"
        if target in targets and line.startswith("\t") and line.strip():
            recipe.append(line)
    return recipe


def _redirect_caches(folder: str) -> None:
    for variable, name in _REDIRECTED.items():
        os.environ.setdefault(variable, os.path.join(folder, name))


def _find(scope: Scope) -> list[str]:
    cwd = os.getcwd()
    others = ("--others", "--exclude-standard")
    entries = Listing(scope.tree, *others, "--ignored", "--directory")
    manifests = Listing(scope.tree, *others, "--cached", "--", *(f"*{mark}*" for mark in BESIDE))
    found = {*_existing(scope.tree, entries.paths()), *_expected(scope.tree, manifests.paths())}
    nearest_first = sorted(found, key=lambda p: (not repository.inside(p, cwd), p.count("/"), p))
    paths: list[str] = []
    with Ignored(scope.tree) as ignored:
        for path in dict.fromkeys([*_named(scope.argv[-1], cwd), *nearest_first]):
            if len(paths) == LIMIT or not _is_in_reach(path, scope):
                continue
            if ignored.pattern(os.path.relpath(path, scope.tree), not os.path.isfile(path)):
                paths.append(path)
    # A folder made inside another would keep the command from emptying that one.
    found = set(paths)
    return [path for path in paths if found.isdisjoint(repository.ancestors(path)[1:])]


def _is_in_reach(path: str, scope: Scope) -> bool:
    """Whether the path is in the command's own work tree, and neither holds nor is a repository."""
    if not repository.inside(path, scope.tree) or not os.path.isdir(os.path.dirname(path)):
        return False
    if os.path.realpath(path) != path or repository.is_top(path):
        return False
    if repository.holding(path, scope.protected) != scope.tree:
        return False
    return not any(repository.inside(protected, path) for protected in scope.protected)


def _existing(tree: str, ignored: list[str]) -> list[str]:
    paths = []
    for entry in ignored:
        if entry.endswith(FILES) or (entry.endswith("/") and _is_output(f"{tree}/{entry[:-1]}")):
            paths.append(f"{tree}/{entry.rstrip('/')}")
    return paths


def _is_output(path: str) -> bool:
    """Any folder can declare itself a cache: https://bford.info/cachedir/"""
    if os.path.exists(os.path.join(path, "pyvenv.cfg")):
        return False  # uv tags a virtual environment as a cache, but it holds installed packages.
    return os.path.basename(path) in FOLDERS or os.path.isfile(os.path.join(path, "CACHEDIR.TAG"))


def _expected(tree: str, manifests: list[str]) -> list[str]:
    """What the tools of each package in the tree would write."""
    paths = []
    for file in manifests:
        folder, name = os.path.split(os.path.join(tree, file))
        for mark, outputs in BESIDE.items():
            if name.startswith(mark) or name.endswith(mark):
                paths += [os.path.join(folder, output) for output in outputs]
    return paths


def _named(command: str, cwd: str) -> list[str]:
    """The output folders that the command's words name, from `cwd` or a folder that it enters."""
    words = system.words(command)
    starts = [cwd]
    paths = []
    for before, word in zip(["", *words], words):
        if before in ("cd", "-C"):
            starts.append(os.path.normpath(os.path.join(starts[-1], word)))
        parts = word.split("/")
        for index in (index for index, part in enumerate(parts) if part in FOLDERS):
            named = "/".join(parts[: index + 1])
            paths += [os.path.normpath(os.path.join(start, named)) for start in starts[-3:] + [cwd]]
    return paths
