"""What a job may do with no question, and the `--allow` that would add a call to that."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from ...guard.commands import normal
from ...guard.decision import decide
from ...guard.policy import Policy
from ...guard.repository import inside
from ...guard.shell import parse
from ...guard.words import Unclear
from ...names import SUPPORT
from ...rules import ALLOW, READING, SHELLS, WRITING, Grants, Rule, family
from . import Job, Question, Request

# What a worker is told when a request is refused.
NOT_ALLOWED = (
    "The user has not allowed this call. Do the task without it if you can; "
    "otherwise say in your reply what you needed."
)
_PLAIN = re.compile(r"[\w./:@+-]+")


def simple_commands(line: str) -> list[str]:
    """The commands of a shell line that stand by themselves, as typed.

    One that is fed its input does not: alone, the `python3` after a pipe would run any code.
    """
    try:
        commands = parse(line)
    except Unclear:
        return []
    return [one.text for one in commands if not (one.writes or one.follows_pipe or one.input)]


def granted_commands(job: Job) -> list[str]:
    """The job's commands whole and in their parts, since a worker will also run them one by one."""
    commands = []
    for script in job.commands:
        commands += [script.strip(), *simple_commands(script)]
    return list(dict.fromkeys(commands))


def exact_rules(commands: Iterable[str]) -> list[str]:
    """A command with "*" is left out, since in a rule that would stand for any text."""
    return [command_rule(command) for command in commands if "*" not in command]


def folder_rules(job: Job) -> list[str]:
    rules = [folder_rule("Read", folder) for folder in job.readable]
    if job.may_edit or job.permission_mode == "acceptEdits":
        rules += [folder_rule("Read", job.folder), folder_rule("Edit", job.folder)]
    return rules


def in_session(job: Job, folder: str) -> Job:
    """In the user's own session, edits to their `folder` stay subject to that session's mode."""
    return job._replace(may_edit=False) if job.folder == folder else job


def command_rule(command: str) -> str:
    """The rule that passes exactly this command."""
    depth = 0
    for character in command:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth < 0:
            break
    needs_escapes = depth != 0 or "\\" in command
    return "Bash({})".format(re.sub(r"([\\()])", r"\\\1", command) if needs_escapes else command)


def path_rule(tool: str, path: str) -> str:
    """The rule for an absolute path, which a rule starts with two slashes."""
    literal = re.sub(r"([\\*?\[\]()])", r"\\\1", path)
    return f"{tool}(/{literal})"


def folder_rule(tool: str, folder: str) -> str:
    return path_rule(tool, folder.rstrip("/"))[:-1] + "/**)"


def passable(job: Job, tool: str, subject: str) -> Request:
    """A call that only lacks a grant, with the narrowest rule that is one."""
    if tool in SHELLS and subject:
        return Request(tool, subject, (command_rule(subject.strip()),))
    if tool in (*READING, *WRITING) and subject:
        name = "Read" if tool in READING else "Edit"
        path = os.path.normpath(os.path.join(job.folder, subject))
        if path.startswith(job.folder + os.sep):
            return Request(tool, subject, (f"{name}({os.path.relpath(path, job.folder)})",))
        rule = folder_rule(name, path) if os.path.isdir(path) else path_rule(name, path)
        return Request(tool, subject, (rule,))
    if tool == "WebFetch" and "://" in subject:
        return Request(tool, subject, (f"WebFetch(domain:{urlsplit(subject).hostname})",))
    return Request(tool, subject, (tool,))


def offer(job: Job, command: str) -> str:
    """The rule to offer for the whole run. It spans the variants of one of the job's commands."""
    if simple_commands(command) == [command.strip()]:
        words = list(itertools.takewhile(_PLAIN.fullmatch, command.split()))
        while words:
            if any(one.split()[: len(words)] == words for one in granted_commands(job)):
                return command_rule(" ".join([*words, "*"]))
            words.pop()
    return command_rule(command.strip())


def agreed_rules(request: Request) -> list[str]:
    """What a yes for the whole run allows: the offered rules, and the very line that was shown."""
    is_line = request.tool in SHELLS and request.allow
    return [*request.allow, *exact_rules([request.subject.strip()] if is_line else [])]


def covers(agreed: Sequence[str], question: Question) -> bool:
    """Whether the rules settle a question. Those offered for a line may fit only a part of it."""
    job, (tool, subject, needed) = question.job, question.request
    if not needed or not set(needed) <= {*agreed, *job.allow}:
        return False
    return tool not in SHELLS or permits(job, agreed, tool, subject)


def stray(job: Job, tool: str, path: str) -> str | None:
    """What a worker is told, with no question to the user, if it edits outside its worktree."""
    if not job.off_limits or tool not in WRITING:
        return None
    target = os.path.realpath(os.path.join(job.folder, path))
    if inside(target, job.off_limits) and not inside(target, job.folder):
        return f"That is the user's checkout. Change files only in your worktree, {job.folder}."
    return None


def names_line(job: Job, rules: Iterable[str], line: str) -> bool:
    """Whether one of the job's commands, or one of the rules, is this very shell line."""
    return line.strip() in granted_commands(job) or command_rule(line.strip()) in rules


def permits(job: Job, agreed: Iterable[str], tool: str, subject: str) -> bool:
    """Whether the job's grants or the `agreed` rules pass a call, for a host that cannot tell."""
    texts = [*job.allow, *agreed, *folder_rules(job)]
    if tool in SHELLS:
        if names_line(job, texts, subject):
            return True
        texts += exact_rules(granted_commands(job))
    rules = list(filter(None, map(_rule, texts)))
    # A grant to edit or to read holds for each tool that does so, as it does in a host.
    rules += [Rule(tool, rule.pattern) for rule in rules if rule.tool in family(tool)]
    if tool == "WebFetch" and passable(job, tool, subject).allow[0] in texts:
        return True
    policy = Policy("", Grants(tuple(rules)), os.path.join(job.folder, SUPPORT), job.folder)
    return decide(policy, tool, [subject] if subject else [], job.folder, False).action == ALLOW


def _rule(text: str) -> Rule | None:
    """None for a rule of several commands, which passes only the very same line."""
    tool, _, pattern = text.partition("(")
    pattern = pattern[:-1]
    if tool in SHELLS:
        pattern = re.sub(r"\\([\\()])", r"\1", pattern)
        try:
            normal(pattern or "*")
        except Unclear:
            return None
    return Rule(tool, pattern or None)
