"""Finds the Python environments that a project's commands may use, and what they take from it."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from ...guard.repository import inside
from .. import store
from .places import within
from .sources import Checkout, Doubt

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")  # Each names an environment.
# An absolute path in Python source, in either kind of quotes.
QUOTED_PATH = re.compile(r"""(['"])(/.*?)\1""")
# A script's first line, or the three lines that installers write for a path with a space in it.
SHEBANG = re.compile(
    rb"""#!/bin/sh\n'''exec' (?P<quoted>.*) "\$0" "\$@"\n' '''\n"""
    rb"""|#! ?(?P<plain>/.*/(?:python|pypy)[\w.]*)(?: -\w+)?\n"""
)
# Tools that keep a project's environment elsewhere, under a name made from the project's path.
_MANAGERS = {"poetry.lock": ("poetry", "env", "info", "--path"), "Pipfile": ("pipenv", "--venv")}
_DESCRIBE = """
import sys
sys.path = [one for one in sys.path if one]
import json, os, site, sysconfig
sites = site.getsitepackages() + [site.getusersitepackages()]
print(json.dumps({
    "python": sys.executable,
    "prefix": sys.prefix,
    "version": "%d.%d" % sys.version_info[:2],
    "library": sysconfig.get_path("purelib", "posix_prefix", {"base": "."}),
    "sites": [one for one in sys.path if one in sites],
    "bins": [sysconfig.get_path("scripts"), os.path.join(site.getuserbase(), "bin")],
}))
"""


@dataclass
class Environment:
    python: str
    prefix: str
    version: str
    library: str  # Where a virtual environment of this Python has its site-packages.
    sites: list[str]
    bins: list[str]
    name: str | None = None  # Its path from the checkout's top, if it is in there.
    path_entry: str | None = None  # The folder of PATH that leads to it.
    is_managed: bool = False  # Whether poetry or pipenv would choose it.
    is_used: bool = False  # False for one that only lies in the checkout.
    roots: list[str] = field(default_factory=list)  # The checkout's folders that it imports from.

    @property
    def is_virtual(self) -> bool:
        return _is_virtual(self.prefix)

    def site_files(self, pattern: str) -> list[str]:
        found = (glob.glob(os.path.join(glob.escape(site), pattern)) for site in self.sites)
        return [path for paths in found for path in sorted(paths)]

    def finders(self) -> list[str]:
        """Modules in which setuptools or hatchling maps an editable package to its folder."""
        return self.site_files("_*editable*.py")


def find(checkout: Checkout, words: Sequence[str]) -> list[Environment]:
    """Those that a worktree needs its own of. `words` are those of the run's commands."""
    if not any(name.endswith(".py") for name in checkout.files):
        return []
    environments = _gather(checkout, words)
    for environment in environments:
        environment.roots = sorted(set(_import_roots(checkout, environment)))
    if checkout.folders_with(*MANIFESTS):
        return environments  # A worker may run `pip install -e .`, which must not reach these.
    return [one for one in environments if one.is_virtual or one.roots]


def _gather(checkout: Checkout, words: Sequence[str]) -> list[Environment]:
    """Each environment once, however many ways lead to it."""
    known: dict[str, Environment] = {}

    def each(pythons: Iterable[str | None]) -> Iterator[tuple[str, Environment]]:
        for python in filter(None, pythons):
            found = known.get(os.path.realpath(_prefix(python))) or _describe(checkout, python)
            if found:
                yield python, known.setdefault(os.path.realpath(found.prefix), found)

    for python, found in each(_in_checkout(checkout)):
        found.name = found.name or os.path.relpath(_prefix(python), checkout.top)
        is_named = any(f"{checkout.as_typed(found.name)}/" in word for word in words)
        found.is_used |= is_named or os.path.basename(found.name) == ".venv"
    for python, found in each(map(shutil.which, ("python", "python3"))):
        found.path_entry = found.path_entry or os.path.dirname(python)
    for _, found in each([*_named_by_variables(), *map(_interpreter, words)]):
        found.is_used = True
    for _, found in each(_managed(checkout)):
        found.is_used = found.is_managed = True
    return list(known.values())


def _named_by_variables() -> Iterator[str]:
    for variable in VARIABLES:
        if os.path.isabs(os.environ.get(variable, "")):
            yield os.path.join(os.environ[variable], "bin/python")


def _in_checkout(checkout: Checkout) -> Iterator[str]:
    parents = {".", os.path.relpath(checkout.project, checkout.top)}
    for parent in sorted(parents.union(checkout.folders_with(*MANIFESTS))):
        for child in store.names_in(checkout.path(parent)):
            name = os.path.normpath(os.path.join(parent, child))
            if name not in checkout.folders and _is_virtual(checkout.path(name)):
                yield checkout.path(name, "bin/python")


def _interpreter(word: str) -> str | None:
    """The Python that runs this program, if the word names one."""
    program = shutil.which(os.path.expanduser(word))
    if not program or not os.path.isabs(program):
        return None
    if re.fullmatch(r"(python|pypy)[\d.]*", os.path.basename(program)):
        return program
    return script_python(program)


def script_python(path: str) -> str | None:
    """The interpreter that an installed script names."""
    try:
        with open(path, "rb") as file:
            shebang = SHEBANG.match(file.read(2000))
    except OSError:
        return None
    if not shebang:
        return None
    return os.fsdecode(shebang["plain"] or shebang["quoted"].strip(b"'\""))


def _managed(checkout: Checkout) -> Iterator[str]:
    for marker, command in _MANAGERS.items():
        if os.path.exists(os.path.join(checkout.project, marker)):
            prefix = _output(command, checkout.project).strip()
            if os.path.isabs(prefix):
                yield os.path.join(prefix, "bin/python")


def _describe(checkout: Checkout, python: str) -> Environment | None:
    """None for an interpreter that does not start, such as that of an abandoned environment."""
    # In the project's folder, by which a version manager such as pyenv chooses the interpreter.
    output = _output((python, "-c", _DESCRIBE), checkout.project)
    try:
        return Environment(**json.loads(output.splitlines()[-1]))
    except (IndexError, ValueError):
        return None


def _output(command: Sequence[str], folder: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout)


def _prefix(python: str) -> str:
    return os.path.dirname(os.path.dirname(python))


def _is_virtual(prefix: str) -> bool:
    return os.path.isfile(os.path.join(prefix, "pyvenv.cfg"))


def is_code(line: str) -> bool:
    """Whether Python runs this line of a .pth file. Any other line is a folder to import from."""
    return line.startswith(("import ", "import\t"))


def pth_lines(path: str) -> list[str]:
    lines = (line.rstrip() for line in store.read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _import_roots(checkout: Checkout, environment: Environment) -> Iterator[str]:
    code = [store.read_text(path) for path in environment.finders()]
    for path in environment.site_files("*.pth"):
        for line in pth_lines(path):
            if is_code(line):
                code.append(line)
            else:
                yield from filter(None, [checkout.tracked(os.path.join(path, os.pardir, line))])
    for _, path in QUOTED_PATH.findall("\n".join(code)):
        # A finder names a package or a module, and setuptools leaves out a module's suffix.
        if checkout.tracked(path) or checkout.tracked(f"{path}.py"):
            yield checkout.tracked(os.path.dirname(path)) or "."


def doubts(checkout: Checkout, environment: Environment) -> Iterator[Doubt]:
    """Installs of the project's own code that would not follow a worktree's files."""
    for record in environment.site_files("*.dist-info/direct_url.json"):
        origin = json.loads(store.read_text(record))
        folder = checkout.tracked(unquote(urlsplit(origin["url"]).path))
        if "dir_info" not in origin or not folder:
            continue
        fault = _fault(checkout, environment, folder, record, origin["dir_info"].get("editable"))
        if fault:
            package = os.path.basename(os.path.dirname(record)).partition("-")[0]
            problem = f"{package} is installed in {environment.prefix} {fault}"
            yield Doubt(problem, _install_line(checkout, environment, folder))


def _fault(
    checkout: Checkout, environment: Environment, folder: str, record: str, is_editable: bool
) -> str | None:
    wheel = store.read_text(os.path.join(os.path.dirname(record), "WHEEL"))
    if not is_editable:
        return "as a copy, which edits do not reach"
    if "root-is-purelib: false" in wheel.lower():
        return "with compiled code, which a worktree lacks (and `verify` must rebuild)"
    source = checkout.path(folder)
    roots = [checkout.path(root) for root in environment.roots]
    if not any(inside(root, source) or root == os.path.dirname(source) for root in roots):
        return "through a loader or a build folder that cannot be pointed at a worktree"
    return None


def _install_line(checkout: Checkout, environment: Environment, folder: str) -> str:
    python = os.path.basename(environment.python)
    if environment.name:
        python = checkout.as_typed(f"{environment.name}/bin/python")
    elif environment.is_managed:
        python = "$VIRTUAL_ENV/bin/python"
    target = checkout.as_typed(folder)
    target = shlex.quote(target if target.startswith(".") else f"./{target}")
    python = f'"{python}"' if " " in python or "$" in python else python
    if environment.site_files("pip"):
        return f"{python} -m pip install -e {target}"
    return f"uv pip install --python {python} -e {target}"


def generated(checkout: Checkout, roots: Sequence[str]) -> Iterator[str]:
    """Untracked files that an install may have written beside the source, such as _version.py."""
    for package in checkout.folders_with("__init__.py"):
        if any(within(checkout.path(package), checkout.path(root)) for root in roots):
            for path in glob.glob(os.path.join(glob.escape(checkout.path(package)), "*.py")):
                yield os.path.relpath(path, checkout.top)
    for root in roots:
        for path in glob.glob(os.path.join(glob.escape(checkout.path(root)), "*.egg-info", "*")):
            yield os.path.relpath(path, checkout.top)
