"""The private layer that takes one agent's writes to one work tree.

Each command writes to an empty folder of its own, which no other command sees. When it ends, its
build output is added to what the agent has kept, and all else is discarded. If the command also
changed a source file, its output is discarded too, since it may have been built from that change.
"""

from __future__ import annotations

import marshal
import os
import stat

from . import store, system
from .changes import Changes
from .kept import Kept
from .scope import Scope


class Layer:
    """One command's use of the layer. Its own folder stays locked until this process exits."""

    def __init__(self, scope: Scope) -> None:
        self._tree = scope.tree
        self._command = scope.argv[-1]
        self._folder = store.folder_for(scope.owner, scope)
        self.own = os.path.join(self._folder, f"command-{os.urandom(6).hex()}")
        self.upper = os.path.join(self.own, "upper")
        self.work = os.path.join(self.own, "work")
        self.removed = os.path.join(self.own, "removed")
        self._trash = os.path.join(self.own, "trash")
        self.kept = Kept(self._folder, self._tree, self._trash)
        lock = store.lock(self._folder)
        try:
            for folder in (self.kept.folder, self.upper, self.work, self._trash):
                os.makedirs(folder, exist_ok=True)
            store.lock(self.own)
            os.chmod(self.upper, stat.S_IMODE(os.stat(self._tree).st_mode) | 0o700)
            self._began = os.stat(self.work).st_mtime_ns
            self._catch_up()
            self.kept.drop_outdated(self._began)
        finally:
            os.close(lock)

    def close(self, in_background: bool) -> Changes | None:
        """Keep the command's output, and return what it changed.

        If it left processes in the background, each later command looks at its folder again.
        """
        if not in_background and not os.listdir(self.upper):
            return None
        lock = store.lock(self._folder)
        try:
            return self._settle(self.own, (self._command, self._began, [], {}), in_background)
        finally:
            os.close(lock)

    def clean_up(self) -> None:
        """Remove what nothing needs any more. The agent does not wait for this."""
        is_needed = os.path.exists(os.path.join(self.own, "background"))
        system.remove(self._trash if is_needed else self.own)

    def _catch_up(self) -> None:
        """Take what earlier commands' background processes wrote, and forget killed commands."""
        for entry in list(os.scandir(self._folder)):
            if not entry.name.startswith("command-") or entry.path == self.own:
                continue
            try:
                folder, is_running = entry.path, store.is_locked(entry.path)
                if not is_running:
                    folder = os.path.join(self._trash, entry.name)
                    os.rename(entry.path, folder)
                state = system.read(os.path.join(folder, "background"))
                if state:
                    self._settle(folder, marshal.loads(state), is_running)
            except FileNotFoundError:
                continue  # It has just ended, and removed its folder.

    def _settle(
        self, folder: str, state: tuple[str, int, list[str], dict[str, int]], is_running: bool
    ) -> Changes:
        """`state` is the command, when it began, and the outputs and files taken from it so far."""
        command, began, earlier, taken = state
        upper = os.path.join(folder, "upper")
        removed = os.fsdecode(system.read(os.path.join(folder, "removed"))).split("\0")[:-1]
        changes = Changes(self._tree, self.kept.folder, upper, command, removed)
        wanted = [] if changes.sources else list(changes.output)
        if is_running:  # The agent will want to read the log of a server that it has started.
            wanted += set(changes.added).difference(changes.sources)
        for path in set(earlier).difference(wanted):
            self.kept.drop(path)
        if not changes.sources and not taken:
            for path in changes.remade:
                self.kept.drop(path)
        try:
            taken = self.kept.take(upper, wanted, began, taken)
        except OSError:
            for path in wanted:  # A full disk must not leave half of a build.
                self.kept.drop(path)
            raise
        if is_running:
            state = (command, began, wanted, taken)
            system.write(os.path.join(folder, "background"), marshal.dumps(state))
        return changes
