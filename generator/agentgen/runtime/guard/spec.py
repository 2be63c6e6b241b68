"""Serializes what the guard's hook tells the sandbox about one command.

The hook builds the spec for each tool call, so it is current after the session changes directory.
A spec is one word that needs no shell quoting: comma-separated `dir=PATH` and `deny=HEX` fields.
"""

from __future__ import annotations

import os

_UNESCAPED = b"/._-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def encode_spec(directories: list[str], denied_patterns: list[str]) -> str:
    """`directories` starts with the project root. `denied_patterns` are path patterns."""
    fields = [f"dir={_escape_path(path)}" for path in dict.fromkeys(directories)]
    # As plain text, a pattern would match a user's rule on commands, such as `Bash(*.env*)`.
    fields += [f"deny={pattern.encode().hex()}" for pattern in denied_patterns]
    return ",".join(fields)


def decode_spec(spec: str) -> tuple[list[str], list[str]]:
    """Return the arguments of `encode_spec`. A field without a key is a directory."""
    directories, denied_patterns = [], []
    for field in spec.split(","):
        if field.startswith("deny="):
            denied_patterns.append(bytes.fromhex(field.removeprefix("deny=")).decode())
        else:
            directories.append(_unescape_path(field.removeprefix("dir=")))
    return directories, denied_patterns


def _escape_path(path: str) -> str:
    return "".join(chr(b) if b in _UNESCAPED else f"%{b:02x}" for b in os.fsencode(path))


def _unescape_path(escaped: str) -> str:
    first, *rest = os.fsencode(escaped).split(b"%")
    return os.fsdecode(first + b"".join(bytes([int(part[:2], 16)]) + part[2:] for part in rest))
