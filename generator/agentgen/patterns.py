"""Patterns that cannot be meant as they are written, each with its fix."""

import re

from agentgen.runtime.guard import commands, globs
from agentgen.runtime.rules import Rule

MAX_LENGTH = 500
_PATH_TOOLS = ("Read", "Edit", "Write", "NotebookEdit")
_ONE_EACH = "a rule holds one pattern; write one rule for each"
_NOT_NEGATED = "a pattern cannot be negated with !; put it under `deny` instead"
_FULL_WIDTH = "it holds a full-width character; retype that in ASCII, or put * for it"
_USUAL_PROGRAMS = "git|gh|npm|rm|mv|sudo|curl|docker"
_NOT_REGEX = "a pattern is no regular expression; "

# Each is a regular expression that finds a mistake, and what to say about it.
_ANY_MISTAKES = (
    (r"^\s*$", "the pattern is empty; write the tool's name alone for the whole tool"),
    (r"^('[^']*'|\"[^\"]*\"|`[^`]*`)$", "a pattern needs no quotes around it; leave them out"),
    (r"^!", _NOT_NEGATED),
    (r"^\^|[\w*)]\$$", _NOT_REGEX + "leave out ^ and $"),
    (r"[“”‘’…]|(^| )[–—]\w", "it holds a typographic quote, dash or …; retype it in ASCII"),
    ("[＊／]", _FULL_WIDTH),
)
# These see a command without its quoted parts, so quotes say that a character is meant as it is.
_COMMAND_MISTAKES = (
    (
        r"(^| )\.[*+]|^([\w-]+ )?[a-z-]+\.[*+]( |$)",
        _NOT_REGEX + "write * for any text, or '.'* where you mean a dot",
    ),
    (r"\\[sSwWdb]\b", _NOT_REGEX + "write a space for a space, and * for any text"),
    (
        r"-\[\w+\]|\[\w-\w|\w\?( |$)",
        "* is the only wildcard; write one rule for each spelling, or quote the character",
    ),
    (
        r"(^| )(\.\.\.|\[[\w. -]*[\w.]\]|<[\w. -]+>)( |$)",
        "a placeholder matches only itself; write * for any text",
    ),
    (r"^[\w-]+:(?!\*$)|:\* |: \*$", "a colon counts only in a final :*; put spaces between words"),
    ("[\uff01-\uff5e]", _FULL_WIDTH),
    (r"^[$%] ", "a pattern starts with the command's name; leave out the shell's prompt"),
    (r"^(\S+) .*\b(or|and) \1\b|^git [a-z-]+/[a-z]", _ONE_EACH),
    (r"[a-z]\.$", "a full stop would be part of the command; leave it out"),
    (rf"^({_USUAL_PROGRAMS.title()})\b", "case counts; write the command as it is typed"),
    (r"^-", "a pattern starts with the command's name; put * first to mean any command"),
)
_PATH_MISTAKES = (
    (
        r"(^|/)\.\.(/|$)",
        "paths are judged with .. resolved; start from the project, ~/ or // instead",
    ),
    (r"\{[^}]*,[^}]*\}", "{a,b} is not expanded; write one rule for each"),
    (r"(?<!\\)[,|]", _ONE_EACH + ", or put \\ before a character that is part of the name"),
    (r"\\\.", _NOT_REGEX + "write * for any name, and a dot as it is"),
    (r"^\.\*\.", _NOT_REGEX + "write *.EXT for any name, or **/.*.EXT for hidden files only"),
    (r"\\(\w|\*\*|$)", "\\ only escapes a wildcard; separate folders with /"),
    (
        r"^(\$\{?[A-Z_]+\}?|~[^/]+)/",
        "variables and ~user are not expanded; start from the project, ~/ or //",
    ),
    (r":\*+$", ":* belongs to commands; write FOLDER/** for all that is in a folder"),
    (
        r"^/(etc|home|root|tmp|usr|var|Users)/",
        "one / starts at the project; write // for the file system's root, or ./ for the project",
    ),
)


def problem(tool: str, pattern: str) -> str | None:
    """Why `tool(pattern)` cannot be enforced and what to write instead, or None if it can."""
    if tool not in ("Bash", "Agent", *_PATH_TOOLS):
        return f"{tool} takes no pattern"
    if len(pattern) > MAX_LENGTH:
        return f"the pattern is over {MAX_LENGTH} characters long; use * for the parts that vary"
    if not pattern.isprintable():
        return "the pattern holds a line break or an invisible character; retype it on one line"
    mistake = _first_mistake(_ANY_MISTAKES, pattern)
    if mistake or tool == "Agent":
        return mistake
    if tool == "Bash":
        return _command_problem(pattern)
    return _first_mistake(_PATH_MISTAKES, pattern)


def covers(restriction: Rule, grant: Rule) -> bool:
    """Whether a command rule under `deny` or `ask` matches all that a grant does."""
    if not (restriction.tool == grant.tool == "Bash" and restriction.pattern and grant.pattern):
        return False
    granted = commands.normal(grant.pattern)
    forms = commands.restricted_forms(restriction.pattern)
    return any(globs.matches_command(form, granted) for form in forms)


def listed(tool: str, pattern: str) -> list[str]:
    """The patterns in one that lists several, as `git push, git reset` does."""
    if tool == "Bash":
        return _listed_commands(pattern)
    if "{" in pattern:
        return [pattern]
    return [piece.strip() for piece in re.split(r"(?<!\\),", pattern) if piece.strip()]


def _listed_commands(pattern: str) -> list[str]:
    program = re.split(r"[ ,:]", pattern)[0]
    bare = _without_quotes(pattern)
    pieces, start = [], 0
    for comma in re.finditer(",", bare):
        if _separates_commands(bare[start : comma.start()], bare[comma.end() :], program):
            pieces.append(pattern[start : comma.start()].strip())
            start = comma.end()
    pieces.append(pattern[start:].strip())
    return [piece for piece in pieces if piece]


def _separates_commands(before: str, after: str, program: str) -> bool:
    """A comma in `--features a,b` or `cut -d, -f1` belongs to its argument."""
    if re.search(r" -[A-Za-z]$", before) and after.startswith(" -"):
        return False
    if after[:1] in ("", " ", "*") or before.endswith("*") or " " not in before.strip():
        return True
    if re.match(rf"({re.escape(program)}|{_USUAL_PROGRAMS}) ", after):
        return True
    is_in_an_options_value = re.search(r" -[\w-]+[ =]\S+$", before)
    return not is_in_an_options_value and bool(re.match(r"[\w-]+ [a-z]", after))


def _command_problem(pattern: str) -> str | None:
    several = _listed_commands(pattern)
    if several != [pattern.strip()]:
        rules = ", ".join(f"Bash({command})" for command in several)
        return f"{_ONE_EACH}: {rules}"
    mistake = _first_mistake(_COMMAND_MISTAKES, _without_quotes(pattern))
    if mistake:
        return mistake
    try:
        commands.normal(pattern)
    except commands.Unclear as error:
        return f"the pattern cannot match a command: {error}"
    return None


def _without_quotes(pattern: str) -> str:
    """The pattern at the same length, with each quoted part blanked out."""
    return re.sub(r"""'[^']*'|"[^"]*"|\\,""", lambda quoted: "=" * len(quoted[0]), pattern)


def _first_mistake(mistakes: tuple[tuple[str, str], ...], pattern: str) -> str | None:
    for telltale, message in mistakes:
        if re.search(telltale, pattern):
            return message
    return None
