"""Notes the names that a command removes from its layer.

A source file that a command creates, builds from and removes again leaves no other trace.
"""

from __future__ import annotations

import _thread  # `threading` is slow to import, and this runs before every command.
import os
import select
import struct

from .linux import call

LOST = "."  # Noted in place of names that the kernel had to drop.

_IN_MOVED_FROM = 0x40
_IN_MOVED_TO = 0x80
_IN_CREATE = 0x100
_IN_DELETE = 0x200
_IN_Q_OVERFLOW = 0x4000
_IN_ISDIR = 0x40000000
_ADDED = _IN_CREATE | _IN_MOVED_TO
_REMOVED = _IN_DELETE | _IN_MOVED_FROM
_HEADER = struct.Struct("iIII")  # The watch, the kind of event, a cookie and the name's length.
# A user has a limited number of watches, and a build can make thousands of folders.
_NEW_FOLDERS_WATCHED = 256
_NEVER_WATCHED = ("node_modules", "__pycache__")


class Removals:
    """Watches `upper` with inotify, and appends each removed path and a NUL to the file `log`."""

    def __init__(self, upper: str, tree: str, log: str) -> None:
        self._upper, self._tree, self._log = upper, tree, log
        self._folders: dict[int, str] = {}
        self._reading = _thread.allocate_lock()
        try:
            self._events = call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        except OSError:
            self._events = -1  # The user has no inotify instance left.
        self._watch("")

    def follow(self) -> None:
        """Keep reading events for as long as this process lives."""
        if self._events >= 0:
            _thread.start_new_thread(self._follow, ())

    def _follow(self) -> None:
        while True:
            select.select([self._events], [], [])
            self.catch_up()

    def catch_up(self) -> None:
        """Note all that has happened so far."""
        with self._reading:
            try:
                while True:
                    self._note(self._removed_in(os.read(self._events, 65536)))
            except OSError:
                return  # No event is waiting.

    def _removed_in(self, events: bytes) -> list[str]:
        removed = []
        start = 0
        while start < len(events):
            watch, kind, _, length = _HEADER.unpack_from(events, start)
            start += _HEADER.size + length
            name = os.fsdecode(events[start - length : start].rstrip(b"\0"))
            path = os.path.join(self._folders.get(watch, ""), name)
            if kind & _IN_Q_OVERFLOW:
                removed.append(LOST)
            elif kind & _REMOVED:
                removed.append(path)
            elif kind & _ADDED and kind & _IN_ISDIR:
                self._watch(path)
        return removed

    def _note(self, paths: list[str]) -> None:
        if paths:
            with open(self._log, "ab") as log:
                log.write(os.fsencode("\0".join(paths) + "\0"))

    def _watch(self, folder: str) -> None:
        is_new = not os.path.isdir(os.path.join(self._tree, folder))
        if is_new and len(self._folders) > _NEW_FOLDERS_WATCHED:
            return
        if os.path.basename(folder) in _NEVER_WATCHED:
            return
        path = os.path.join(self._upper, folder)
        try:
            watch = call("inotify_add_watch", self._events, os.fsencode(path), _ADDED | _REMOVED)
            self._folders[watch] = folder
            inner = [
                entry.name for entry in os.scandir(path) if entry.is_dir(follow_symlinks=False)
            ]
        except OSError:
            return  # It is gone already.
        for name in inner:
            self._watch(os.path.join(folder, name))
