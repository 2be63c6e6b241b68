"""Our hook and our `exclude` pattern in .pre-commit-config.yaml. No other byte changes.

`prefix` leads from the repository's root, where pre-commit runs, to the project.
"""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from agentgen import markers
from agentgen.runtime.names import CONFIG, SUPPORT
from agentgen.texts import fill
from agentgen.tooling.entries import is_current
from agentgen.tooling.site import CannotEdit
from agentgen.yaml_read import YamlError, read_fields

PATH = ".pre-commit-config.yaml"
SCRIPT = f"{SUPPORT}/pre-commit.sh"

_COMMENT = "# Added by agentgen"
_FIRST_RELEASE = "9364e93f2020c539"  # The digest of the entry that release 0.1.0 added.
_LONG_LINE = "# yamllint disable-line\n"


class Layout(NamedTuple):
    """How a file indents its lists, in spaces."""

    outer: int  # Before the dash of a repository.
    gap: int  # After a dash.
    inner: int  # From the `hooks` key to the dash of a hook.


_PLAIN = Layout(outer=0, gap=1, inner=2)


def block(prefix: str, layout: Layout = _PLAIN, quote: str = '"') -> str:
    def scalar(text: str) -> str:
        if re.fullmatch(r"[\w./^$\\ -]+", text):
            return text
        if quote == "'" and "'" not in text:
            return f"'{text}'"
        return json.dumps(text, ensure_ascii=False)

    text = fill(
        "templates",
        "pre-commit.yaml.jinja",
        dash="-" + " " * layout.gap,
        key=" " * (1 + layout.gap),
        inner=" " * layout.inner,
        name=scalar(f"agentgen validate and check {prefix}".strip()),
        script=scalar(prefix + SCRIPT),
        files=scalar(f"^{_as_regex(prefix + CONFIG)}$".replace("[.]", r"\.")),
    )
    return textwrap.indent(text, " " * layout.outer)


def has_hook(text: str, prefix: str) -> bool:
    """Whether any hook, ours or the user's own version of it, checks this project."""
    hooks = len(re.findall(r"^[^#\n]*id:\s*['\"]?agentgen", text, re.MULTILINE))
    return hooks > text.count(SCRIPT) or runs_script(text, prefix)


def runs_script(text: str, prefix: str) -> bool:
    return re.search(rf"[\s\['\"]{re.escape(prefix + SCRIPT)}", text) is not None


def with_hook(text: str, prefix: str) -> str:
    """Raises CannotEdit."""
    # Ours goes first, which needs no knowledge of where the last entry ends.
    start = re.search(r"^repos:[ \t]*(?:#.*)?\r?\n(?=(?:[ \t]*(?:#.*|\r)?\n)* *- )", text, re.M)
    if start:
        new = text[: start.end()] + _fitted(text, prefix) + text[start.end() :]
        before = _read(text)
        if before and _read(new) == {**before, "repos": [_entry(prefix), *before["repos"]]}:
            return new
    raise CannotEdit(
        "it has no safe place for agentgen's hook; add this under `repos:`, and run "
        f"`agentgen generate`:\n{block(prefix).rstrip()}"
    )


def upgraded(text: str, prefix: str) -> str:
    """Replaces the hook of release 0.1.0, unless it was edited."""
    if "command -v agentgen" not in " ".join(text.split()):
        return text
    the_rest = _replacing(text, _FIRST_RELEASE, "")
    return _replacing(text, _FIRST_RELEASE, _fitted(the_rest, prefix))


def without_hook(text: str, prefix: str) -> str:
    """Takes out our hook, unless it was edited. A formatter's changes are no edit."""
    return _replacing(text, _digest(_entry(prefix)), "")


def _read(text: str) -> dict[str, Any]:
    """The settings; none if the file is not what pre-commit takes."""
    try:
        settings = read_fields(text, 0)
    except YamlError:
        return {}
    return settings if isinstance(settings.get("repos"), list) else {}


def _entry(prefix: str) -> Any:
    return read_fields(f"repos:\n{block(prefix)}", 0)["repos"][0]


def _digest(entry: Any) -> str:
    return markers.digest(json.dumps(entry, sort_keys=True))


def _fitted(text: str, prefix: str) -> str:
    """The hook, indented as the file's other entries are, which is what its linters ask for."""
    first = re.search(r"^repos:(?s:.*?)^( *)-( +)", text, re.MULTILINE)
    hooks = re.search(r"^( *)hooks:.*\n(?:\s*#.*\n)*( *)- ", text, re.MULTILINE)
    layout = Layout(len(first[1]), len(first[2]), len(first[1])) if first else _PLAIN
    if hooks:
        layout = layout._replace(inner=len(hooks[2]) - len(hooks[1]))
    return block(prefix, layout, "'" if text.count("'") > text.count('"') else '"')


