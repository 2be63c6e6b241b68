"""Where a new project's root is, and where its definitions can go without disturbing it."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from agentgen import files, git
from agentgen.config import DEFAULT_FOLDER as USUAL
from agentgen.definitions import sources
from agentgen.hosts import HOSTS
from agentgen.runtime.names import CONFIG, ROLES, SUPPORT, project_root
from agentgen.tooling.site import Site, sites
from agentgen.yaml_read import YamlError, read_fields

# Build tools and globs skip a folder whose name starts with a dot. Other tools use ".agents".
HIDDEN = ".agent-definitions"

_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod")
# The settings of programs that publish every Markdown file below their own folder.
_SITE_BUILDERS = r"_config\.ya?ml|\.?eleventy(\.config)?\.[cm]?js|\.vitepress|\.vuepress|conf\.py"


def new_root() -> str:
    """The project that holds this folder. If there is none yet, the package that holds it."""
    root = project_root()
    if any(os.path.lexists(os.path.join(root, name)) for name in (CONFIG, SUPPORT)):
        return root
    folder = os.getcwd()
    while folder != root:
        if any(os.path.exists(os.path.join(folder, name)) for name in _MANIFESTS):
            break
        folder = os.path.dirname(folder)
    return folder


def why_not_usual(root: str) -> str | None:
    """How a folder named agents/ would disturb the project, if it would, as a clause."""
    places = sites(root)
    if _has_definitions(places[0]):
        return None
    for check in (_taken, _python_import, _setuptools, _published, _ignored):
        reason = check(places[0])
        if reason:
            return reason
    for site in places:
        for name, pattern in _workspace_patterns(site):
            if _takes_in(pattern, site.prefix + USUAL):
                return f'the pattern "{pattern}" in {site.path(name)} would take {USUAL}/ in'
    return None


def _has_definitions(site: Site) -> bool:
    if not files.is_inside(site.root, USUAL):
        return False
    roles = [sources.path_of(USUAL, role) for role in ROLES]
    for path, _ in files.walk(site.root, USUAL, ("node_modules",)):
        if sources.is_definition(path) and (path in roles or site.peek(path).startswith("---")):
            return True
    return False


def _taken(site: Site) -> str | None:
    for name in site.find(f"(?i){USUAL}"):
        path = os.path.join(site.root, name)
        if name != USUAL or os.path.islink(path) or os.path.isfile(path):
            return f"the name {name} is in use"
        if "__init__.py" in os.listdir(path):
            return f"{USUAL}/ is a Python package"
        if set(os.listdir(path)) - {".gitkeep", ".DS_Store"}:
            return f"{USUAL}/ already holds other files"
    return None


def _python_import(site: Site) -> str | None:
    """Import sorters and type checkers take a folder at the root for the module of that name."""
    for path in (f"{USUAL}.py", f"src/{USUAL}.py", f"src/{USUAL}/__init__.py"):
        if os.path.exists(os.path.join(site.root, path)):
            return f"{USUAL}/ would have the same Python name as {path}"
    for name in site.find(r"pyproject\.toml|setup\.(py|cfg)|requirements.*\.(txt|in)|Pipfile"):
        if re.search(r"openai[-_]agents", site.peek(name)):
            return f"{USUAL}/ would have the same Python name as the openai-agents package"
    return None


def _setuptools(site: Site) -> str | None:
    """https://setuptools.pypa.io/en/latest/userguide/package_discovery.html"""
    pyproject = _parsed(site, "pyproject.toml", tomllib.loads)
    older = site.peek("setup.py") + site.peek("setup.cfg")
    backend = str(_at(pyproject, "build-system", "build-backend") or "setuptools")
    is_package = "setup.py" in site.names or {"project", "build-system"} & set(pyproject)
    if not is_package or not backend.startswith("setuptools"):
        return None
    if _finds_usual(_at(pyproject, "tool", "setuptools") or {}, older, "src" in site.names):
        return f"setuptools would discover {USUAL}/ as a package"
    return None


def _finds_usual(table: dict[str, Any], older: str, has_src: bool) -> bool:
    """`table` is from pyproject.toml, and `older` is the text of setup.py and setup.cfg."""
    find = _at(table, "packages", "find")
    if isinstance(find, dict):
        at_root = any(os.path.normpath(folder) == "." for folder in find.get("where", ["."]))
        included = any(fnmatchcase(USUAL, pattern) for pattern in find.get("include", ["*"]))
        return at_root and included and bool(find.get("namespaces", True))
    if "find_namespace" in older:
        return not has_src
    is_listed = {"packages", "py-modules"} & set(table) or re.search(
        r"\b(packages|py_modules)\s*=", older
    )
    return not is_listed and not has_src


def _published(site: Site) -> str | None:
    for name in site.find(_SITE_BUILDERS):
        return f"the site that {name} builds would publish {USUAL}/"
    for host in HOSTS.values():
        for name in site.find(rf"{re.escape(host.FOLDER)}-plugin"):
            return f"{host.TITLE} would load {USUAL}/ as the agents of the plugin in {name}/"
    return None


def _ignored(site: Site) -> str | None:
    ignored = git.ignore_rules(
        site.root, [sources.path_of(folder, "x") for folder in (USUAL, HIDDEN)]
    )
    return f"git ignores {USUAL}/" if list(ignored) == [sources.path_of(USUAL, "x")] else None


def _workspace_patterns(site: Site) -> Iterator[tuple[str, str]]:
    """The patterns for a workspace's members or a package's files, each with its file."""
    package = _parsed(site, "package.json", json.loads)
    pnpm = _parsed(site, "pnpm-workspace.yaml", lambda text: read_fields(text, 1))
    pyproject = _parsed(site, "pyproject.toml", tomllib.loads)
    lists = [
        ("package.json", _at(package, "workspaces", "packages") or package.get("workspaces")),
        ("package.json", package.get("files")),
        ("pnpm-workspace.yaml", pnpm.get("packages")),
        ("lerna.json", _parsed(site, "lerna.json", json.loads).get("packages")),
        ("Cargo.toml", _at(_parsed(site, "Cargo.toml", tomllib.loads), "workspace", "members")),
        ("pyproject.toml", _at(pyproject, "tool", "uv", "workspace", "members")),
    ]
    for name, patterns in lists:
        for pattern in patterns if isinstance(patterns, list) else ():
            yield name, str(pattern)


def _takes_in(pattern: str, folder: str) -> bool:
    """Whether a pattern matches the folder, or the folders or definitions in it."""
    wanted, parts = pattern.removeprefix("./").strip("/").split("/"), folder.split("/")
    for part, name in zip(wanted, parts, strict=False):
        if part == "**":
            return any(fnmatchcase(last, wanted[-1]) for last in (USUAL, "base-x.md"))
        if not fnmatchcase(name, part):
            return False
    below = wanted[len(parts) :]
    return len(wanted) >= len(parts) and all(fnmatchcase("base-x.md", part) for part in below)


def _parsed(site: Site, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
    """A broken file says nothing: it is for its own tool to complain of."""
    try:
        table = parse(site.peek(name))
    except (ValueError, YamlError, RecursionError):
        return {}
    return table if isinstance(table, dict) else {}


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
