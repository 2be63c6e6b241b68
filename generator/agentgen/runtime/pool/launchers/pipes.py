"""JSON lines to and from another process, without ever waiting for it."""

from __future__ import annotations

import json
import os

from . import logs


class Outbox:
    """Owns its descriptor."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._unsent = b""
        self._is_finished = False

    @property
    def is_behind(self) -> bool:
        return bool(self._unsent) and self._descriptor >= 0

    def send(self, message: object) -> None:
        self._unsent += json.dumps(message).encode() + b"\n"
        self.flush()

    def finish(self) -> None:
        """Close the descriptor once all is sent."""
        self._is_finished = True
        self.flush()

    def flush(self) -> None:
        """Send what the reader had no room for earlier."""
        try:
            while self.is_behind:
                self._unsent = self._unsent[os.write(self._descriptor, self._unsent) :]
        except BlockingIOError:
            return
        except OSError:  # The reader has ended, which shows elsewhere.
            self._is_finished = True
        if self._is_finished:
            self.close()

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1


class Inbox:
    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.is_closed = False
        self._partial = b""

    def receive(self) -> list[logs.Record]:
        """The messages that have arrived since the last call."""
        pieces = [self._partial]
        try:
            while not self.is_closed:
                pieces.append(os.read(self.descriptor, 1 << 18))
                self.is_closed = not pieces[-1]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.is_closed = True
        whole, _, self._partial = b"".join(pieces).rpartition(b"\n")
        return list(logs.records(whole.decode(errors="replace")))
