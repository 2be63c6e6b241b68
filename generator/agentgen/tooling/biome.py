"""Our entry among the `overrides` in biome.json. The rest of the file keeps its exact text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentgen.runtime.names import SUPPORT
from agentgen.tooling import eslint
from agentgen.tooling.entries import is_current
from agentgen.tooling.site import CannotEdit, Site

CONFIGS = r"\.?biome\.jsonc?"
OWN_CONFIG = "biome.jsonc"  # For a project that runs Biome with no settings.

_OWN_START = "// Added by agentgen.\n{}\n"
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|//.*|/\*[\s\S]*?\*/|[\w.+-]+|\S')


class Node(NamedTuple):
    """A JSON value and its place in the text. An object's member starts at its key."""

    key: str
    value: Any
    start: int
    end: int
    children: list["Node"]


def with_entry(site: Site, name: str, paths: Sequence[str], text: str | None) -> str | None:
    """With no paths, the entry goes. Raises CannotEdit."""
    mark = site.glob(f"{SUPPORT}/**")  # Our entry is the one that lists this.
    if not paths and mark not in (text or ""):
        return text
    text = _OWN_START if text is None else text
    patterns = [re.sub("/$", "/**", path) for path in paths]
    entry = _entry_with(mark, text)
    if entry:
        if is_current(_listed(entry, but=name), patterns, also_ours=f"^{eslint.CONFIGS}$"):
            return text
        text = _without(text, entry)
    if patterns:
        return _added(name, text, patterns, site.commands)
    return None if text == _OWN_START else text


def _entry_with(pattern: str, text: str) -> Node | None:
    overrides = _overrides(_parse(text))
    for entry in overrides.children if overrides else ():
        if pattern in _listed(entry):
            return entry
    return None


def _listed(entry: Node, but: str = "") -> list[str]:
    lists = [member for member in entry.children if member.key in ("include", "includes")]
    return [item.value for member in lists for item in member.children if item.value != but]


def _parse(text: str) -> Node:
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]
    tokens.reverse()
    try:
        top = _node(tokens)
    except (IndexError, ValueError, RecursionError):
        raise CannotEdit("it is not valid JSON; mend it") from None
    overrides = _overrides(top)
    if tokens or top.value != "{" or (overrides and overrides.value != "["):
        raise CannotEdit("it must be one object, whose `overrides` are a list; mend it")
    return top


def _node(tokens: list[re.Match[str]]) -> Node:
    """Takes one value off the end of `tokens`. A list's value is "[", and an object's is "{"."""
    first = token = tokens.pop()
    key = ""
    if tokens and tokens[-1][0] == ":":
        key = json.loads(first[0])
        tokens.pop()
        token = tokens.pop()
    if token[0] not in ("{", "["):
        return Node(key, json.loads(token[0]), first.start(), token.end(), [])
    children = []
    while tokens[-1][0] not in ("}", "]"):
        children.append(_node(tokens))
        if tokens[-1][0] == ",":
            tokens.pop()
    return Node(key, token[0], first.start(), tokens.pop().end(), children)


def _overrides(top: Node) -> Node | None:
    return next((member for member in top.children if member.key == "overrides"), None)


def _added(name: str, text: str, patterns: list[str], commands: str) -> str:
    top = _parse(text)
    parent = _overrides(top) or top
    is_one_line = bool(parent.children) and "\n" not in text[parent.children[-1].end : parent.end]
    if is_one_line or not top.children:
        # Our entry may not have the layout that Biome asks for, so it must skip this file too.
        patterns = [*patterns, name]
    off = {"enabled": False}
    if _is_first_version(text, commands):
        entry = {"include": patterns, "formatter": off, "linter": off, "organizeImports": off}
    else:
        entry = {"includes": patterns, "formatter": off, "linter": off, "assist": off}
    indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    indent = indented[1] if indented else "\t"
    if parent is top:
        outer, added = "", '"overrides": ' + json.dumps([entry], indent=indent, ensure_ascii=False)
    else:
        outer, added = indent, json.dumps(entry, indent=indent, ensure_ascii=False)
    added = f"\n{added}".replace("\n", f"\n{outer}{indent}")
    # Ours goes last, since the last entry that matches a file wins.
    if parent.children:
        end = parent.children[-1].end
        return f"{text[:end]},{added}{text[end:]}"
    return f"{text[: parent.end - 1]}{added}\n{outer}{text[parent.end - 1 :]}"


def _is_first_version(text: str, commands: str) -> bool:
    stated = re.search(r"@biomejs/biome\W+(\d+)\.", commands) or re.search(r"schemas/(\d+)\.", text)
    if stated:
        return stated[1] == "1"
    keys = set()
    for member in _parse(text).children:
        keys.add(member.key)
        keys.update(part.key for part in member.children)
    return not keys.isdisjoint(("ignore", "include", "organizeImports"))


def _without(text: str, entry: Node) -> str:
    top = _parse(text)
    overrides = _overrides(top)
    assert overrides
    parent, node = (overrides, entry) if len(overrides.children) > 1 else (top, overrides)
    index = parent.children.index(node)
    if index:
        return text[: parent.children[index - 1].end] + text[node.end :]
    if len(parent.children) > 1:
        return text[: node.start] + text[node.end :].lstrip().removeprefix(",").lstrip()
    return text[: node.start].rstrip() + text[parent.end - 1 :]
