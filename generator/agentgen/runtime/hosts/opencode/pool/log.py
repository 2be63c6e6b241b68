"""Reads the records of `opencode run --format json`."""

from __future__ import annotations

from ....pool.launchers.logs import Entry, Record, call_text


def entries(record: Record) -> list[Entry]:
    if "sessionID" not in record:
        return []
    if record["type"] == "text":
        return [Entry("say", record["part"]["text"])]
    if record["type"] == "error":
        return [Entry("error", str(record["error"]))]
    if record["type"] != "tool_use":
        return []
    state = record["part"]["state"]
    call = Entry("call", call_text(record["part"]["tool"], state.get("input", {})))
    if "error" in state:
        return [call, Entry("error", str(state["error"]))]
    return [call, Entry("result", str(state.get("output", "")))]
