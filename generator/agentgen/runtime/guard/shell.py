"""Splits a shell line into the simple commands that it may run, or refuses it.

This reads the part of bash and zsh that both agree on and that agents write. It never guesses.
It does not follow the flow of control: a command counts even in a branch that is never taken.
"""

from __future__ import annotations

import re

from .words import UNKNOWN, Unclear, WordReader

MAX_LENGTH = 200_000

_REDIRECT = re.compile(r"\d?(<<<|<<-|<<|<>|<&|<|>>|>\||>&|>)(?!\()|(&>>|&>)")
# Keywords that a command may follow, and keywords that end a compound command.
_OPENERS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_CLOSERS = {"fi", "done", "}", "esac"}
# Keywords with a syntax of their own, which is read here or is refused.
_COMPOUND = {"for", "case", "[[", "function"}
_REFUSED = {"select", "coproc", "repeat", "foreach", "always"}
_KEYWORDS = _OPENERS | _CLOSERS | _COMPOUND | _REFUSED


class Command:
    """One simple command.

    A redirection to a file counts as a command of its own, `> FILE`, and so does each value that
    a loop or an expansion gives to a variable, `NAME=VALUE`.
    """

    def __init__(self, words: list[str], text: str = "", writes: bool = False) -> None:
        self.words = words  # Without their quotes, and with any leading NAME=value.
        self.typed = list(words)  # The same words, as typed.
        self.text = text
        self.writes = writes
        self.follows_pipe = False
        self.input: str | None = None  # What `<` or `<<` gives it.
        self.loop: int | None = None  # For one of a loop's values, where that loop stands.
        self.is_obscure = False  # Whether it stands where a simpler parser may overlook it.


def parse(line: str, depth: int = 0) -> list[Command]:
    """Raises Unclear."""
    if len(line) > MAX_LENGTH:
        raise Unclear(f"it is over {MAX_LENGTH:,} characters long; send it in smaller parts")
    if UNKNOWN in line:
        raise Unclear("it holds a NUL character; leave that out")
    parser = _Parser(line, depth)
    parser.sequence(until="")
    return parser.commands


def assigned_name(word: str) -> str | None:
    """The variable that a word such as `NAME=value`, `NAME+=value` or `NAME[0]=value` sets."""
    target, equals, _ = word.partition("=")
    name = target.removesuffix("+")
    if name.endswith("]"):
        name = name.partition("[")[0]
    return name if equals and name.isidentifier() and name.isascii() else None


