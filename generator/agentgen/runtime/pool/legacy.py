"""Reads the journal of a run that release 0.1.0 stored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import events
from .events import Outcome, Step


def decode(record: Mapping[str, Any]) -> list[events.Event] | None:
    """The events that a record of 0.1.0 stands for, or None if it needs no translation."""
    kind, task, cost = record["event"], record.get("task", ""), record.get("cost", 0.0)
    if kind == "start" and "launcher" in record:
        return [events.Start(task), events.Begin(task, Step.WORK, launcher=record["launcher"])]
    if kind == "answer":
        replied = events.Replied(task, Outcome.DONE, cost=cost, note=record.get("note", ""))
        return [replied, events.Begin(task, Step.VERIFY)]
    if kind not in {outcome.value for outcome in Outcome}:
        return None
    outcome, reason = Outcome(kind), record.get("reason", "")
    end = events.End(task, outcome, reason)
    if outcome is Outcome.DONE:
        return [end]
    if outcome in (Outcome.RETRY, Outcome.FAILED):
        return [events.Overruled(task, reason, cost), end]
    return [events.Replied(task, outcome, reason, cost=cost), end]
