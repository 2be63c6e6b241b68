"""The `tools`, `ask` and `deny` of a definition."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from agentgen import patterns, tools
from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.permissions import close_side_doors, default_shell, parse_rule, words_of
from agentgen.runtime.rules import Grants, Rule

KEYS = ("tools", "ask", "deny")
Texts = tuple[str, ...]
Rules = tuple[Rule, ...]
Problem = tuple[str, str, str]  # The key, and the finding's code and message.


def texts(fields: Mapping[str, Any], key: str) -> Texts:
    value = fields.get(key, ())
    return (value,) if isinstance(value, str) else tuple(value)


def check(document: Document, extra_tools: frozenset[str]) -> Iterator[Finding]:
    for key, code, message in _problems(extra_tools, *_written(document.fields)):
        yield document.finding(code, message, key)


def grants(fields: Mapping[str, Any]) -> Grants:
    return _grants(fields.get("shell"), *_written(fields))


def _written(fields: Mapping[str, Any]) -> tuple[Texts, Texts, Texts]:
    return texts(fields, "tools"), texts(fields, "ask"), texts(fields, "deny")


@cache
def parse(written: Texts) -> Rules:
    """The rules that can be read. `check` reports the rest."""
    found: list[Rule] = []
    for word in words_of(written):
        try:
            found += parse_rule(word)
        except ValueError:
            continue
    return tuple(dict.fromkeys(found))


@cache
def _grants(shell: str | None, *written: Texts) -> Grants:
    granted, asked, denied = map(parse, written)
    found = close_side_doors(Grants(granted, asked, denied))
    return found._replace(shell=shell or default_shell(found))


@cache
def _problems(extra_tools: frozenset[str], *written: Texts) -> tuple[Problem, ...]:
    problems: list[Problem] = []
    for key, value in zip(KEYS, written, strict=True):
        for word in words_of(value):
            problems += _word_problems(key, word, extra_tools)
    if not any(code == "bad-rule" for _, code, _ in problems):
        problems += _useless_grants(*map(parse, written))
    return tuple(problems)


def _word_problems(key: str, word: str, extra_tools: frozenset[str]) -> Iterator[Problem]:
    try:
        parsed = parse_rule(word)
    except ValueError as error:
        yield key, "bad-rule", str(error)
        return
    for rule in parsed:
        if not tools.is_known(rule.tool, extra_tools):
            yield _unknown_tool(key, rule, extra_tools)
        elif rule.pattern is not None:
            yield from _pattern_problems(key, rule, rule.pattern)


def _unknown_tool(key: str, rule: Rule, extra_tools: frozenset[str]) -> Problem:
    why = tools.explain_unknown(rule.tool, extra_tools)
    if key != "tools":
        return key, "lost-denial", f"this would restrict nothing: {why}"
    if rule.pattern is not None:
        return key, "bad-rule", why
    return key, "old-tool" if rule.tool in tools.OLD else "unknown-tool", why


def _pattern_problems(key: str, rule: Rule, pattern: str) -> Iterator[Problem]:
    if rule.tool not in tools.TAKES_PATTERN:
        able = ", ".join(tools.TAKES_PATTERN)
        yield key, "bad-rule", f"{rule} cannot be enforced; only {able} take a pattern"
        return
    why = patterns.problem(rule.tool, pattern)
    if why:
        yield key, "bad-rule", f"{rule} cannot be enforced: {why}"


def _useless_grants(granted: Rules, asked: Rules, denied: Rules) -> Iterator[Problem]:
    for rule in granted + asked:
        if rule in denied:
            message = f"{rule} is granted and denied, and `deny` wins; remove one of the two"
            yield "deny", "granted-and-denied", message
            continue
        for denial in denied:
            if patterns.covers(denial, rule):
                message = f"{rule} is granted, but `deny: {denial}` covers it and wins"
                yield "deny", "granted-and-denied", f"{message}; narrow that, or remove the grant"
                break
