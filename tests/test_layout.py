"""Which module may import which, and that only a host's own folders know the host."""

import ast
import re
import sys
from importlib.util import resolve_name

import pytest

from agentgen.hosts import HOSTS
from harness.machine import REPO

PACKAGE = REPO / "generator/agentgen"

# A module may import only from the layers before its own.
LAYERS = [
    "__init__ runtime",
    "findings tools patterns git",
    "files permissions markers conflict_markers",
    "yaml_read yaml_write schema_check texts",
    "model",
    "documents",
    "hosts",
    "schemas targets discover stamp",
    "config",
    "definitions",
    "project claims starter",
    "render plan",
    "missing_sources",
    "apply validate importer audit tooling",
    "doctor layout unexpected_files",
    "cli",
    "__main__",
]
# These modules decide, and leave the doing to others.
PURE = ["runtime.rules", "runtime.pool.scheduler"]
IMPURE = re.compile(r"os|time|subprocess|shutil|socket|threading|agentgen\.runtime\.pool\.store")
# The standard library has had these only since the runtime's oldest Python, 3.9.
TOO_NEW = {"tomllib", "annotationlib", "compression"}


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def imports(path):
    """The full name of everything that a file imports, by a relative import too."""
    package = module_of(path).rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(below=""):
    return sorted((PACKAGE / below).rglob("*.py"))


def host_of(path):
    folders = path.relative_to(REPO).parts[:-1]
    return next((name for name in HOSTS if name in folders), None)


def test_imports_point_one_way():
    depth = {name: number for number, layer in enumerate(LAYERS) for name in layer.split()}
    for path in sources():
        own = module_of(path).split(".")[1]
        for first, *rest in (name.split(".") for name in imports(path)):
            if first == "agentgen" and rest[0] not in (own, "__version__"):
                assert depth[rest[0]] < depth[own], (path, rest[0])


def test_the_runtime_needs_only_itself_and_the_oldest_standard_library():
    allowed = sys.stdlib_module_names - TOO_NEW
    for path in sources("runtime"):
        assert not re.search(r"^\s*(from|import) agentgen", path.read_text(), re.MULTILINE), path
        for name in imports(path):
            assert name.startswith("agentgen.runtime.") or name.split(".")[0] in allowed, path


@pytest.mark.parametrize("module", PURE)
def test_the_code_that_decides_touches_nothing(module):
    path = PACKAGE / f"{module.replace('.', '/')}.py"
    for name in imports(path):
        parts = name.split(".")
        for end in range(1, len(parts) + 1):
            assert not IMPURE.fullmatch(".".join(parts[:end])), name


def test_one_host_does_not_import_another():
    for path in sources():
        for name in imports(path):
            if host_of(path):
                assert set(name.split(".")) & set(HOSTS) <= {host_of(path)}, (path, name)


def test_only_a_hosts_own_folders_and_the_table_name_it():
    names = re.compile("|".join(HOSTS), re.IGNORECASE)
    shared = [*sources(), *PACKAGE.rglob("*.json"), *(REPO / "templates").glob("*.jinja")]
    for path in shared:
        if not host_of(path) and path != PACKAGE / "hosts/__init__.py":
            assert not names.findall(path.read_text()), path


def test_the_runtime_works_without_the_pool():
    """A project that has switched the pool off carries none of the folders of that name."""
    for path in sources("runtime"):
        if "pool" not in path.relative_to(PACKAGE).parts:
            assert [name for name in imports(path) if "pool" in name.split(".")] == [], path
