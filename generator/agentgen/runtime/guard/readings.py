"""The commands that one command may come down to, which a `deny` or `ask` rule must also see.

These are the command behind `sudo`, `xargs` or `python -m`, inside `sh -c`, and without its folder.
"""

from __future__ import annotations

from .shell import assigned_name, parse
from .variables import INHERITED
from .words import UNKNOWN, Unclear

_WRAPPERS = {
    *("builtin", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice", "noglob"),
    *("nohup", "parallel", "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs"),
    *("bunx", "npx", "uvx"),
}
_TWO_WORD_WRAPPERS = {"bundle exec", "npm exec", "pipenv run", "pnpm exec", "poetry run", "uv run"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
_OPTIONS_WITHOUT_VALUE = {"--null", "--no-run-if-empty", "--frozen", "--locked", "--yes"}
_MAX_WRAPPED_WORDS = 200
_SCRIPT_DEPTH = 5  # Each script inside a command counts as this many levels of nesting.


def readings(words: list[str], depth: int = 0) -> list[list[str]]:
    """The words of each. Raises Unclear."""
    found = []
    if words and (words[0] == ">" or assigned_name(words[0])):
        found.append(words)
    start = 0
    while start < len(words) and assigned_name(words[start]):
        start += 1
    words = words[start:]
    if not words:
        return found
    if words[0] not in ("[", "[[") and any(char in _name(words[0]) for char in "*?["):
        raise Unclear("a command's name holds a wildcard; write the name out")
    return found + _direct(words, depth) + _wrapped(words, depth)


def _name(word: str) -> str:
    """A program without its folder. Of `$HOME/bin/cargo`, only the folder is unknown."""
    return word.rpartition("/")[2].removeprefix("=")  # zsh reads `=git` as the path of git.


def _direct(words: list[str], depth: int) -> list[list[str]]:
    name, arguments = _name(words[0]), words[1:]
    found = [[name, *arguments]]
    if not words[0].startswith(UNKNOWN):
        found.append(words)
    if name.startswith("python") or name == INHERITED:
        found += _module_run(arguments)
    for script in _scripts(name, arguments):
        if UNKNOWN in script or INHERITED in script:
            raise Unclear(f"`{name}` would run text that is not written out; run it directly")
        for inner in parse(script, depth + _SCRIPT_DEPTH):
            found += readings(inner.words, depth + _SCRIPT_DEPTH)
    return found


def _module_run(arguments: list[str]) -> list[list[str]]:
    """What follows `-m` among Python's own options, if that is there."""
    for at, word in enumerate(arguments[:-1]):
        if word == "-m":
            return [arguments[at + 1 :]]
        if not word.startswith("-") and arguments[at - 1] not in ("-W", "-X"):
            break
    return []


def _scripts(name: str, arguments: list[str]) -> list[str]:
    """The shell code that a command is handed."""
    if name == "eval":
        return [" ".join(arguments)]
    if name == "trap":
        return arguments[:1]
    if name == "alias":
        return [word.partition("=")[2] + ' "$@"' for word in arguments if "=" in word]
    if name in _SHELLS and arguments != ["--version"]:
        return _shell_scripts(name, arguments)
    return []


def _shell_scripts(name: str, arguments: list[str]) -> list[str]:
    flags = _flags(arguments)
    operands = [word for word in arguments if not word.startswith(("-", "pipefail"))]
    if "c" in flags:
        return _code_among(operands)
    script = operands[0] if operands else "/dev/stdin"
    reads_input = "s" in flags or script in (UNKNOWN, "/dev/stdin")
    if reads_input and flags != "-n":  # With -n, a shell only checks the syntax.
        raise Unclear(f"`{name}` would run commands that are not written out; run them directly")
    return []


def _flags(arguments: list[str]) -> str:
    """The shell's own one-letter options, which end where the script's name stands."""
    flags = ""
    for before, word in zip(["", *arguments], arguments):
        if word.startswith("-") and not word.startswith("--"):
            flags += word
        elif not word.startswith(("--", "+")) and not before.endswith(("o", "O", "file")):
            break
    return flags


def _code_among(operands: list[str]) -> list[str]:
    """In `sh -c CODE _ ARGUMENT`, what follows the customary name is no code."""
    for at, word in enumerate(operands):
        if at and word in ("_", "sh", "bash"):
            return operands[:at]
    return operands


def _wrapped(words: list[str], depth: int) -> list[list[str]]:
    if not _is_wrapper(words, 0) or words[:2] in (["command", "-v"], ["command", "-V"]):
        return []
    if len(words) > _MAX_WRAPPED_WORDS:
        raise Unclear(f"`{words[0]}` has over {_MAX_WRAPPED_WORDS} arguments; pass fewer")
    found = []
    for start in _starts(words):
        found += _direct(_with_input(words, start), depth)
    return found


def _with_input(words: list[str], start: int) -> list[str]:
    """The wrapped command, with the arguments that xargs would give it."""
    wrappers = set(map(_name, words[:start]))
    inner = words[start:]
    if "xargs" in wrappers and _name(inner[0]) not in _SHELLS:
        return [UNKNOWN if word == "{}" else word for word in inner] + [UNKNOWN]
    return inner


def _is_wrapper(words: list[str], at: int) -> bool:
    """Whether the word is a wrapper, or either half of one such as `uv run`."""
    pairs = (" ".join(words[at : at + 2]), " ".join(words[max(at - 1, 0) : at + 1]))
    return _name(words[at]) in _WRAPPERS or any(pair in _TWO_WORD_WRAPPERS for pair in pairs)


def _starts(words: list[str]) -> list[int]:
    """Each place where the wrapped command may start. An option may or may not take a value."""
    starts = []
    for at, word in enumerate(words):
        is_duration = at > 0 and words[at - 1] == "timeout"
        if word.startswith("-") or assigned_name(word) or is_duration:
            continue
        if at:
            starts.append(at)
        if _name(word) == "find":
            return starts + _find_starts(words, at)
        if not _is_wrapper(words, at) and not _may_be_operand(words[at - 1], word):
            break
    return starts


def _find_starts(words: list[str], find: int) -> list[int]:
    starts = []
    for at in range(find + 1, len(words)):
        if words[at - 1].startswith(("-exec", "-ok")):
            starts.append(at)
            if _is_wrapper(words, at):
                starts += range(at + 1, len(words))
                break
    return starts


def _may_be_operand(before: str, word: str) -> bool:
    """Whether the word may be the wrapper's own, as in `sudo -u me` or `timeout 5`."""
    has_its_value = not before.replace("-", "").isalpha()  # As `-n1` and `-I{}` have.
    if before.startswith("-") and not has_its_value and before not in _OPTIONS_WITHOUT_VALUE:
        return True
    return word[:1].isdigit() or before == "flock"
