"""The read-only shell: picks a method that passed its self-test here, and runs commands in it.

A method's own module is imported only to run a command, since most exist on one platform only
and the guard asks for the method before every command.
"""

from __future__ import annotations

import os
import sys

from . import repository, system

# Each platform's methods, best first.
METHODS = {
    "linux": ("namespaces", "bubblewrap", "landlock"),
    "darwin": ("sandbox-exec",),
}.get(sys.platform, ())
# The module with each method's `run(scope)`.
_MODULES = {
    "namespaces": "layered",
    "bubblewrap": "bubblewrap",
    "landlock": "landlock",
    "sandbox-exec": "sandbox_exec",
}
_CANNOT_HOLD_LAYERS = (b"overlay", b"nfs", b"cifs", b"smb", b"9p")  # Kinds of file system.
_FIXES = {
    "linux": (
        "Use a kernel with Landlock (Linux 5.13 or later, with landlock in its lsm= list), or "
        "allow unprivileged user namespaces (sysctl kernel.unprivileged_userns_clone=1; on Ubuntu, "
        "kernel.apparmor_restrict_unprivileged_userns=0)."
    ),
    "darwin": "Start the host outside any other sandbox: macOS does not nest them.",
    "win32": "Start the host in WSL 2, with the project in WSL's own file system.",
}


class Probe:
    """`method` is the name of the one that works. If it is None, `problem` and `fix` are set."""

    def __init__(self, method: str | None, problem: str = "", fix: str = "") -> None:
        self.method, self.problem, self.fix = method, problem, fix


def probe() -> Probe:
    """Try each method on a scratch project, and remember the first that holds."""
    problems = []
    for name in METHODS:
        problem = self_test(name)
        if problem is None:
            _remember(name)
            return Probe(name)
        problems.append(f"{name}: {problem}")
    _remember("")
    problem = "; ".join(problems) or "agentgen has no read-only shell for this operating system"
    return Probe(None, problem, _FIXES.get(sys.platform, "Use Linux, WSL 2 or macOS."))


def method() -> str | None:
    """The method to use. Only success is remembered, so a mended machine is noticed at once."""
    if not METHODS:
        return None
    name, _, machine = os.fsdecode(system.read(_record())).partition("\n")
    return name if name in METHODS and machine == _machine() else probe().method


def has_layer(name: str, project: str = ".") -> bool:
    """Whether a command's writes to the project go to a private layer."""
    if name != "namespaces":
        return False
    tree = os.fsencode(repository.work_tree(project).rstrip("/") + "/")
    cache = os.fsencode(os.path.realpath(os.path.dirname(_record())) + "/")
    mounts = _mounts()
    if any(folder.startswith(tree) and folder != tree for folder in mounts):
        return False  # An overlay would show a mount inside the project as an empty folder.
    holder = max((folder for folder in mounts if cache.startswith(folder)), key=len, default=b"")
    return not mounts.get(holder, b"").startswith(_CANNOT_HOLD_LAYERS)


def _mounts() -> dict[bytes, bytes]:
    """The kind of file system at each mount point. The paths end with a slash."""
    mounts = {}
    for line in system.read("/proc/self/mounts").splitlines():
        _, folder, kind = line.split(b" ")[:3]
        for char in b" \t\n\\":
            folder = folder.replace(b"\\%03o" % char, bytes([char]))
        mounts[folder.rstrip(b"/") + b"/"] = kind
    return mounts


def left_open(name: str, project: str = ".") -> list[str]:
    """Each way in which a command can still change the project under a method, as a clause."""
    if has_layer(name, project):
        return []
    clauses = ["writes to ignored build output and tool caches are real"]
    if name == "landlock":
        from . import landlock

        clauses.append("changes to a file's mode, owner, times or attributes are real")
        if landlock.version() < 3:
            clauses.append("a file can be cut short with truncate(2)")
        clauses.append("a command that clears its environment can use a host's background service")
    return clauses


def run(name: str | None, owner: str, spec: str, argv: list[str]) -> int:
    """Run `argv` confined, or not at all. Commands of one `owner` share their build output."""
    try:
        code = _run(name, owner, spec, argv)
    except (OSError, ValueError) as error:
        code = system.not_run(error)
    if code == system.NOT_RUN:
        _remember("")  # The machine may have changed, so test it again before the next command.
    return code


def _run(name: str | None, owner: str, spec: str, argv: list[str]) -> int:
    if name is None or name not in METHODS:
        raise OSError(f"no method works on this machine. {probe().fix}")
    from . import remotes, store
    from .scope import Scope

    scope = Scope(owner, spec, argv)
    if scope.denied_patterns:
        from .denied_paths import find_denied_paths  # It imports `re`, which is slow.

        cache_directory = store.folder_for("all", scope)
        patterns = scope.denied_patterns
        scope.denied_paths = find_denied_paths(
            patterns, scope.project, scope.trees, cache_directory
        )
        if any(repository.inside(os.getcwd(), path) for path in scope.denied_paths):
            raise OSError(f"the agent may not read its working directory, {os.getcwd()}")
    remotes.deny_pushes(scope)
    module = __import__(f"{__package__}.{_MODULES[name]}", fromlist=["run"])
    code: int = module.run(scope)
    return code


def self_test(name: str) -> str | None:
    """What is wrong with a method on this machine, or None."""
    from . import trial  # It is slow to import, and seldom needed.

    return trial.problem_with(name)


def _record() -> str:
    return os.path.join(system.user_folder("XDG_CACHE_HOME", "~/.cache"), "confinement")


def _machine() -> str:
    """A home folder can be shared between machines and containers."""
    return " ".join([*os.uname(), str(os.geteuid())])


def _remember(name: str) -> None:
    if not METHODS:
        return
    try:
        system.write(_record(), f"{name}\n{_machine()}")
    except OSError:
        return  # The self-test then runs each time.
