"""The tools that read a list like .gitignore, or settings in the folder of the files they check."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agentgen.tooling import blocks, eslint
from agentgen.tooling.entries import is_current
from agentgen.tooling.site import CannotEdit, Site

PRETTIER = ".prettierignore"
MARKDOWNLINT = ".markdownlintignore"
ESLINT = ".eslintignore"
REMARK = ".remarkignore"
NPM = ".npmignore"

# The lines that we write in a settings file inside one of our folders.
_NESTED_LINES = (
    r'^(ignores:|requirePragma: true|parser: markdown|  - "(\*\*|agents/\*\*|\*\*/base-\*\.md)")$'
    r'|^  - ".*(agentgen|agent-pool|handoff)'
)


class Nested(NamedTuple):
    """A tool's settings file that we put in each folder of ours."""

    name: str
    rivals: str  # A pattern for all the names under which the tool looks for its settings.
    lines: Callable[[list[str]], list[str]]  # From the patterns for our files in that folder.


def _markdownlint_lines(patterns: list[str]) -> list[str]:
    listed = []
    for pattern in patterns:
        if pattern.endswith(("/", ".md", "*")):
            listed.append('  - "' + re.sub("/$", "/**", pattern) + '"')
    return ["ignores:", *listed] if listed else []


def _prettier_lines(patterns: list[str]) -> list[str]:
    """Prettier then skips each file that does not ask for it. Its JSON parser would not."""
    return ["requirePragma: true", "parser: markdown"] if patterns else []


# markdownlint-cli2 has no ignore file, and its settings at the root come in five formats.
NESTED_MARKDOWNLINT = Nested(
    ".markdownlint-cli2.yaml", r"\.markdownlint-cli2\..*", _markdownlint_lines
)
NESTED_PRETTIER = Nested(
    ".prettierrc.yaml", r"\.prettierrc.*|prettier\.config\..*", _prettier_lines
)


def lists(site: Site) -> dict[str, bool]:
    """Each ignore file that could hold our lines, and whether it should."""
    wanted = {
        PRETTIER: _uses_prettier(site),
        MARKDOWNLINT: _uses_markdownlint_cli(site),
        ESLINT: _uses_old_eslint(site),
        REMARK: _uses_remark(site),
        NPM: _has_own(site, NPM),
    }
    for_prettier = [name for name in _named_lists(site, "prettier") if "/" not in name]
    for name in for_prettier + _named_lists(site, "markdownlint|eslint"):
        wanted[name] = os.path.isfile(os.path.join(site.folder, name))
    return {name: is_wanted for name, is_wanted in wanted.items() if not _is_gits(site, name)}


def with_paths(site: Site, paths: Sequence[str], text: str | None) -> str | None:
    """Raises CannotEdit."""
    lines = [f"/{path}" for path in paths]
    if is_current(blocks.lines_of(text, site.prefix), lines, also_ours=f"^/{eslint.CONFIGS}$"):
        return text
    return blocks.with_block(text, site.prefix, lines)


def prettier_has_no_usable_list(site: Site) -> bool:
    """Lines in git's list would keep our files out of git. One in a sub-folder starts there."""
    names = _named_lists(site, "prettier") or [PRETTIER]
    return _uses_prettier(site) and all("/" in name or _is_gits(site, name) for name in names)


def markdownlint_reads_only_gits_list(site: Site) -> bool:
    names = _named_lists(site, "markdownlint") or [MARKDOWNLINT]
    return _uses_markdownlint_cli(site) and all(_is_gits(site, name) for name in names)


def uses_markdownlint_cli2(site: Site) -> bool:
    if site.runs("markdownlint-cli2") or site.find(NESTED_MARKDOWNLINT.rivals):
        return True
    # Both programs read this file, and so does the editors' extension, which is built on cli2.
    return bool(site.find(r"\.markdownlint\..*")) and not site.runs("markdownlint")


def nested_text(
    site: Site, path: str, kind: Nested, lines: list[str], text: str | None
) -> str | None:
    """Raises CannotEdit if the folder has settings of the user's for this tool."""
    if is_current(blocks.lines_of(text, ""), lines, also_ours=_NESTED_LINES):
        return text
    if not lines:
        return blocks.with_block(text, "", lines)
    folder = os.path.join(site.folder, os.path.dirname(path))
    names = os.listdir(folder) if os.path.isdir(folder) else []
    others = [name for name in names if re.fullmatch(kind.rivals, name) and name != kind.name]
    if others or (text is not None and blocks.has_own_lines(text)):
        raise CannotEdit(
            "this folder has such settings of its own; add there:\n" + "\n".join(lines)
        )
    return blocks.with_block(text, "", lines)


def _has_own(site: Site, name: str) -> bool:
    return name in site.names and blocks.has_own_lines(site.peek(name))


def _is_gits(site: Site, name: str) -> bool:
    if name in site.names:
        name = os.path.realpath(os.path.join(site.folder, name))
    return os.path.basename(name) == ".gitignore"


def _named_lists(site: Site, programs: str) -> list[str]:
    """The files that the project's commands give these programs in place of their usual list."""
    return list(_ignore_paths(site.commands, programs)) if "--ignore-path" in site.commands else []


def _ignore_paths(commands: str, programs: str) -> Iterator[str]:
    for arguments in re.findall(rf"\b(?:{programs}) ([^\n&;|]*)", commands):
        for path in re.findall(r"--ignore-path[= ]+[\\'\"]*([\w./-]+)", arguments):
            if not path.startswith(("/", "..")):
                yield path.removeprefix("./")


def _uses_prettier(site: Site) -> bool:
    has_settings = bool(site.find(NESTED_PRETTIER.rivals)) or _has_own(site, PRETTIER)
    return has_settings or site.runs("prettier")


def _uses_markdownlint_cli(site: Site) -> bool:
    if _has_own(site, MARKDOWNLINT) or site.find(r"\.markdownlintrc"):
        return True
    if site.runs("markdownlint"):
        return re.search(r"(?<![.\]\w])markdownlint(?!-cli2)", site.commands) is not None
    return bool(site.find(r"\.markdownlint\..*"))


def _uses_remark(site: Site) -> bool:
    has_settings = bool(site.find(r"\.remarkrc.*")) or _has_own(site, REMARK)
    return has_settings or site.runs("remarkConfig") or site.runs("remark-cli")


def _uses_old_eslint(site: Site) -> bool:
    """Under .eslintrc, ESLint skips every dot-folder until a pattern such as !.* brings it back."""
    if _has_own(site, ESLINT):
        return True
    if site.find(eslint.CONFIGS):
        return False  # With a flat config, ESLint warns of the file.
    if site.runs('xo"') or site.runs("oxlint"):
        return True  # These look in dot-folders, and read ESLint's list.
    settings = "".join(map(site.peek, site.find(r"\.eslintrc.*")))
    # A new .eslintignore would replace the list in package.json.
    return bool(re.search(r"['\"]!(\*\*/)?[.*]", settings)) and "eslintIgnore" not in site.commands
