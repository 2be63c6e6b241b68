"""Our entry in ESLint's flat config. That is a program, so the entry follows its style."""

import re
from collections.abc import Sequence

from agentgen.tooling.entries import is_current
from agentgen.tooling.site import CannotEdit

CONFIGS = r"eslint\.config\.[cm]?[jt]s"

_EXPORT = re.compile(r"^(?:export default\s+|module\.exports\s*=\s*)", re.MULTILINE)
# These helpers take any number of entries, as an array does.
_HELPER = r"(?:defineConfig\w*|defineFlatConfig|withNuxt|(?:ts|typescript)\w*\.config)\("
_LIST_START = re.compile(rf"(?:{_HELPER}\s*)?\[|{_HELPER}", re.IGNORECASE)
_JOIN = r"\]\.concat\((?:await )?"


def with_entry(owner: str, paths: Sequence[str], text: str | None) -> str:
    """With no paths, the entry goes. Raises CannotEdit."""
    text = text or ""
    found = _find(text, owner)
    if found:
        items = re.split(r"[,\n]", found["paths"])
        if is_current([item.strip().strip("'\"") for item in items if item.strip()], paths):
            return text
        text = _without(text, found)
    return _added(text, owner, paths) if paths else text


def is_crowded(text: str) -> bool:
    """Whether an entry of ours shares a line with other code, which a formatter would not allow."""
    return re.search(r"\S *\{\s*ignores: \[\s*// agentgen keeps", text) is not None


def _comment(owner: str) -> str:
    return f"// agentgen keeps this list for {owner or 'its files'}."


def _find(text: str, owner: str) -> re.Match[str] | None:
    start = rf"\{{\s*ignores: \[\s*{re.escape(_comment(owner))}"
    return re.search(rf"(?P<gap>\s*){start}(?P<paths>[^\]]*)\],?\s*\}}", text)


def _without(text: str, found: re.Match[str]) -> str:
    before, after = text[: found.start()], text[found.end() :]
    join = re.match(_JOIN, after)
    if join:
        wrapped, _, end = after[join.end() :].rpartition(")")
        return before.removesuffix("[") + wrapped + end
    if "\n" in found["gap"]:
        return before + after.removeprefix(",")
    return before + found["gap"] + after.removeprefix(",").removeprefix(" ")


def _added(text: str, owner: str, paths: Sequence[str]) -> str:
    entry = _entry(text, owner, paths)
    export = _EXPORT.search(text)
    start = _list_start(text, export.end()) if export else None
    if start is not None:
        before, after = text[:start], text[start:]
        next_line = re.match(r"\s*\n([ \t]+)", after)
        if next_line:
            return before + f"\n{entry},".replace("\n", f"\n{next_line[1]}") + after
        return f"{before}{entry}, {after}"
    if export and _can_wrap(export[0], text[export.end() :]):
        # The value is made by code that we do not know, so it is joined to a list of our own.
        value = text[export.end() :].rstrip().removesuffix(";")
        end = text[export.end() + len(value) :]
        wait = "await " if export[0].startswith("export") else ""
        return f"{text[: export.end()]}[{entry}].concat({wait}{value}){end}"
    raise CannotEdit(f"its list of entries was not found; add this one to it:\n{entry}")


def _list_start(text: str, position: int) -> int | None:
    """Where the first entry goes, if the value at `position` is a list or names one."""
    name = re.compile(r"(\w+);?[ \t]*$", re.MULTILINE).match(text, position)
    if name and len(re.findall(rf"(?<![\w/.-]){name[1]}(?![\w/-])", text)) > 2:
        return None  # Other code uses the list, and may count on the places of its entries.
    if name:
        pattern = rf"^(?:export )?(?:const|let|var) {name[1]}\b[^=\n]*=\s*"
        assigned = re.search(pattern, text, re.MULTILINE)
        position = assigned.end() if assigned else position
    start = _LIST_START.match(text, position)
    return start.end() if start else None


def _can_wrap(export: str, value: str) -> bool:
    """Whether the value runs to the end of the file, and is no promise unless we can await it."""
    first, *rest = value.rstrip().split("\n")
    # The preset @antfu/eslint-config gives a promise, though nothing in the file shows it.
    if not export.startswith("export") and re.search(r"async|then|import\(|antfu", value):
        return False
    is_one_statement = all(line[:1] in ("", " ", "\t", ")", "]", "}") for line in rest)
    return is_one_statement and not re.search("//|/[*]", [first, *rest][-1])


def _entry(text: str, owner: str, paths: Sequence[str]) -> str:
    code = re.sub(r"(?m)^\s*(//|/?\*).*|\s// .*", "", text)
    quote = "'" if code.count("'") > code.count('"') else '"'
    indented = re.search(r"^[ \t]+(?=\S)", code, re.MULTILINE)
    indent = indented[0] if indented else "  "
    comma = "," if re.search(r",\s*\n\s*[\]})]", code) else ""
    listed = ",\n".join(f"{indent * 2}{quote}{path}{quote}" for path in paths)
    return (
        f"{{\n{indent}ignores: [\n{indent * 2}{_comment(owner)}\n{listed}{comma}\n"
        f"{indent}]{comma}\n}}"
    )
