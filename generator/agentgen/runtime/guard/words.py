"""Reads one shell word: its quotes, and the expansions inside it."""

from __future__ import annotations

import re

# Stands in a word for text that only the running shell knows, such as a variable's value.
UNKNOWN = "\0"
MAX_DEPTH = 20
WORD_ENDS = tuple(" \t\n;&|()<>")

_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
# These patterns are compiled on first use, since most lines need none of them.
_VARIABLE = r"\$(?:[A-Za-z_]\w*|[\d?$!#@*-])"
_PARAMETER = r"\$\{[#!]?(\w+|[?$!#@*-])(:?=)?"
_PLAIN_QUOTES = r"""'[^'"$`{}]*(?<!\\)'"""
_ESCAPED_QUOTES = r"(?s)\$'((?:[^'\\]|\\.)*)'"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_BRACKETS = {"(": 1, "[": 1, ")": -1, "]": -1}
_LOOKUP = r"\$\((?:which|command -v) ([\w.+-]+)\)"


class Unclear(Exception):
    """The line cannot be judged. The message tells the agent what to write instead."""


class WordReader:
    """A position in a line. A subclass reads the commands that words hold."""

    def __init__(self, line: str, depth: int) -> None:
        self.line = line
        self.at = 0
        self.depth = depth

    def read_until_parenthesis(self) -> None:
        """Read the commands from here to the closing parenthesis."""
        raise NotImplementedError

    def read_script(self, script: str) -> None:
        """Read the commands in a text of its own."""
        raise NotImplementedError

    def note_assignment(self, name: str, value: str) -> None:
        raise NotImplementedError

    def sees(self, *texts: str) -> bool:
        return self.line.startswith(texts, self.at)

    def sees_word(self) -> bool:
        if self.at >= len(self.line):
            return False
        return not self.sees(*WORD_ENDS) or self.sees("<(", ">(")

    def take(self, pattern: str) -> re.Match[str] | None:
        """Move past the pattern, if it matches here."""
        match = re.compile(pattern).match(self.line, self.at)
        if match:
            self.at = match.end()
        return match

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unclear("it is nested too deeply; split it into separate calls")

    def word(self) -> str:
        """The next word without its quotes, and with UNKNOWN for each expansion."""
        parts, unquoted = [], []
        while self.sees_word():
            plain = _PLAIN.match(self.line, self.at)
            if plain:
                self.at = plain.end()
                unquoted.append(plain[0])
            parts.append(plain[0] if plain else self._quoted_part())
        word = "".join(parts)
        # Arithmetic on the text `a[$(command)]` runs the command, although it was quoted.
        if "[" in word and re.search(r"\w\[[^][]*(\$\(|`)", word):
            raise Unclear("it quotes a command inside an array index; run the command directly")
        in_braces = "".join(unquoted).partition("{")[2].rpartition("}")[0]
        if "," in in_braces or ".." in in_braces:
            return word.partition("{")[0] + UNKNOWN
        return word

    def _quoted_part(self) -> str:
        if self.sees("'"):
            return self._up_to("'")
        if self.sees('"', '$"'):
            self.at = self.line.index('"', self.at) + 1
            return self.double_quoted(until='"')
        if self.sees("$'"):
            return self._escaped_quotes()
        if self.sees("\\"):
            self.at += 2
            return self.line[self.at - 1 : self.at].strip("\n")
        return self._expansion()

    def _up_to(self, quote: str) -> str:
        start = self.at + 1
        end = self.line.find(quote, start)
        if end < 0:
            raise Unclear("a quote is never closed")
        self.at = end + 1
        return self.line[start:end]

    def _escaped_quotes(self) -> str:
        """Read `$'...'`. A character that is given by its number makes the text unknown."""
        match = self.take(_ESCAPED_QUOTES)
        if not match:
            raise Unclear("a quote is never closed")
        text = re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], UNKNOWN), match[1])
        return UNKNOWN if UNKNOWN in text else text

    def double_quoted(self, until: str) -> str:
        """Read double-quoted text or, with an empty `until`, the body of a here-document."""
        parts = []
        while self.line[self.at : self.at + 1] != until:
            if self.at >= len(self.line):
                raise Unclear("a quote is never closed")
            if self.sees("$", "`"):
                parts.append(self._expansion())
            elif self.sees("\\$", "\\`", '\\"', "\\\\", "\\\n"):
                parts.append(self.line[self.at + 1].strip("\n"))
                self.at += 2
            else:
                parts.append(self.line[self.at])
                self.at += 1
        self.at += 1
        return "".join(parts)

    def _expansion(self) -> str:
        if self.sees("$(", "<(", ">(") and not self.sees("$(("):
            return self._substitution()
        if self.sees("$(("):
            self.at += 1
            self.arithmetic()
        elif self.sees("`"):
            self._backticks()
        elif self.sees("${"):
            self._parameter()
        elif self.sees("$[", "$\\\n", "$=", "$~", "$^", "$+"):
            raise Unclear("shells differ on one of its $ expansions; use $NAME or $((...))")
        elif not self.take(_VARIABLE):
            self.at += 1
            return "$"
        return UNKNOWN

    def _substitution(self) -> str:
        start = self.at
        self.at += 2
        self.read_until_parenthesis()
        # Of `$(which python)`, only the folder is unknown.
        lookup = re.fullmatch(_LOOKUP, self.line[start : self.at])
        return f"{UNKNOWN}/{lookup[1]}" if lookup else UNKNOWN

    def _backticks(self) -> None:
        script = self._up_to("`")
        if re.search(r'\\([$"\\\n]|$)', script):
            raise Unclear("it has a backslash between backticks; write $(...) instead")
        self.read_script(script)

    def arithmetic(self) -> None:
        """Read `((...))`, for the commands and the assignments inside it."""
        self.descend()
        start = self.at
        self.at += 2
        open_brackets = 0
        while open_brackets or not self.sees(")"):
            if self.sees("$", "`"):
                self._expansion()
                continue
            if self.at >= len(self.line) or self.sees("'", "\\", " #") or open_brackets < 0:
                raise Unclear("its (( )) holds more than arithmetic; write ( ( for two subshells")
            open_brackets += _BRACKETS.get(self.line[self.at], 0)
            self.at += 1
        if not self.take(r"\)\)"):
            raise Unclear("its (( has no )); write ( ( for two subshells")
        for name in re.findall(r"\b(\w+)\s*=(?!=)", self.line[start : self.at]):
            self.note_assignment(name, UNKNOWN)
        self.depth -= 1

    def _parameter(self) -> None:
        """Read `${...}`, for the commands and the assignment inside it."""
        self.descend()
        match = self.take(_PARAMETER)
        if not match:
            raise Unclear("shells differ on one of its ${...} expansions; use ${NAME}")
        if match[2]:
            self.note_assignment(match[1], UNKNOWN)
        while not self.sees("}"):
            self._parameter_part()
        self.at += 1
        self.depth -= 1

    def _parameter_part(self) -> None:
        # Whether single quotes count in here depends on the shell and on the quotes outside,
        # so they pass only around text that means the same either way. `@P` runs the value.
        if self.take(_PLAIN_QUOTES):
            return
        if self.at >= len(self.line) or self.sees("'", "{", "<(", ">(", "@P"):
            raise Unclear("it has a complex ${...}; use ${NAME} or write the value out")
        if self.sees("$", "`"):
            self._expansion()
        elif self.sees('"', "\\"):
            self._quoted_part()
        else:
            self.at += 1
