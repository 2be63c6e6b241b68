"""The build output that an agent's commands have left, which its later commands see.

It lies over the real work tree. An ignored folder is kept or dropped whole, since half of one
build and half of another is neither. Paths are given from the top of the work tree.
"""

from __future__ import annotations

import marshal
import os
import stat

from . import system
from .changes import OPAQUE, is_deletion, is_folder, is_replacement, open_up
from .repository import ancestors

# How many real paths are looked at before each command. Those nearest the top come first.
COVERED_LIMIT = 1000
# What is recorded of a real path: the output that covers it, whether it existed, and as of when.
_Record = tuple[str, bool, int]
_SOURCE_FOLDER = ""  # In place of the output, for a folder of the project that only holds some.


class Kept:
    """The caller holds the layer's lock. What is dropped goes to `trash`, to be removed later."""

    def __init__(self, layer: str, tree: str, trash: str) -> None:
        self.folder = os.path.join(layer, "kept")
        self._tree, self._trash = tree, trash
        self._record = os.path.join(layer, "covered")
        self._trashed = 0

    def take(
        self, upper: str, outputs: list[str], began: int, taken: dict[str, int]
    ) -> dict[str, int]:
        """Add the output of a command that began at the time `began`.

        Files are hard-linked, so a background process can go on using them. `taken` is what the
        last call for this command returned, which is the inode of each path.
        """
        self._upper, self._before = upper, taken
        self._now: dict[str, int] = {}
        folders = {folder for path in outputs for folder in ancestors(os.path.dirname(path))}
        for folder in sorted(folders, key=len):
            self._make_source_folder(folder)
        for path in outputs:
            self._link(path, covers=True)
        for path in taken.keys() - self._now.keys():
            found = _lstat(os.path.join(self.folder, path))
            if found and found.st_ino == taken[path]:
                self._discard(path)
        if self._now != taken:
            self._note_covered(outputs, folders, began)
        return self._now

    def drop(self, path: str) -> None:
        """Stop showing a file or folder, and any source folder that held nothing else."""
        self._discard(path)
        for folder in ancestors(os.path.dirname(path))[:-1]:
            try:
                os.rmdir(os.path.join(self.folder, folder))
            except OSError:
                return

    def drop_outdated(self, now: int) -> None:
        """Drop each output whose real copy has changed, as it does in a real build."""
        covered = self._covered()
        changed = [path for path, record in covered.items() if self._has_changed(path, record)]
        dropped = set()
        for path in changed:
            output, _, since = covered.pop(path)
            if output == _SOURCE_FOLDER and is_folder(os.path.join(self._tree, path)):
                dropped.update(self._overtaken_in(path, since))
                covered[path] = (_SOURCE_FOLDER, True, now)
            else:
                dropped.add(output or path)
        for path in dropped:
            self.drop(path)
        if changed:
            self._save(_without(covered, dropped))

    def _has_changed(self, path: str, record: _Record) -> bool:
        _, existed, since = record
        found = _lstat(f"{self._tree}/{path}")
        if found is None:
            return existed
        return not existed or found.st_ctime_ns > since

    def _overtaken_in(self, folder: str, since: int) -> list[str]:
        """The kept files of a source folder for which the real folder has newer ones."""
        paths = []
        for path in self._in_both(folder):
            found = _lstat(os.path.join(self._tree, path))
            is_newer = found and found.st_ctime_ns > since
            if is_newer and not is_folder(os.path.join(self.folder, path)):
                paths.append(path)
        return paths

    def _in_both(self, folder: str) -> list[str]:
        kept, real = os.path.join(self.folder, folder), os.path.join(self._tree, folder)
        if not (is_folder(kept) and is_folder(real) and os.access(real, os.R_OK)):
            return []
        names = set(os.listdir(kept)).intersection(os.listdir(real))
        return [os.path.join(folder, name) for name in sorted(names)]

    def _make_source_folder(self, folder: str) -> None:
        kept, real = os.path.join(self.folder, folder), os.path.join(self._tree, folder)
        if not is_folder(kept):
            self._discard(folder)
            os.mkdir(kept)
        if os.path.isdir(real):  # The overlay shows the mode of the upper folder.
            os.chmod(kept, stat.S_IMODE(os.stat(real).st_mode) | 0o700)

    def _link(self, path: str, covers: bool) -> None:
        """`covers` is false inside a folder that hides the real one."""
        upper = os.path.join(self._upper, path)
        try:
            found = os.lstat(upper)
            self._now[path] = found.st_ino
            if stat.S_ISDIR(found.st_mode):
                self._link_folder(path, found, covers)
            elif self._before.get(path) != found.st_ino:
                self._discard(path)
                hides = covers and os.path.lexists(os.path.join(self._tree, path))
                if hides or not is_deletion(upper):
                    os.link(upper, os.path.join(self.folder, path), follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            return  # A background process, or a later command, has removed it.

    def _link_folder(self, path: str, found: os.stat_result, covers: bool) -> None:
        upper, kept = os.path.join(self._upper, path), os.path.join(self.folder, path)
        mode = open_up(upper)
        is_first_time = self._before.get(path) != found.st_ino
        if is_first_time and (is_replacement(upper) or not is_folder(kept)):
            self._discard(path)
            os.mkdir(kept)
            if is_replacement(upper):
                os.setxattr(kept, OPAQUE, b"y")
        covers = covers and not is_replacement(kept)
        for name in os.listdir(upper):
            self._link(f"{path}/{name}", covers)
        os.chmod(kept, mode)
        os.utime(kept, ns=(found.st_atime_ns, found.st_mtime_ns))

    def _discard(self, path: str) -> None:
        kept = os.path.join(self.folder, path)
        if os.path.lexists(kept):
            self._trashed += 1
            os.rename(kept, os.path.join(self._trash, str(self._trashed)))

    def _below(self, outputs: list[str]) -> dict[str, str]:
        """The real paths to look at for these outputs, each with the output that covers it."""
        level = {}
        for path in outputs:
            # A real file that appears later shows as a change to its source folder.
            exists = os.path.lexists(os.path.join(self._tree, path))
            if exists or is_folder(os.path.join(self.folder, path)):
                level[path] = path
        found = dict(level)
        while level and len(found) < COVERED_LIMIT:
            level = {path: level[folder] for folder in level for path in self._in_both(folder)}
            found.update(level)
        return found

    def _note_covered(self, outputs: list[str], folders: set[str], began: int) -> None:
        """Record the real paths below the output, so that a change to them is quick to find."""
        new = dict.fromkeys(folders, _SOURCE_FOLDER) | self._below(outputs)
        covered = self._covered()
        for path in sorted(new, key=_depth)[:COVERED_LIMIT]:
            covered[path] = (new[path], os.path.lexists(os.path.join(self._tree, path)), began)
        self._save({path: covered[path] for path in sorted(covered, key=_depth)[:COVERED_LIMIT]})

    def _covered(self) -> dict[str, _Record]:
        stored = system.read(self._record)
        return marshal.loads(stored) if stored else {}

    def _save(self, covered: dict[str, _Record]) -> None:
        system.write(self._record, marshal.dumps(covered))


def _without(covered: dict[str, _Record], dropped: set[str]) -> dict[str, _Record]:
    return {path: record for path, record in covered.items() if (record[0] or path) not in dropped}


def _depth(path: str) -> int:
    return path.count("/")


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
