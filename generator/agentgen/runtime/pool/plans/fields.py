"""The fields of a task and of a task file, and how each value may be written."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from .. import values
from ..task import NO_REVIEW

# The fields that can be added to an item of another tool's plan.
OPTIONS = ("agent", "model", "timeout", "retries", "verify", "files", "isolation", "review")
_ALIASES = {
    "dependson": "depends",
    "dependencies": "depends",
    "deps": "depends",
    "baselinecheck": "baseline_check",
}
_NOTHING = re.compile(r"\(?(none|nothing|null|n/a|없음)?\)?\.?|[-–—~]", re.IGNORECASE)
_QUOTED = re.compile(r"`([^`]*)`|\"([^\"]*)\"|'([^']*)'|“([^”]*)”|‘([^’]*)’")


def field_name(key: str) -> str:
    name = re.sub(r"[\s_-]", "", key.lower())
    return _ALIASES.get(name, name)


def is_meant_as_field(key: str, value: str) -> bool:
    """Among prose, tell "- verify: make" and "- Agent: qa" from "- Verify: the page loads"."""
    is_one_word = " " not in value
    if key.lower() in ("agent", "isolation") and is_one_word:
        return True
    return key.islower() and (is_one_word or key != "review")


def unquoted(text: str) -> str:
    """Remove the quotes or backticks around the whole of a text."""
    match = _QUOTED.fullmatch(text.strip())
    return match[match.lastindex or 0] if match else text.strip()


def text_of(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("must be text")
    # JSON can spell half a surrogate pair, which no file or pipe accepts.
    return value.encode(errors="replace").decode().replace("\r\n", "\n").strip()


def name_of(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = text_of(str(value) if type(value) in (int, float) else value)
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(name) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError("must be a name of at most 200 printable characters")
    return name


def title_of(value: object) -> str:
    return " ".join(text_of(str(value)).split())


def _optional_name(value: object) -> str | None:
    name = name_of(value)
    return None if _NOTHING.fullmatch(name) else name


def _reviewer(value: object) -> str:
    if value is False:
        return NO_REVIEW
    return _optional_name(value) or NO_REVIEW


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _split_names(value.strip())
    elif value == ["(none)"]:
        value = []
    try:
        names = [name_of(one) for one in (value if isinstance(value, list) else [value])]
    except ValueError:
        raise ValueError("must be a list of names, or names separated by commas") from None
    return tuple(dict.fromkeys(name for name in names if name))


def _split_names(text: str) -> list[str]:
    """A comma inside double quotes or inside a glob's braces separates nothing."""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    parts = re.findall(r' ?"[^"]*"|(?:\{[^{}]*\}|[^,，\n])+', text)
    return [name for name in map(unquoted, parts) if not _NOTHING.fullmatch(name)]


def _command(value: object) -> str | None:
    text = text_of(value)
    if text.startswith("`"):  # A shell would run what the part in backticks prints.
        raise ValueError("must be one command, with backticks around all of it or none")
    if "\xa0" in text:  # It comes with text pasted from a web page, and a shell keeps it in a word.
        raise ValueError("must have plain spaces in place of no-break spaces")
    return None if _NOTHING.fullmatch(text) else text


def _globs(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = re.sub(r"` +`", "`, `", value)
    globs = tuple(glob for name in _names(value) for glob in _split_paths(name))
    if any(glob.startswith(("/", "~/")) for glob in globs):
        raise ValueError("must be relative to the project")
    return globs


def _split_paths(name: str) -> list[str]:
    """Split "a.py b.py", but not "my notes.txt"."""
    words = name.split()
    if "{" not in name and all(re.search(r"\.\w|[*/]$", word) for word in words):
        return words
    return [name]


# Each function returns the value as it is stored, or raises ValueError with what it must be.
TASK_FIELDS: dict[str, Callable[[object], Any]] = {
    "id": name_of,
    "prompt": text_of,
    "depends": _names,
    "agent": _optional_name,
    "model": _optional_name,
    "timeout": values.seconds,
    "retries": values.count,
    "verify": _command,
    "files": _globs,
    "isolation": values.isolation,
    "review": _reviewer,
    "title": title_of,
}
FILE_FIELDS: dict[str, Callable[[object], Any]] = {
    "isolation": values.isolation,
    "setup": _command,
    "check": _command,
    "baseline_check": values.parse_boolean,
    "review": _reviewer,
    "rules": text_of,
}
