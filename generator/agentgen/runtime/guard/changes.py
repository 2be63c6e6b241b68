"""Sorts what a command wrote to its layer into build output and changes to the project.

Paths are given from the top of the work tree. The layer is an overlay's upper folder:
https://docs.kernel.org/filesystems/overlayfs.html#whiteouts-and-opaque-directories
"""

from __future__ import annotations

import os
import stat

from . import linux, repository, system
from .ignored import Ignored, Listing
from .removals import LOST

OPAQUE = "user.overlay.opaque"
_ORIGIN = "user.overlay.origin"  # It marks a copy that the overlay made of the file below.
_ONE_WRITE_NS = 100_000_000
# A package manager rewrites its lock file as it installs, or writes the first one.
_LOCK_FILES = (".lock", "-lock.json", "-lock.yaml", ".lockb", "go.sum")
_PACKAGE_FOLDERS = ("node_modules", "site-packages")
_REPORTS = (".log", ".out", ".pid", ".tmp")
_DATA = (".txt", ".json", ".xml", ".md", ".html", ".csv", ".yml", ".yaml", ".png", ".svg")
# Parts of the names of files that autoconf, Vite and tsup write, read and remove by themselves.
_TOOLS_OWN = ("conftest.c", "confdefs.h", ".timestamp-", ".bundled_")


def is_deletion(path: str) -> bool:
    """Whether this is the overlay's mark for a deleted file or folder."""
    found = os.lstat(path)
    return stat.S_ISCHR(found.st_mode) and found.st_rdev == 0


def is_replacement(folder: str) -> bool:
    """Whether the folder was deleted and made anew, so that it hides the one below."""
    return OPAQUE in os.listxattr(folder)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def open_up(folder: str) -> int:
    """Make a folder of the layer readable whatever the command did to it, and return its mode."""
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    if mode & 0o700 != 0o700:
        os.chmod(folder, mode | 0o700)
    return mode | 0o700