class _Parser(WordReader):
    def __init__(self, line: str, depth: int) -> None:
        super().__init__(line, depth)
        self.commands: list[Command] = []
        # The here-documents that start on the next line: operator, delimiter, and whether quoted.
        self.documents: list[tuple[str, str, bool]] = []
        self.open_cases = 0

    def read_until_parenthesis(self) -> None:
        outer = self.documents, self.open_cases
        self.documents, self.open_cases = [], 0
        self.sequence(until=")")
        self.documents, self.open_cases = outer

    def read_script(self, script: str) -> None:
        for command in parse(script, self.depth):
            command.is_obscure = True
            self.commands.append(command)

    def note_assignment(self, name: str, value: str) -> None:
        self.commands.append(Command([f"{name}={value}"], f"{name}=..."))

    def sequence(self, until: str) -> None:
        """Read commands up to a closing parenthesis or, with an empty `until`, the line's end."""
        self.descend()
        self.command(after="")
        while self.at < len(self.line) and not self.sees(")"):
            self.command(after=self.separator())
        if self.documents:
            raise Unclear("a here-document must start on the line after its command")
        if self.line[self.at : self.at + 1] != until or self.open_cases:
            raise Unclear("its parentheses, or its `case` and `esac`, do not pair up")
        self.at += 1
        self.depth -= 1

    def separator(self) -> str:
        """Move past what stands between two simple commands, and return its last operator."""
        if self.sees("(("):
            self.arithmetic()
            return ")"
        if self.sees("("):
            self.at += 1
            self.read_until_parenthesis()
            return ")"
        if self.sees("\n"):
            self.skip_lines()
            return "\n"
        if self.open_cases and self.take(r";;&|;;|;&"):
            self.case_patterns()
            return ";"
        operator = self.line[self.at : self.at + (2 if self.sees("||", "|&") else 1)]
        self.at += len(operator)
        self.skip_lines()
        return operator

    def skip_blanks(self) -> None:
        """Move past blanks and a comment."""
        while self.sees(" ", "\t", "\\\n"):
            self.at += 2 if self.sees("\\") else 1
        if self.sees("#"):
            self.at = self.end_of_line()

    def skip_lines(self) -> None:
        """Move past blanks, comments and line breaks, and the here-documents that follow one."""
        self.skip_blanks()
        while self.sees("\n"):
            self.at += 1
            for document in self.documents:
                self.document(*document)
            self.documents = []
            self.skip_blanks()

    def end_of_line(self) -> int:
        end = self.line.find("\n", self.at)
        return len(self.line) if end < 0 else end

    def next_word(self) -> tuple[str, str]:
        """The next word without its quotes, and as typed. Both are empty if none follows."""
        self.skip_blanks()
        start = self.at
        word = self.word()
        typed = self.line[start : self.at].replace("\\\n", "")
        if typed.endswith("=") and assigned_name(typed) and self.sees("("):
            self.array()
            word += UNKNOWN
        return word, typed

    def command(self, after: str) -> None:
        """Read a simple command, with the keywords before it."""
        command = Command([])
        is_alone = after != ")"  # Otherwise a redirection here belongs to a compound command.
        start = self.at
        while self.redirections(command):
            if not command.words:
                start = self.at
            word, typed = self.next_word()
            if typed in _KEYWORDS and command.typed in ([], ["time"], ["time", "-p"]):
                is_timed = command.is_obscure or bool(command.words)
                command, is_alone = Command([]), False
                command.is_obscure = is_timed
                self.keyword(typed)
            else:
                command.words.append(word)
                command.typed.append(typed)
                command.text = self.line[start : self.at]
        if command.words:
            command.follows_pipe = is_alone and after in ("|", "|&")
            self.finish(command)
        elif is_alone and command.input is not None:
            # `$(< FILE)`, and in zsh `< FILE` alone, print the file.
            self.commands.append(Command(["cat", command.input], f"< {command.input}"))

    def finish(self, command: Command) -> None:
        if command.typed[0].startswith("{") or command.typed[-1] == "}":
            raise Unclear("shells differ on its braces; write a group as `{ command; }`")
        if not self.sees("("):
            self.commands.append(command)
        elif len(command.words) == 1 and self.take(r"\([ \t]*\)"):
            self.descend()
            self.command(after=")")  # This defines a function, whose body is judged here.
            self.depth -= 1
        elif command.typed != ["time"]:
            raise Unclear("it has `(` inside a command; put that in quotes")

    def keyword(self, keyword: str) -> None:
        if keyword in _REFUSED:
            raise Unclear(f"it uses `{keyword}`; write plain commands joined by && or ;")
        if keyword == "for":
            self.loop()
        elif keyword == "[[":
            self.condition()
        elif keyword == "case":
            self.case()
        elif keyword == "esac" and self.open_cases:
            self.open_cases -= 1
        elif keyword == "function":
            self.next_word()
            if not self.take(r"\s*(?=[{(])"):
                raise Unclear("write a function as `name() { ...; }`")

    def loop(self) -> None:
        self.skip_blanks()
        if self.sees("(("):
            self.arithmetic()
            return
        _, name = self.next_word()
        if not name.isidentifier() or self.next_word()[1] != "in":
            raise Unclear("write a loop as `for NAME in ...; do ...; done`")
        start = self.at
        value, typed = self.next_word()
        while typed:
            self.note_assignment(name, value)
            self.commands[-1].loop = start
            value, typed = self.next_word()
        if not self.sees(";", "\n"):
            raise Unclear("write a loop as `for NAME in ...; do ...; done`")

    def condition(self) -> None:
        """Read up to `]]`. In there, `<`, `>`, `|`, `&` and parentheses are no separators."""
        start = self.at
        words = ["[["]
        while True:
            self.take(r"(?:[ \t&|()]|[<>](?!\()|\\\n|(?<=[&|])\n)*")
            if not self.sees_word() or self.sees("#"):
                raise Unclear("its `[[` has no clear `]]`; keep the test on one line")
            word, typed = self.next_word()
            words.append(word)
            if typed == "]]":
                break
        self.commands.append(Command(words, "[[" + self.line[start : self.at]))

    def case(self) -> None:
        self.next_word()
        self.skip_lines()
        if self.next_word()[1] != "in":
            raise Unclear("write `case WORD in PATTERN) ...;; esac`")
        self.open_cases += 1
        self.case_patterns()

    def case_patterns(self) -> None:
        """Read the `a|b)` that opens a branch of `case`, or the `esac` after the last one."""
        self.skip_lines()
        if self.take(r"esac(?![^\s;&|)<>])"):
            self.open_cases -= 1
            return
        self.take(r"\(")
        self.next_word()
        while self.take(r"[ \t]*\|"):
            self.next_word()
        if not self.take(r"[ \t]*\)"):
            raise Unclear("write `case WORD in PATTERN) ...;; esac`")

    def array(self) -> None:
        self.descend()
        self.at += 1
        self.skip_lines()
        while self.sees_word():
            self.word()
            self.skip_lines()
        if not self.take(r"\)(?![^\s;&|)])"):
            raise Unclear("write an array as `NAME=(a b)`, with any `(` or `;` in quotes")
        self.depth -= 1

    def redirections(self, command: Command) -> bool:
        """Read any redirections here, and say whether a word follows them."""
        while True:
            self.skip_blanks()
            match = _REDIRECT.match(self.line, self.at)
            if not match:
                return self.sees_word()
            self.at = match.end()
            self.redirection(command, match[1] or match[2], match.start())

    def redirection(self, command: Command, operator: str, start: int) -> None:
        target, typed = self.next_word()
        if not typed:
            raise Unclear(f"`{operator}` has no target")
        if operator.startswith("<"):
            command.input = target
        if operator in ("<<", "<<-"):
            if UNKNOWN in target or "$" in typed:
                raise Unclear("end a here-document with a plain word such as EOF")
            self.documents.append((operator, target, target != typed))
        if _writes_a_file(operator, target):
            self.commands.append(Command([">", target], self.line[start : self.at], writes=True))

    def document(self, operator: str, delimiter: str, is_quoted: bool) -> None:
        """Read the body of a here-document."""
        start = self.at
        while self.at < len(self.line):
            before, end = self.at, self.end_of_line()
            text = self.line[before:end].lstrip("\t" if operator == "<<-" else "")
            self.at = min(end + 1, len(self.line))
            is_continued = self.line[before - 2] == "\\" and before > start and not is_quoted
            if _is_unclear_end(text, delimiter, is_continued):
                break
            if text == delimiter:
                if not is_quoted:
                    body = _Parser(self.line[start:before], self.depth)
                    body.double_quoted(until="")
                    self.commands += body.commands
                return
        raise Unclear("a here-document has no clear end; use <<'EOF', and EOF alone on a line")


def _writes_a_file(operator: str, target: str) -> bool:
    is_descriptor = operator == ">&" and (target.isdigit() or target == "-")
    return ">" in operator and not is_descriptor and target != "/dev/null"


def _is_unclear_end(text: str, delimiter: str, is_continued: bool) -> bool:
    """bash joins continued lines before it looks for the end, and takes `EOF)` as the end."""
    if is_continued and delimiter.endswith(text.partition(")")[0]):
        return True
    return text.startswith(delimiter) and ")" in text
