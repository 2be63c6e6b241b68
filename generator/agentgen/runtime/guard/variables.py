"""The values that the variables of a shell line can have, as far as the line itself shows."""

from __future__ import annotations

import os
import re
from collections import Counter

from .shell import Command, assigned_name
from .words import UNKNOWN

# Stands for a variable that the line never sets. As a command's name, it is one unknown program.
INHERITED = "\1"

# Past these limits, which bound the work, a variable counts as unknown.
_MAX_COMBINATIONS = 64
_MAX_COMMANDS = 500
_MAX_WORDS = 50
_MAX_VALUE_LENGTH = 500
_DECLARES = ("export", "local", "readonly", "declare")
_WHOLE_WORD = r'("?)\$(?:(\w+)|\{(\w+)(?::?-([\w./-]*))?\})\1'
_MENTION = r"(?<![\w$./-])(?<!\$\{)[A-Za-z_]\w*"
# The shell fills these with the line's own text, although the line never names them.
_SET_BY_SHELL = r"\d+|_|REPLY|MAPFILE|OPTARG|(?:OLD)?PWD|FUNCNAME|(?:BASH|ZSH)_\w+|MATCH|match|argv"


class Variables:
    """Every assignment counts wherever it stands, so a variable may have several values."""

    def __init__(self, line: str, commands: list[Command]) -> None:
        self._values: dict[str, set[str]] = {}
        # A name that stands in the line more often than it is assigned may be set in another
        # way, as by `read NAME`.
        self._other_mentions = Counter(re.findall(_MENTION, re.sub(r"""\\\n|['"\\]""", "", line)))
        self._splits_at_blanks = not self._other_mentions["IFS"]
        self._is_long = len(commands) > _MAX_COMMANDS
        loops = set()
        for command in commands:
            for word in _assignments(command.words):
                target, _, value = word.partition("=")
                name = assigned_name(word) or target
                self._values.setdefault(name, set()).add(value if target == name else UNKNOWN)
                if command.loop is None:
                    self._values[name].add(os.environ.get(name, ""))
                    self._other_mentions[name] -= 1
                elif command.loop not in loops:
                    loops.add(command.loop)
                    self._other_mentions[name] -= 1

    def expand(self, command: Command) -> list[list[str]]:
        """Each list of words that the command can become."""
        if self._is_long or len(command.words) > _MAX_WORDS:
            return [command.words]
        results: list[list[str]] = [[]]
        for word, typed in zip(command.words, command.typed):
            choices = self._choices(typed) if word == UNKNOWN else []
            if not choices or len(choices) * len(results) > _MAX_COMBINATIONS:
                choices = [[word]]
            results = [words + choice for words in results for choice in choices]
        return results

    def _choices(self, typed: str) -> list[list[str]]:
        """The words that `$NAME` or `${NAME:-default}` can become; none if that is unknown."""
        match = re.fullmatch(_WHOLE_WORD, typed)
        if not match:
            return []
        is_quoted, name, default = match[1], match[2] or match[3], match[4]
        texts = self._values_of(name)
        if texts and default:
            texts.append(default)
        if is_quoted:
            return [[text] for text in texts]
        return [text.split() for text in texts] if self._splits_at_blanks else []

    def _values_of(self, name: str) -> list[str]:
        if self._other_mentions[name] > 0 or re.fullmatch(_SET_BY_SHELL, name):
            return []
        values = self._values.get(name) or {INHERITED, os.environ.get(name, "")}
        if len(values) > _MAX_COMBINATIONS or max(map(len, values)) > _MAX_VALUE_LENGTH:
            return []
        return sorted(values)


def _assignments(words: list[str]) -> list[str]:
    if words[0] in _DECLARES:
        words = words[1:]
    found = []
    for word in words:
        if not assigned_name(word):
            break
        found.append(word)
    return found
