"""The line to a host's plugin, which holds this process open for one /agent-pool.

The two speak JSON lines. We send {"do": ...}. An order with an "id" gets one {"reply": ...} with
that id, and any other message from the plugin is news of a worker.
"""

from __future__ import annotations

import itertools
import os
import select
from collections.abc import Callable
from typing import Any

from .logs import Record
from .pipes import Inbox, Outbox


class Channel:
    def __init__(self, incoming: int = 0, outgoing: int = 1) -> None:
        self._inbox = Inbox(incoming)
        self._outgoing = os.dup(outgoing)
        self._outbox = Outbox(self._outgoing)
        self._ids = itertools.count(1)
        self._waiting: dict[int, Callable[[Any], object]] = {}
        self.news: list[Record] = []

    @property
    def descriptor(self) -> int:
        return self._inbox.descriptor

    @property
    def is_closed(self) -> bool:
        return self._inbox.is_closed

    def tell(self, action: str, **fields: object) -> None:
        self._outbox.send({"do": action, **fields})
        while self._outbox.is_behind:  # The plugin does nothing but read, so this is brief.
            select.select([], [self._outgoing], [])
            self._outbox.flush()

    def order(self, action: str, then: Callable[[Any], object], **fields: object) -> None:
        """`receive` passes the reply to `then`."""
        number = next(self._ids)
        self._waiting[number] = then
        self.tell(action, id=number, **fields)

    def call(self, action: str, seconds: float | None = None, **fields: object) -> Any:
        """Wait for the reply, which is None if the host has gone or says nothing for `seconds`."""
        replies: list[Any] = []
        self.order(action, replies.append, **fields)
        while not replies and not self.is_closed:
            if not select.select([self.descriptor], [], [], seconds)[0]:
                break
            self.receive()
        return replies[0] if replies else None

    def receive(self) -> None:
        for message in self._inbox.receive():
            if "id" in message:
                self._waiting.pop(message["id"])(message.get("reply"))
            else:
                self.news.append(message)

    def close(self) -> None:
        self._outbox.close()
        os.close(self.descriptor)
        self._inbox.is_closed = True