def _replacing(text: str, digest: str, replacement: str) -> str:
    before = _read(text)
    for index, entry in enumerate(before.get("repos", ())):
        if _digest(entry) != digest:
            continue
        lines = text.split("\n")
        start, end = _lines_of_entry(lines, read_fields(text, 0).lines["repos", index])
        others = [*before["repos"][:index], *before["repos"][index + 1 :]]
        if others and _read("\n".join(lines[:start] + lines[end:])) != {**before, "repos": others}:
            continue  # It shares a line with another entry.
        lines[start:end] = replacement.splitlines()
        new = "\n".join(lines)
        # With no entry left, `repos` must still be a list.
        return new if others or replacement else re.sub(r"(?m)^repos:", "repos: []", new)
    return text


def _lines_of_entry(lines: list[str], first: int) -> tuple[int, int]:
    deeper = " " * (lines[first].find("-") + 1)
    end = first + 1
    while end < len(lines) and lines[end].startswith(deeper) and lines[end].strip():
        end += 1
    has_comment = lines[first - 1].lstrip().startswith(_COMMENT)
    return (first - 1 if has_comment else first), end


def with_exclude(text: str, prefix: str, paths: Sequence[str], has_yamllint: bool) -> str:
    """Hides `paths` from the project's other hooks. Raises CannotEdit."""
    rest = "".join(f"|{_as_regex(path)}" for path in paths if path != f"{SUPPORT}/")
    pattern = f"{_pattern_start(prefix)}{rest})"
    if is_current(_excluded(text, prefix), _excluded(pattern, prefix) if paths else []):
        return text
    text = _without_exclude(text, prefix)
    before = _read(text)
    if not paths or not before.get("repos"):
        return text
    new = _with_pattern(text, pattern)
    if not _only_adds(before, _read(new), f"{prefix}{SUPPORT}/"):
        raise CannotEdit(f"its `exclude` could not be extended; add this to it:\n|{pattern}")
    if has_yamllint:
        new = re.sub(rf"(?m)^(?=exclude:.*{re.escape(pattern)})", _LONG_LINE, new)
    return new


def _excluded(text: str, prefix: str) -> list[str]:
    """The alternatives in our pattern, written as paths again."""
    found = re.search(_our_pattern(prefix), text)
    alternatives = found[0].partition("(?:")[2][:-1].split("|") if found else []
    return [part.replace(".*", "*").replace("[.]", ".") for part in alternatives]


def _our_pattern(prefix: str) -> str:
    return re.escape(_pattern_start(prefix)) + r"[^()\n]*\)"


def _without_exclude(text: str, prefix: str) -> str:
    ours = _our_pattern(prefix)
    text = re.sub(rf"(?m)^{_LONG_LINE}(?=exclude:.*{ours})", "", text)
    # Our pattern is all of `exclude`, or is joined to the user's by a bar, which goes with it.
    return re.sub(rf"(?m)^exclude: {ours}\r?\n|\n +\|{ours}$|\|{ours}|{ours}\|", "", text)


def _pattern_start(prefix: str) -> str:
    return f"^{_as_regex(prefix)}(?:{_as_regex(SUPPORT)}/"


def _as_regex(path: str) -> str:
    """A regular expression for a path with wildcards. No kind of YAML scalar needs it escaped."""
    plain = re.sub(r"[^\w./ *+-]", "?", path)
    plain = re.sub(r"[. +]", r"[\g<0>]", plain)
    return plain.replace("**/", "*").replace("*", ".*").replace("?", ".")


def _with_pattern(text: str, pattern: str) -> str:
    lines = text.split("\n")
    top: Any = yaml.compose(text, yaml.CSafeLoader)
    keys = {key.value: (key, value) for key, value in top.value}
    if "exclude" not in keys:
        lines.insert(keys["repos"][0].start_mark.line, f"exclude: {pattern}")
        return "\n".join(lines)
    value = keys["exclude"][1]
    row, column = value.end_mark.line, value.end_mark.column
    style = getattr(value, "style", None)
    if style in ("|", ">"):
        row = max(n for n in range(row + (column > 0)) if lines[n].strip())
        first = lines[value.start_mark.line + 1]
        indent = first[: len(first) - len(first.lstrip())]
        if "(?x)" in value.value:
            lines.insert(row + 1, f"{indent}|{pattern}")
        else:
            lines[row] += f"|{pattern}"
    else:
        column -= 1 if style else 0  # Inside the closing quote.
        lines[row] = f"{lines[row][:column]}|{pattern}{lines[row][column:]}"
    return "\n".join(lines)


def _only_adds(before: dict[str, Any], after: dict[str, Any], path: str) -> bool:
    """Whether the new settings exclude the path, and are otherwise the same."""
    if not after or after | {"exclude": None} != before | {"exclude": None}:
        return False
    try:
        return re.search(str(after.get("exclude")), path) is not None
    except re.error:
        return False
