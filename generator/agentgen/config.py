"""agentgen.toml."""

import os
import posixpath
import re
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from agentgen import schemas
from agentgen.files import KeyPath, line_of, read_text, require_inside
from agentgen.findings import CODES, Finding, Rejected
from agentgen.hosts import HOSTS
from agentgen.runtime.names import CONFIG, SUPPORT
from agentgen.runtime.text import did_you_mean

DEFAULT_FOLDER = "agents"


class Config(NamedTuple):
    hosts: tuple[str, ...]
    definitions: str  # Relative to the root, with no slash at either end.
    ignore_lines: bool
    source: str
    models: Mapping[str, Mapping[str, str]]
    vars: Mapping[str, Any]
    guide: Mapping[str, int]
    has_pool: bool
    pool: Mapping[str, Any]  # The defaults for the pool's options.
    tools: frozenset[str]
    ignore: Mapping[str, list[str]]


def load(root: str | os.PathLike[str], path: str = CONFIG) -> Config:
    """The defaults, where there is no file. Raises Rejected."""
    root = os.path.realpath(root)
    if not os.path.lexists(os.path.join(root, path)):
        return from_table({})
    if path == CONFIG:
        require_inside(root, path)
    return parse(read_text(root, path), path)


def parse(text: str, path: str = CONFIG) -> Config:
    """Raises Rejected."""
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        line = int(at[1]) if at else text.rstrip().count("\n") + 1
        written = text.split("\n")[line - 1][:80]
        message = f"this is not valid TOML: {error}; mend `{written}`"
        raise Rejected(Finding(path, line, "bad-syntax", message)) from None
    findings = [Finding(path, line_of(text, keys), *rest) for keys, *rest in _problems(table)]
    if findings:
        raise Rejected(*findings)
    return from_table(table)


def from_table(table: Mapping[str, Any]) -> Config:
    known = schemas.keys("config")
    guide = {key: rules["default"] for key, rules in known["guide"]["properties"].items()}
    validate = table.get("validate", {})
    pool = dict(table.get("pool", {}))
    return Config(
        hosts=tuple(dict.fromkeys(table.get("hosts", known["hosts"]["default"]))),
        definitions=_plain_path(table.get("definitions", DEFAULT_FOLDER)),
        ignore_lines=table.get("ignore_lines", True),
        source=table.get("source", ""),
        models=table.get("models", {}),
        vars=table.get("vars", {}),
        guide=guide | table.get("guide", {}),
        has_pool=pool.pop("enabled", True),
        pool=pool,
        tools=frozenset(validate.get("tools", ())),
        ignore=validate.get("ignore", {}),
    )


def _problems(table: Mapping[str, Any]) -> list[tuple[KeyPath, str, str]]:
    known = schemas.keys("config")
    problems: list[tuple[KeyPath, str, str]] = [
        ((key,), "unknown-key", schemas.unknown_key(key, known))
        for key in table
        if key not in known
    ]
    problems += [(keys, "bad-value", text) for keys, text in schemas.bad_values("config", table)]
    if problems:
        return problems
    for glob, codes in table.get("validate", {}).get("ignore", {}).items():
        for code in codes:
            if code not in CODES:
                message = f'no code "{code}"{did_you_mean(code, CODES)}'
                problems.append((("ignore", glob), "bad-value", message))
    unusable = _why_unusable(from_table(table).definitions)
    if unusable:
        message = f'`definitions` {unusable}; name a folder of its own, such as "team/agents"'
        problems.append((("definitions",), "bad-value", message))
    return problems


def _plain_path(typed: str) -> str:
    return posixpath.normpath(typed.strip().replace("\\", "/"))


def _why_unusable(folder: str) -> str | None:
    first = folder.split("/")[0].casefold()
    if first in ("", ".", "..", "~") or ":" in first:
        return "must be a folder below the project's root"
    if first in (".git", SUPPORT, *(host.FOLDER for host in HOSTS.values())):
        return f"cannot be in {first}/, whose files have another use"
    # The name goes into ignore files and patterns, where the other characters have a meaning.
    if not re.fullmatch(r"[\w./ @+-]+", folder):
        return "may hold only letters, digits, spaces and . _ - + @ /"
    return None
