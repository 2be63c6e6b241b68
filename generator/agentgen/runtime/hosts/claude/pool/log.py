"""Reads the records of Claude Code's `stream-json` output, which its transcripts share."""

from __future__ import annotations

from typing import Any

from ....pool.launchers.logs import Entry, Record, call_text


def blocks(record: Record) -> list[Record]:
    """The parts of a record's message, if it has one."""
    if record.get("type") not in ("assistant", "user") or "message" not in record:
        return []
    return _as_blocks(record["message"]["content"])


def text_of(content: Any) -> str:
    return "\n".join(block["text"] for block in _as_blocks(content) if "text" in block)


def _as_blocks(content: Any) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def entries(record: Record) -> list[Entry]:
    if record.get("type") == "control_request" and "tool_name" in record["request"]:
        call = call_text(record["request"]["tool_name"], record["request"]["input"])
        return [Entry("note", f"asks to use {call}")]
    if record.get("subtype") == "api_retry":
        return [Entry("note", f"retrying after an API error ({record.get('error')})")]
    found = []
    for block in blocks(record):
        if block["type"] == "text":
            found.append(Entry("say" if record["type"] == "assistant" else "prompt", block["text"]))
        elif block["type"] == "tool_use":
            found.append(Entry("call", call_text(block["name"], block["input"])))
        elif block["type"] == "tool_result":
            kind = "error" if block.get("is_error") else "result"
            found.append(Entry(kind, text_of(block.get("content"))))
    return found