class Changes:
    def __init__(self, tree: str, kept: str, upper: str, command: str, removed: list[str]) -> None:
        self.output: list[str] = []  # Ignored files, and whole ignored folders.
        self.edited: list[str] = []  # The project's own files, written to or deleted.
        self.added: list[str] = []  # New files that git does not ignore.
        self.remade: list[str] = []  # Folders that held only output, and were deleted and remade.
        self._tree, self._kept, self._upper, self._command = tree, kept, upper, command
        self._in_git = repository.is_top(tree)
        self._suffixes: set[str] | None = None
        self._emptied: list[str] = []
        self._output_times: list[int] = []
        with Ignored(tree) as self._ignored:
            self._sort_folder("")
            self.edited = [path for path in self.edited if not self._was_regenerated(path)]
            self.edited += self._patched_packages()
            # Any output may have been built from these, which the project does not have.
            self.sources = self.edited + list(filter(self._is_added_source, self.added))
            if self.output and self._in_git:
                self.sources += self._removed_sources(removed) + self._scratch_sources()

    def _sort_folder(self, folder: str) -> None:
        upper = os.path.join(self._upper, folder)
        open_up(upper)
        names = os.listdir(upper)
        if not names:
            self._emptied.append(folder)
        for name in names:
            try:
                # Python remakes its caches silently, even in a project that does not ignore them.
                if name != "__pycache__":
                    self._sort(os.path.join(folder, name))
            except FileNotFoundError:
                continue  # A background process has just removed it.

    def _sort(self, path: str) -> None:
        upper, real = os.path.join(self._upper, path), os.path.join(self._tree, path)
        is_new = not os.path.lexists(real)
        if is_new and not self._in_git:
            self.output.append(path)  # Nothing tells output from other new files.
        elif is_folder(upper):
            self._sort_written_folder(path, is_new)
        elif not is_new:
            self._sort_changed_file(path)
        elif is_deletion(upper) or self._ignored.pattern(path, False):
            self.output.append(path)
        else:
            self.added.append(path)

    def _sort_changed_file(self, path: str) -> None:
        upper, real = os.path.join(self._upper, path), os.path.join(self._tree, path)
        if self._ignored.pattern(path, is_folder(real)) and not _is_settings(path):
            self.output.append(path)
        elif not (path.endswith(_LOCK_FILES) and _is_same(upper, real)):
            # Even a file that is as it was may have been different while the command built.
            self.edited.append(path)

    def _sort_written_folder(self, path: str, is_new: bool) -> None:
        upper, real = os.path.join(self._upper, path), os.path.join(self._tree, path)
        open_up(upper)
        replaces = not is_new and (is_replacement(upper) or not is_folder(real))
        if self._is_output_folder(path, is_new, replaces):
            self.output.append(path)
        elif replaces:
            self.edited.append(path)
        else:
            if is_replacement(upper):
                self.remade.append(path)
            self._sort_folder(path)

    def _is_output_folder(self, path: str, is_new: bool, replaces: bool) -> bool:
        if is_new and self._ignores_itself(path):
            return True
        pattern = self._ignored.pattern(path, is_new or is_folder(os.path.join(self._tree, path)))
        return bool(pattern) and (replaces or not _is_about_files(pattern))

    def _ignores_itself(self, folder: str) -> bool:
        """As caches and virtual environments do. git cannot see a .gitignore in the layer."""
        rules = [os.path.join(layer, folder, ".gitignore") for layer in (self._upper, self._kept)]
        return any(b"*" in system.read(path).splitlines() for path in rules if os.path.isfile(path))

    def _is_added_source(self, path: str) -> bool:
        upper = os.path.join(self._upper, path)
        is_empty = os.path.isfile(upper) and os.path.getsize(upper) == 0
        return self._looks_like_source(path, "" if is_empty else self._command)

    def _was_regenerated(self, path: str) -> bool:
        """Whether a file was only written over with its own content, as a code generator does.

        The overlay copies a file at its first change, so the copy's times span all of them. An
        edit that was undone takes longer, or has output written in between, or replaces the file.
        """
        upper = os.path.join(self._upper, path)
        if not _is_same(upper, os.path.join(self._tree, path)) or _ORIGIN not in os.listxattr(
            upper
        ):
            return False
        first, last = linux.birth_time(upper), os.stat(upper).st_ctime_ns
        if last - first > _ONE_WRITE_NS:
            return False
        if not self._output_times:
            for output in self.output:
                self._output_times += _change_times(os.path.join(self._upper, output))
        return not any(first <= time <= last for time in self._output_times)

    def _patched_packages(self) -> list[str]:
        """The files of installed packages that the command names and has changed."""
        paths = []
        for word in system.words(self._command):
            path = os.path.normpath(word.removeprefix(self._tree + "/"))
            upper, real = os.path.join(self._upper, path), os.path.join(self._tree, path)
            is_installed = any(folder in path.split("/")[:-1] for folder in _PACKAGE_FOLDERS)
            is_written = os.path.isfile(real) and os.path.isfile(upper)
            if is_installed and is_written and not _is_same(upper, real):
                paths.append(path)
        return list(dict.fromkeys(paths))

    def _removed_sources(self, removed: list[str]) -> list[str]:
        output = set(self.output)
        gone = [path for path in dict.fromkeys(removed) if self._is_gone(path, output)]
        sources = list(filter(self._was_source, gone))
        if LOST in removed:
            sources.append("files that it removed")
        # A folder is in the layer only if it changed. If it is empty and no removal was noted,
        # a file came and went before the folder could be watched.
        noted = {os.path.dirname(path) for path in removed}
        for folder in set(self._emptied) - noted:
            is_named = os.path.basename(folder) in self._command
            if is_named and is_folder(os.path.join(self._tree, folder)):
                sources.append(f"a file in {folder}")
        return sources

    def _scratch_sources(self) -> list[str]:
        """The code in a temporary folder that the command names, as in `cc /tmp/m.c -o m`."""
        temporary = ("/tmp/", "$TMPDIR/", "${TMPDIR}/", f"{os.environ.get('TMPDIR') or '/tmp'}/")
        named = [word for word in system.words(self._command) if word.startswith(temporary)]
        outside = [path for path in named if not repository.inside(path, self._tree)]
        code = [path for path in dict.fromkeys(outside) if not path.endswith(_DATA)]
        return [path for path in code if self._looks_like_source(path, "")]

    def _is_gone(self, path: str, output: set[str]) -> bool:
        """Whether a removed path was never the project's, and is no part of the output."""
        if not output.isdisjoint(repository.ancestors(path)):
            return False
        layers = (self._tree, self._upper)
        return not any(os.path.lexists(os.path.join(layer, path)) for layer in layers)

    def _was_source(self, path: str) -> bool:
        if not self._looks_like_source(path, self._command):
            return False
        return not (self._ignored.pattern(path, False) or self._ignored.pattern(path, True))

    def _looks_like_source(self, path: str, command: str) -> bool:
        """Whether a new file is of a type that the project tracks, or the command names it."""
        name = os.path.basename(path)
        if name.endswith(_REPORTS + _LOCK_FILES) or any(part in name for part in _TOOLS_OWN):
            return False
        if name in command:
            return True
        if self._suffixes is None:
            tracked = Listing(self._tree, "--recurse-submodules").paths()
            self._suffixes = {os.path.splitext(file)[1] for file in tracked} - {""}
        return os.path.splitext(name)[1] in self._suffixes


def _change_times(path: str) -> list[int]:
    """When the path, and each one below it, last changed."""
    paths = [path]
    if is_folder(path):
        for folder, folders, files in os.walk(path):
            paths += [os.path.join(folder, name) for name in folders + files]
    return [os.lstat(path).st_ctime_ns for path in paths if os.path.lexists(path)]


def _is_about_files(pattern: bytes) -> bool:
    """`data/*` matches "data/" too, but is about its files, and may have exceptions."""
    return pattern.rpartition(b"/")[2] in (b"*", b"**")


def _is_settings(path: str) -> bool:
    """Whether an ignored file is one that people write, such as .env or settings.local.json."""
    name = os.path.basename(path)
    return name.startswith(".env") or "local" in name.split(".")[1:]


def _is_same(upper: str, real: str) -> bool:
    if not (os.path.isfile(upper) and os.path.isfile(real)):
        return False
    has_same_mode = os.lstat(upper).st_mode == os.lstat(real).st_mode
    return has_same_mode and system.read(upper) == system.read(real)
