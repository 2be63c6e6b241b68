"""Installs and removes the per-user runtime and the hosts' user plugins.

runtime/installation.py describes the data directory.
"""

import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from agentgen import __version__, files, hosts, markers, stamp
from agentgen.hosts import HOSTS
from agentgen.model.output import Output
from agentgen.runtime import installation
from agentgen.runtime.errors import UserError
from agentgen.runtime.guard import system
from agentgen.runtime.installation import LAUNCHER, LOCKS, POINTER, VERSIONS

# A session or a pool run keeps using the copy that it started with.
RETENTION_SECONDS = 30 * 24 * 3600
_SOURCE_SUFFIXES = (".py", ".js", ".sh", ".ps1")


class InstallResult(NamedTuple):
    written: list[str]  # The top directory of each part that changed.
    version: str  # The version that is now active.


class UninstallResult(NamedTuple):
    removed: list[str]  # The top directory of each part that lost files.
    kept: list[str]  # Plugin files that the user wrote or edited.


def install(host_names: Collection[str], has_pool: bool, force: bool = False) -> InstallResult:
    """Write the runtime, then the plugins of `host_names`. A later version stays in place.

    Each file is replaced atomically, and the runtime is complete before it becomes active.
    Raises UserError, before any write, if a plugin file was edited and `force` is false.
    """
    _require_absolute_data_home()
    plugins = _render_plugins(host_names, has_pool)
    version = find_installed_version()
    written = []
    if version and stamp.is_later(version):
        for directory, outputs in plugins.items():
            plugins[directory] = [
                one for one in outputs if not os.path.exists(f"{directory}/{one.path}")
            ]
    else:
        if not force:
            _reject_edited_files(plugins)
        version = __version__
        if _install_runtime():
            written.append(files.absolute(installation.get_data_directory()))
    for directory, outputs in plugins.items():
        changes = [
            installation.update_file(f"{directory}/{output.path}", output.text.encode())
            for output in outputs
        ]
        if any(changes):
            written.append(directory)
    return InstallResult(written, version)


def uninstall() -> UninstallResult:
    """Remove the plugins first, so that no hook is left without its runtime."""
    result = UninstallResult([], [])
    for directory, outputs in _render_plugins(HOSTS, has_pool=True).items():
        edited = list(_list_edited_files(directory, outputs))
        result.kept.extend(edited)
        paths = [f"{directory}/{output.path}" for output in reversed(outputs)]
        if _remove_paths(directory, [path for path in paths if path not in edited]):
            result.removed.append(directory)
    directory = files.absolute(installation.get_data_directory())
    names = (POINTER, LAUNCHER, VERSIONS, LOCKS)
    if _remove_paths(directory, [f"{directory}/{name}" for name in names]):
        result.removed.append(directory)
    return result


def find_installed_version() -> str | None:
    """Return the version of the active runtime, which a marketplace plugin may provide."""
    runtime = installation.find_active_runtime()
    if not runtime:
        return None
    if installation.is_installed_copy(runtime):
        return Path(runtime).parent.name.rpartition("-")[0]
    package = system.read(os.path.join(runtime, "..", "__init__.py")).decode()
    return next(iter(re.findall(r'__version__ = "(.+)"', package)), None)


def _require_absolute_data_home() -> None:
    value = os.environ.get("XDG_DATA_HOME")
    if value and not os.path.isabs(value):
        raise UserError(f"XDG_DATA_HOME: expected an absolute path, got {value!r}")


def find_runtime_problem() -> str | None:
    """Return why no guard can run on this machine, with the fix, or None if one can."""
    runtime = installation.find_active_runtime()
    if not runtime or not os.path.exists(f"{installation.get_data_directory()}/{LAUNCHER}"):
        return installation.NOT_INSTALLED
    is_copy = installation.is_installed_copy(runtime)
    if is_copy and not Path(runtime).parent.name.endswith(_hash_sources(_read_sources(runtime))):
        return f"the runtime in {runtime} is incomplete or edited; run `agentgen install`"
    return None


def _install_runtime() -> bool:
    """Return whether any file changed."""
    sources = _read_sources(files.bundled("runtime"))
    versions = files.absolute(os.path.join(installation.get_data_directory(), VERSIONS))
    runtime = f"{versions}/{__version__}-{_hash_sources(sources)}/runtime"
    existing = _read_sources(runtime)
    for name, content in sources.items():
        if existing.get(name) != content:
            system.write(f"{runtime}/{name}", content, 0o644)
    for name in existing.keys() - sources.keys():
        os.unlink(f"{runtime}/{name}")
    previous = installation.find_active_runtime()
    is_activated = installation.activate_runtime(runtime)
    if previous and previous != runtime and installation.is_installed_copy(previous):
        os.utime(os.path.dirname(previous))  # Its retention period starts now.
        _remove_expired_versions(Path(runtime).parent)
    return is_activated or existing != sources


def _read_sources(runtime: str) -> dict[str, bytes]:
    """Return the runtime's files by relative path, with LF line ends, which sh requires."""
    return {
        path.removeprefix("./"): system.read(f"{runtime}/{path}").replace(b"\r\n", b"\n")
        for path, _ in files.walk(runtime, ".", skip=("__pycache__",))
        if path.endswith(_SOURCE_SUFFIXES)
    }


def _hash_sources(sources: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(sources.items()):
        digest.update(b"%s\0%s\0" % (os.fsencode(name), content))
    return digest.hexdigest()[:12]


def _remove_expired_versions(active: Path) -> None:
    for directory in active.parent.iterdir():
        if directory != active and time.time() - directory.stat().st_mtime > RETENTION_SECONDS:
            shutil.rmtree(directory, ignore_errors=True)


def _render_plugins(host_names: Collection[str], has_pool: bool) -> dict[str, list[Output]]:
    """Return each plugin's sealed files, by the plugin's directory."""
    return {
        files.absolute(directory): [output.sealed() for output in outputs]
        for name in host_names
        for directory, outputs in hosts.writer(name).render_user_plugins(has_pool).items()
    }


def _reject_edited_files(plugins: Mapping[str, list[Output]]) -> None:
    for directory, outputs in plugins.items():
        for path in _list_edited_files(directory, outputs):
            fix = "move it away, or run `agentgen install --force` to discard it"
            raise UserError(f"{path} was edited, or agentgen did not write it; {fix}")


def _list_edited_files(directory: str, outputs: list[Output]) -> Iterator[str]:
    for output in outputs:
        path = f"{directory}/{output.path}"
        text = files.with_lf(system.read(path).decode(errors="replace"))
        if os.path.lexists(path) and markers.state(output.path, text) != "ours":
            yield path


def _remove_paths(top: str, paths: list[str]) -> bool:
    """Remove `paths` and the directories up to `top` that become empty. Return whether any did."""
    existing = [path for path in paths if os.path.lexists(path)]
    for path in existing:
        system.remove(path)
    for directory in sorted({top, *map(os.path.dirname, existing)}, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(directory)
    return bool(existing)
