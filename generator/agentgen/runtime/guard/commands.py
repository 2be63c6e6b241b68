"""Whether a `Bash(...)` pattern matches each simple command of a line.

A grant matches only what is certain. A `deny` or `ask` matches whatever the command may come
down to, with any further arguments, and with options between its words.
"""

from __future__ import annotations

import os
import re
from functools import cache

from . import globs
from .readings import readings
from .shell import Command, assigned_name, parse
from .variables import INHERITED, Variables
from .words import UNKNOWN
from .words import Unclear as Unclear

# The arguments with which head, tail and wc read no file.
_FILTER_OPTIONS = r"(?: -[nc] [+-]?\d+| -[nc]?[+-]?\d+| --(?:lines|bytes)=[+-]?\d+)*"
_FILTERS = rf"(?:head|tail){_FILTER_OPTIONS}|wc(?: -[lwcm]+)*"
# Variables that steer the shell itself, or that a profile often exports for other programs.
_STEERING = (
    r"(?i:\w*(?:path|proxy))|IFS|ENV|HOME|SHELL|(?:OLD)?PWD|PS\d|TMP\w+|EDITOR|VISUAL|LESS\w*"
    r"|\w*(?:PAGER|OPTS|OPTIONS|FLAGS|IGNORE|NULLCMD|_HOME)|ARGV0|STTY|ZDOTDIR|PROMPT\w*"
    r"|(?:BASH|GIT_|LD_|DYLD_|PYTHON\B|NODE_|SSH_)\w*|aliases|commands|functions|options"
)

_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


class Part:
    """A simple command of a line, ready to be compared with patterns."""

    def __init__(self, command: Command, possible: list[list[str]], needs_grant: bool) -> None:
        self.text, self.writes, self.needs_grant = command.text, command.writes, needs_grant
        self._words, self._possible = command.words, possible
        texts = map("".join, possible)
        self.is_uncertain = any(UNKNOWN in text or INHERITED in text for text in texts)

    def matches(self, pattern: str, restricts: bool) -> bool:
        if restricts:
            return any(_is_restricted(pattern, words) for words in self._possible)
        if self.writes and not pattern.startswith(">"):
            return False
        return globs.matches_command(normal(pattern), " ".join(self._words))


def parts_of(line: str, cwd: str, with_readings: bool) -> list[Part]:
    """Only a restriction needs the readings of each command. Raises Unclear."""
    commands = parse(line)
    variables = Variables(line, commands) if with_readings and "$" in line else None
    harmless = [_adds_no_power(command, cwd) for command in commands]
    # A harmless command passes beside another. Alone, it needs a grant like any command.
    has_others = not all(harmless)
    parts = []
    for command, is_harmless in zip(commands, harmless):
        possible = []
        if with_readings:
            expansions = variables.expand(command) if variables else [command.words]
            for words in expansions:
                possible += readings(words)
        parts.append(Part(command, possible, needs_grant=not (is_harmless and has_others)))
    return parts


def find_command(line: str, patterns: tuple[str, ...]) -> str | None:
    """Return the first command of `line` that matches one of the `deny`-style `patterns`.

    Unlike in a rule, an unknown value matches nothing, and neither does unparsable code.
    """
    try:
        commands = parse(line)
    except Unclear:
        return None
    for command in commands:
        words = [word.replace(UNKNOWN, "_") for word in command.words]
        try:
            unwrapped = readings(words)
        except Unclear:
            continue
        if any(_is_restricted(pattern, inner) for pattern in patterns for inner in unwrapped):
            return command.text
    return None


@cache
def normal(pattern: str) -> str:
    """The pattern as unquoted words with one space between them. Raises Unclear."""
    if pattern.endswith(":*"):
        pattern = f"{pattern[:-2]} *"
    if pattern.startswith("[[ "):
        return " ".join(pattern.split())
    commands = parse(pattern)
    if len(commands) != 1 or commands[0].text != pattern.strip():
        raise Unclear("each command of a line is judged alone, so name one plain command")
    text = " ".join(commands[0].words)
    if UNKNOWN in text:
        raise Unclear("variables, substitutions and {a,b} are not expanded; use * instead")
    return text


@cache
def restricted_forms(pattern: str) -> tuple[str, ...]:
    """The wildcard patterns that a `deny` or `ask` stands for. The first is the main one."""
    text = normal(pattern)
    forms = [text if text.endswith("*") else f"{text} *"]
    # Further arguments may come before the options too: `git push origin --force`.
    command, dash, options = forms[0].partition(" -")
    if dash and not command.endswith("*"):
        forms.append(f"{command} * -{options}")
    # `npm run deploy:*` may also be meant as it stands, for `deploy:prod`.
    if pattern.endswith(":*"):
        forms.append(f"{text[:-2]}:*")
    return tuple(forms)


def _is_restricted(pattern: str, words: list[str]) -> bool:
    main, *others = restricted_forms(pattern)
    wanted = main.removesuffix(" *").split(" ")
    if words[0] == INHERITED:  # The unknown program could be the one that the rule names.
        words = [wanted[0], *words[1:]]
    for text in {" ".join(words), " ".join(_without_options(words, wanted))}:
        text = text.replace(INHERITED, UNKNOWN)
        if _could_match(main, text) or any(globs.matches_command(form, text) for form in others):
            return True
    return False


def _without_options(words: list[str], wanted: list[str]) -> list[str]:
    """The command without the options, and their values, that stand between the wanted words."""
    kept, rest = words[:1], words[:0:-1]
    may_be_value = False
    while rest and len(kept) < len(wanted):
        word = rest.pop()
        if word.startswith("-") and not globs.matches(wanted[len(kept)], word):
            # git's own options are few and known, so `git --no-pager stash push` is no push.
            may_be_value = word in _GIT_OPTIONS_WITH_VALUE if kept == ["git"] else "=" not in word
            continue
        if not may_be_value or globs.matches(wanted[len(kept)], word):
            kept.append(word)
        may_be_value = False
    return kept + rest[::-1]


def _could_match(pattern: str, text: str) -> bool:
    if UNKNOWN not in text:
        return globs.matches_command(pattern, text)
    # An empty value takes its word with it, and so the spaces beside it are uncertain too.
    text = re.sub(f" ?{UNKNOWN}[ {UNKNOWN}]*", UNKNOWN, text)
    return any(globs.could_match(form, text, UNKNOWN) for form in globs.spellings(pattern))


def _adds_no_power(command: Command, cwd: str) -> bool:
    """Whether the command can do nothing that the other commands of its line could not."""
    words = command.words
    if words[0] in ("head", "tail", "wc"):
        is_plain = not any(" " in word for word in words)
        reads_pipe = command.follows_pipe and command.input is None
        return reads_pipe and is_plain and bool(re.fullmatch(_FILTERS, " ".join(words)))
    if words[0] == "cd" and len(words) == 2:
        return command.typed[1] in ('"$PWD"', '"$(pwd)"') or _is_folder(words[1], cwd)
    return words == ["true"] or all(map(_sets_own_variable, command.typed))


def _is_folder(path: str, cwd: str) -> bool:
    """Whether the path surely names `cwd`. A relative one could follow CDPATH or an earlier cd."""
    if path in (".", "./"):
        return True
    if UNKNOWN in path or ".." in path.split("/"):
        return False
    path = os.path.expanduser(path)
    return os.path.isabs(path) and os.path.realpath(path) == os.path.realpath(cwd)


def _sets_own_variable(word: str) -> bool:
    """Whether the word sets a variable that only the line itself will read."""
    name = assigned_name(word)
    return name is not None and name not in os.environ and not re.fullmatch(_STEERING, name)
